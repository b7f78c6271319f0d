"""A mean with its 95% interval, in a sentence or as a curve."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsFloat

from reprobook.evidence import mean_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy import ndarray
    from numpy.typing import ArrayLike

__all__ = ["band", "plus_minus"]


def plus_minus(values: Iterable[SupportsFloat], digits: int = 1) -> str:
    """The mean and the half-width of its 95% interval: "2.0 ± 0.3". A single value stands alone."""
    mean, _, high = mean_interval(values)
    spread = "" if math.isnan(high) else f" ± {high - mean:.{digits}f}"
    return f"{mean:z.{digits}f}{spread}".replace("-", "−")


def band(ax: "Axes", x: "ArrayLike", rows: "ndarray", **line: Any) -> None:
    """Draw the mean of ``rows`` ``[units, points]`` against ``x``, with its 95% interval."""
    mean, low, high = zip(*map(mean_interval, rows.T), strict=True)
    (drawn,) = ax.plot(x, mean, **line)
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)
