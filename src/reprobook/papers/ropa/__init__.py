"""Parallel sampling of diffusion and flow models, with a reconstruction of ROPA.

After Huang and Lim, *Robust Parallel Diffusion Sampling via Dynamic Jacobian Bandwidth*
(ICML 2026). The paper's equations were not available: the method named ``"ropa"`` follows
its outline, with formulas and constants of our own. Time runs from noise at 0 to data at 1,
as in ``reprobook.blocks.flow``.
"""

from .denoisers import from_denoiser
from .measure import rmse
from .sampling import METHODS, Result, sample
from .schedulers import from_scheduler
from .updates import Window, adaptive_width, anderson, banded_newton, banded_solve, picard

__all__ = [
    "METHODS",
    "Result",
    "Window",
    "adaptive_width",
    "anderson",
    "banded_newton",
    "banded_solve",
    "from_denoiser",
    "from_scheduler",
    "picard",
    "rmse",
    "sample",
]
