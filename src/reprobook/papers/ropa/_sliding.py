"""The sliding window that ParaDiGMS, ParaTAA and the banded solver share."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ._meter import Meter
from .updates import Window, picard


def _take(values: Tensor, index: Tensor) -> Tensor:
    """values[b, index[b, k]], as [B, K, D]. An index past the end gives the last entry."""
    B, length, D = values.shape
    rows = index.clamp(max=length - 1) + length * torch.arange(B, device=index.device)[:, None]
    return values.reshape(-1, D).index_select(0, rows.flatten()).view(B, -1, D)


def slide(
    model: Meter,
    noise: Tensor,
    correct: Callable[[Window], Tensor],
    K: int,
    tolerance: float,
    extrapolate: bool,
    order: int,
) -> Tensor:
    """Carry noise [B, D] to samples. Each sample's window moves at its own pace."""
    times, N = model.times, len(model.times) - 1
    slots = torch.arange(K + 1, device=noise.device)
    owner = torch.arange(len(noise), device=noise.device)
    front, result = torch.zeros_like(owner), torch.empty_like(noise)
    lengths = F.pad(times.diff(), (0, K))  # steps past the end have no length
    lean = F.pad(lengths[1:N] / (2 * lengths[: N - 1]), (1, K))  # Adams-Bashforth weights

    x = noise[:, None].repeat(1, K + 1, 1)  # [B, K + 1, D]; x[:, 0] is final
    moved, behind = torch.zeros_like(x), torch.zeros_like(x[:, :1])
    old_v, old_r, seen = moved[:, 1:], moved[:, 1:], moved[:, 1:, :1]
    while len(owner):
        step = front[:, None] + slots[:K]  # [B, K]
        live, t, h = step < N, times[step.clamp(max=N), None], lengths[step, None]
        v = torch.zeros_like(old_v)
        v[live] = model(x[:, :K][live], step[live], owner[:, None].expand(-1, K)[live])
        slope = v
        if order == 2:
            slope = v + lean[step, None] * v.diff(dim=1, prepend=behind)
        defect = x.diff(dim=1) - h * slope
        r = picard(defect)
        dv, dr = seen * (v - old_v), seen * (r - old_r)
        dx, dy = moved[:, :K], moved[:, 1:]
        change = correct(Window(x[:, :K], t, h, v, defect, dx, dy, dv, dr, owner))
        if not (isinstance(change, Tensor) and change.shape == v.shape and change.sum().isfinite()):
            raise ValueError(f"method must give finite corrections of shape {list(v.shape)}")
        x[:, 1:] += change

        # Accept every state up to and including the first that moved too far.
        passed = change.square().mean(-1).sqrt() <= tolerance
        stride = (passed.cumprod(1).sum(1) + 1).clamp(max=K).minimum(N - front)
        index, front = stride[:, None] + slots, front + stride
        x = _take(x, index)  # new states copy the last one
        if extrapolate:
            ahead = times[(front[:, None] + slots).clamp(max=N), None] - (t + h)[:, -1:]
            x += (index > K)[..., None] * ahead * v[:, -1:]
        moved = _take(change, index - 1) * (index <= K)[..., None]
        behind, seen = _take(v, index[:, :1] - 1), (index[:, :K] < K)[..., None]
        old_v, old_r = _take(v, index[:, :K]), _take(r, index[:, :K])

        if (done := front == N).any():
            result[owner[done]] = x[done, 0]
            state = (owner, front, x, moved, behind, seen, old_v, old_r)
            owner, front, x, moved, behind, seen, old_v, old_r = (s[~done] for s in state)
    return result
