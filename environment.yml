# The conda route: `conda env create -f environment.yml`, `conda activate reprobook`, and then
# `python make.py build`, which uses the active environment instead of making a .venv.
name: reprobook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu=2.13
  - ipywidgets
  - jupyter-book=1.0.4.post1
  - matplotlib-base
  - papermill=2.7.0
  - seaborn
  - sphinx-book-theme=1.2.0
  - pip
  - pip:
      - --editable .[dev]
