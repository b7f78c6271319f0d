import numpy as np
from matplotlib.figure import Figure

from reprobook.display import band, plus_minus


def test_a_mean_is_written_with_its_half_width():
    assert plus_minus([-1, -2, -3], 2) == "−2.00 ± 2.48"  # t = 4.303 on two degrees of freedom
    assert plus_minus([-0.01]) == "0.0"


def test_a_band_spans_each_points_interval():
    ax = Figure().subplots()
    band(ax, [0, 1], np.array([[1.0, 5], [2, 5], [3, 5]]), label="arm")
    assert list(ax.lines[0].get_ydata()) == [2, 5]
    corners = ax.collections[0].get_paths()[0].vertices.round(2).tolist()
    assert set(map(tuple, corners)) == {(0, -0.48), (0, 4.48), (1, 5)}
