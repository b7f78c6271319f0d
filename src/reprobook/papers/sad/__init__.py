"""Score anisotropy directions (Floros, Moosavi-Dezfooli and Dragotti, ICML 2026).

The geometry needs only a function that builds your untrained noise predictor::

    geometry = average_geometry(MyNetwork, shape=(1, 8, 8), networks=10_000)
    values, directions = spectrum(geometry)
    w_min, w_max = extreme_rotations(geometry, second_moment(images))
"""

from reprobook.blocks.samples import Sliced, sliced_wasserstein

from .geometry import Spectrum, average_geometry, initial_outputs, second_moment, spectrum
from .rotations import alignment, extreme_rotations, random_rotation

__all__ = [
    "Sliced",
    "Spectrum",
    "alignment",
    "average_geometry",
    "extreme_rotations",
    "initial_outputs",
    "random_rotation",
    "second_moment",
    "sliced_wasserstein",
    "spectrum",
]
