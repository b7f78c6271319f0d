"""Cross-sections of the retina, drawn after the look of optical coherence tomography."""

import torch
from torch import Tensor

from .disease import Cohort, stream

SIDE = 32


def render(anatomy: Tensor, fluid: Tensor) -> Tensor:
    """Noise-free images [N, 32, 32] of eyes ``anatomy`` [N, 12] that hold ``fluid`` [N, 2]."""
    centre, height, tilt, curve, thick, spread, *cysts = anatomy.T[..., None, None]
    inner, under = (2.5 * (fluid / 2.5).tanh()).T[..., None, None]
    y = torch.arange(SIDE, device=fluid.device)[:, None]
    x = y.T - 15.5 - 3 * centre  # [N, 1, 32], from the fovea

    def bump(width: Tensor | float) -> Tensor:
        return (-0.5 * (x / width) ** 2).exp()

    def line(row: Tensor) -> Tensor:
        return (1 - (y - row).abs() / 1.3).clamp_min(0)

    def below(row: Tensor) -> Tensor:
        return (y - row + 0.5).clamp(0, 1)

    base = 24.5 + 1.5 * height + 2 * tilt * x / 16 - (1.5 + curve) * (x / 16) ** 2
    bottom = base - 1 - 3.5 * under * bump(4.5 + spread)  # a pocket lifts the retina
    top = bottom - 8 - thick + 2.5 * bump(2.5) - 2.5 * inner * bump(6)  # cysts swell it
    tissue = 0.5 * (below(top) - below(bottom)) + 0.3 * line(top + 1) + 0.25 * line(bottom - 1)
    depth = (y - (top + bottom) / 2) ** 2 / 1.5
    for place, shift, size in zip((-5, 0, 5), cysts[:3], cysts[3:], strict=True):
        radius = (1.8 + 0.4 * size) * inner.sqrt()
        distance = ((x - place - shift) ** 2 + depth).sqrt()
        tissue = tissue * (1 - 0.85 * (radius - distance).clamp(0, 1))
    choroid = 0.35 * below(base) * (1 - (y - base) / 9).clamp(0, 1)
    return (0.05 + tissue + 0.6 * line(base) + choroid).clamp(0, 1)


def scan(cohort: Cohort, t: int, fluid: Tensor, *, other_scanner: bool = False) -> Tensor:
    """The scans [N, 32, 32] of visit ``t``: speckled, and 15% of them shadowed near the fovea.

    The other scanner has flatter contrast and less speckle.
    """
    generator, count = stream(cohort.seed, 1, t), len(fluid)
    image = render(cohort.anatomy, fluid)
    shadowed, place = torch.rand(2, count, 1, 1, generator=generator)
    x = torch.arange(SIDE) - 15.5 - 3 * cohort.anatomy[:, :1, None] - 6 * (place - 0.5)
    image = image * (1 - (shadowed < 0.15) * (-((x / 9) ** 4)).exp())
    image, speckle = (image**0.8, 0.15) if other_scanner else (image, 0.25)
    spread = ((speckle * image) ** 2 + 0.05**2).sqrt()
    return (image + spread * torch.randn(image.shape, generator=generator)).clamp(0, 1)
