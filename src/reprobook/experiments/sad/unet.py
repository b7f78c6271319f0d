"""A small U-Net for images and a time step, in the style of improved DDPM, without attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.checks import check_choice, check_counts


def sinusoids(t: Tensor, width: int) -> Tensor:
    """Features ``[B, width]`` of numbers ``t`` ``[B]``, at frequencies from 1 towards 1/10,000."""
    if t.ndim != 1:
        raise ValueError(f"t must have shape [B], not {list(t.shape)}")
    if width < 2 or width % 2:
        raise ValueError(f"width must be even and at least 2, not {width}")
    angles = t[:, None] * 1e-4 ** (torch.arange(0, width, 2, device=t.device) / width)
    return torch.cat([angles.cos(), angles.sin()], 1)


def check_steps(t: Tensor, x: Tensor) -> None:
    if not isinstance(t, Tensor) or t.shape != x.shape[:1]:
        found = list(t.shape) if isinstance(t, Tensor) else type(t).__name__
        raise ValueError(f"t must be a tensor [{len(x)}], one step for each image, not {found}")


class _Block(nn.Module):
    def __init__(self, width: int, groups: int, padding: str) -> None:
        super().__init__()
        self.norm1 = nn.GroupNorm(groups, width)
        self.conv1 = _conv(width, width, padding)
        self.time = nn.Linear(2 * width, 2 * width)
        self.norm2 = nn.GroupNorm(groups, width)
        self.conv2 = _conv(width, width, padding)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        scale, shift = self.time(time)[..., None, None].chunk(2, 1)
        h = self.norm2(self.conv1(F.silu(self.norm1(x))))
        return x + self.conv2(F.silu(h * (1 + scale) + shift))


def _conv(inputs: int, outputs: int, padding: str, stride: int = 1) -> nn.Conv2d:
    mode = "circular" if padding == "circular" else "zeros"
    return nn.Conv2d(inputs, outputs, 3, stride, 1, padding_mode=mode)  # type: ignore[arg-type]


class UNet(nn.Module):
    """Maps images ``[B, channels, H, W]`` and steps ``[B]`` to images of the same shape.

    Each of ``levels`` resolutions has ``width`` feature maps, normalised in ``groups`` groups.
    Strided convolutions halve the resolution, and nearest-neighbour copying doubles it. Skip
    connections are added, which costs less than joining them. ``padding`` is "zeros" or
    "circular". Every layer has PyTorch's default initialisation, drawn from the global generator:
    none starts at zero. On a CPU it trains faster in the ``channels_last`` memory format.
    """

    def __init__(
        self,
        *,
        channels: int = 1,
        width: int = 16,
        levels: int = 2,
        groups: int = 4,
        padding: str = "zeros",
    ) -> None:
        super().__init__()
        check_counts(channels=channels, width=width, levels=levels, groups=groups)
        if width % groups:
            raise ValueError(f"width {width} is not a multiple of groups {groups}")
        check_choice("padding", padding, ("zeros", "circular"))
        self.channels, self.width, self.levels = channels, width, levels
        upper = range(levels - 1)
        self.time = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.SiLU())
        self.stem = _conv(channels, width, padding)
        self.encode = nn.ModuleList(_Block(width, groups, padding) for _ in upper)
        self.down = nn.ModuleList(_conv(width, width, padding, stride=2) for _ in upper)
        self.middle = _Block(width, groups, padding)
        self.decode = nn.ModuleList(_Block(width, groups, padding) for _ in upper)
        self.head = nn.Sequential(
            nn.GroupNorm(groups, width), nn.SiLU(), _conv(width, channels, padding)
        )

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        """``t`` is on the scale of diffusion steps, 0 to 1,000: multiply a flow's time by 1,000."""
        side = 2 ** (self.levels - 1)
        if x.ndim != 4 or x.shape[1] != self.channels or x.shape[2] % side or x.shape[3] % side:
            raise ValueError(
                f"x must have shape [B, {self.channels}, H, W], with H and W multiples of {side}, "
                f"not {list(x.shape)}"
            )
        check_steps(t, x)
        time = self.time(sinusoids(t, 2 * self.width).to(x.dtype))
        x, skips = self.stem(x), []
        for block, down in zip(self.encode, self.down, strict=True):
            skips.append(block(x, time))
            x = down(skips[-1])
        x = self.middle(x, time)
        for block in self.decode:
            x = block(F.interpolate(x, scale_factor=2.0) + skips.pop(), time)
        return self.head(x)
