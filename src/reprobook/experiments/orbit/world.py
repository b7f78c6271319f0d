"""The world model: a forecaster of an eye's state, and a painter of the scans that would follow."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .reader import FEATURES
from .scans import SIDE


class Forecaster(nn.Module):
    """One GRU forms a belief from the visits so far, and another rolls it along a plan.

    Without ``memory`` it has the same layers, but forms each belief from one scan.
    """

    def __init__(self, size: int = 32, *, memory: bool = True) -> None:
        super().__init__()
        self.size, self.memory = size, memory
        self.embed = nn.Sequential(nn.Linear(FEATURES, size), nn.SiLU())
        self.remember = nn.GRU(size + 1, size, batch_first=True)
        self.dynamics = nn.GRU(1, size, batch_first=True)
        self.head = nn.Sequential(nn.Linear(size, size), nn.SiLU(), nn.Linear(size, 6))

    def beliefs(self, features: Tensor, injected: Tensor) -> Tensor:
        """h [N, T, size], from ``features`` [N, T, 48] and the earlier of ``injected`` [N, T]."""
        last = F.pad(2 * injected.to(features) - 1, (1, -1))
        x = torch.cat([self.embed(features), last[..., None] * self.memory], 2)
        if self.memory:
            return self.remember(x)[0]
        return self.remember(x.flatten(0, 1)[:, None])[0].reshape(*last.shape, -1)

    def roll(self, h: Tensor, plans: Tensor) -> Tensor:
        """The states [..., K, size] that follow h [..., size] under ``plans`` [..., K]."""
        actions = (2 * plans.to(h) - 1).flatten(0, -2)[..., None]
        states = self.dynamics(actions, h.reshape(1, -1, self.size).contiguous())[0]
        return states.reshape(*plans.shape, -1)

    def grades(self, states: Tensor) -> Tensor:
        """Logits [..., 2, 3], with nothing drawn."""
        return self.head(states).unflatten(-1, (2, 3))


class Painter(nn.Module):
    """A small U-Net that adds a change to today's scan. A state scales and shifts its features."""

    def __init__(self, size: int = 32, width: int = 16) -> None:
        super().__init__()
        wide, self.sizes = 2 * width, [2 * width] * 2 + [width] * 2
        self.down1, self.down2 = nn.Conv2d(1, width, 4, 2, 1), nn.Conv2d(width, wide, 4, 2, 1)
        self.context = nn.Conv2d(wide, wide, 3, padding=1)
        self.place = nn.Parameter(torch.zeros(wide, SIDE // 4, SIDE // 4))
        self.middle = nn.Conv2d(wide, wide, 3, padding=1)
        self.up2 = nn.ConvTranspose2d(wide, width, 2, 2)
        self.refine = nn.Conv2d(width, width, 3, padding=1)
        self.up1 = nn.Conv2d(width, 4, 1)
        self.film = nn.Sequential(nn.Linear(size, 64), nn.SiLU(), nn.Linear(64, 6 * width))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, scans: Tensor, states: Tensor) -> Tensor:
        """Futures [B, ..., 32, 32] of ``scans`` [B, 32, 32], one for each of ``states``."""
        today = scans.to(states)[:, None]
        fine = F.silu(self.down1(4 * today - 1))
        coarse = F.silu(self.down2(fine) + self.place)
        coarse, each = coarse + self.context(coarse), states.shape[1:-1].numel()
        today, fine, coarse = (
            maps.permute(0, 2, 3, 1).repeat_interleave(each, 0).permute(0, 3, 1, 2)
            for maps in (today, fine, coarse)
        )
        film = self.film(states).flatten(0, -2)[..., None, None]
        scale2, shift2, scale1, shift1 = film.split(self.sizes, 1)
        x = F.silu(self.middle(F.silu(coarse * (1 + scale2) + shift2)))
        x = F.silu((self.up2(x) + fine) * (1 + scale1) + shift1)
        change = F.pixel_shuffle(self.up1(x + F.silu(self.refine(x))), 2)
        return (today + change / 4).reshape(*states.shape[:-1], SIDE, SIDE)


class WorldModel(nn.Module):
    def __init__(self, forecaster: Forecaster, width: int = 16) -> None:
        super().__init__()
        self.forecaster, self.painter = forecaster, Painter(forecaster.size, width)

    def forward(self, scans: Tensor, h: Tensor, plans: Tensor) -> Tensor:
        """The scans [B, P, K, 32, 32] of K months, under each of ``plans`` [P, K]."""
        states = self.forecaster.roll(
            h[:, None].expand(-1, len(plans), -1), plans.expand(len(h), -1, -1)
        )
        parts = zip(scans.split(16), states.split(16), strict=True)  # small enough for the cache
        return torch.cat([self.painter(*part) for part in parts])
