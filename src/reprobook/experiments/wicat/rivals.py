"""Simple ways to fill in a movie: from another frame, or from the cortex around."""

import torch
from torch import Tensor


def copy_nearest(patches: Tensor, visible: Tensor, places: int) -> Tensor:
    """Fill ``patches`` [B, N, D] from the nearest frame in which the same place is ``visible``.

    That is [B, V]. A tie goes to the earlier frame, and a place that is never seen gets zeros.
    """
    seen = torch.zeros(patches.shape[:2], dtype=torch.bool).scatter(1, visible, True)
    seen, by_frame = seen.unflatten(1, (-1, places)), patches.unflatten(1, (-1, places))
    time = torch.arange(seen.shape[1])
    distance = (time[:, None] - time).abs()[..., None] + len(time) * ~seen[:, None]  # [B, T, T, P]
    copied = by_frame.take_along_dim(distance.argmin(2)[..., None], 1)
    return (copied * seen.any(1)[:, None, :, None]).flatten(1, 2)


def interpolation_weights(known: Tensor, wanted: Tensor) -> Tensor:
    """Weights [known pixels, wanted pixels] that fall as distance⁻⁴, for two masks [H, W]."""
    weights = torch.cdist(known.nonzero().float(), wanted.nonzero().float()) ** -4
    return weights / weights.sum(0)


def best_gain(guess: Tensor, truth: Tensor) -> Tensor:
    """The one number by which a ``guess`` should be multiplied, for the least squared error."""
    return (guess * truth).sum() / guess.square().sum()
