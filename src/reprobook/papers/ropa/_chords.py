"""CHORDS: solvers with head starts, each corrected by its slower neighbour."""

import numpy as np
import torch
from torch import Tensor

from ._meter import Meter
from .measure import rmse

STARTS = (0, 2, 4, 8, 16, 24, 32, 40)  # the released default, for 8 cores and 50 steps


def default_starts(cores: int, steps: int) -> list[int]:
    """The released starts, stretched to any number of steps and at most `cores` solvers."""
    positions = np.interp(np.arange(cores) * 8 / cores, range(9), (*STARTS, 50))
    return sorted({int(position * steps / 50) for position in positions})


def chords(model: Meter, noise: Tensor, starts: list[int], tolerance: float) -> Tensor:
    """Carry noise [B, D] to the first output that is within tolerance of the one before."""
    times, N = model.times, len(model.times) - 1

    def jump(start: int, x: Tensor, v: Tensor, end: int) -> Tensor:
        return x + (times[end] - times[start]) * v

    owner = torch.arange(len(noise), device=noise.device)
    result = torch.full_like(noise, torch.inf)
    states = {0: noise}  # of the running solvers, slowest first
    anchors: dict[int, tuple[int, Tensor, Tensor]] = {}
    for round_ in range(N):
        at = {k: starts[k] + round_ - k for k in states}
        steps = torch.tensor(list(at.values()), device=noise.device).repeat_interleave(len(owner))
        found = model(torch.cat([x[owner] for x in states.values()]), steps, owner.repeat(len(at)))
        v = noise.new_zeros(len(at), *noise.shape)
        v[:, owner] = found.view(len(at), len(owner), -1)
        now = {k: (at[k], x, v[k]) for k, x in states.items()}
        for k, (n, *_) in now.items():
            anchor = anchors.setdefault(k, now[k])
            states[k] = jump(*now[k], n + 1)
            if k and at[k - 1] == anchor[0]:  # the neighbour has reached the anchor
                states[k] += jump(*now[k - 1], n + 1) - jump(*anchor, n + 1)
                del anchors[k]
        if round_ + 1 < len(starts):
            states[round_ + 1] = jump(*now[round_], starts[round_ + 1])
        elif round_ + 1 == len(starts):  # a rough output, to compare the first real one with
            result = jump(*now[round_], N)
        if outputs := [states.pop(k) for k, n in at.items() if n + 1 == N]:
            output = outputs[0][owner]
            agrees = rmse(output, result[owner]) < tolerance
            result[owner] = output
            if not len(owner := owner[~agrees]):
                break
    return result
