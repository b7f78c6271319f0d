"""How much of the features' geometry a map keeps."""

from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.checks import check_counts, check_fits, check_floats
from reprobook.blocks.precision import promoted


@promoted
def _cosines(W: Tensor, queries: Tensor, gallery: Tensor) -> tuple[Tensor, Tensor]:
    check_floats("W", W, "d", "d_t")
    check_floats("queries", queries, "N", len(W))
    check_floats("gallery", gallery, "M", len(W))
    check_fits("the cosines", len(queries), len(gallery), device=W.device)
    before = F.normalize(queries, dim=1) @ F.normalize(gallery, dim=1).T
    return before, F.normalize(queries @ W, dim=1) @ F.normalize(gallery @ W, dim=1).T


def neighbour_overlap(W: Tensor, queries: Tensor, gallery: Tensor, k: int = 10) -> Tensor:
    """The share ``[N]`` of each query's k nearest in the gallery that stay so after the map.

    ``queries`` is ``[N, d]``, ``gallery`` is ``[M, d]``, and nearness is by cosine.
    """
    cosines = _cosines(W, queries, gallery)
    check_counts(1, len(gallery), k=k)
    before, after = (c.topk(k).indices for c in cosines)
    return (before[:, :, None] == after[:, None]).any(2).float().mean(1)


@promoted
def modality_gap(images: Tensor, prompts: Tensor) -> float:
    """The distance between the mean directions of ``images`` ``[N, d]`` and ``prompts`` ``[K, d]``.

    Every row is first scaled to length 1, so the gap lies between 0 and 2.
    """
    check_floats("images", images, "N", "d")
    check_floats("prompts", prompts, "K", images.shape[1])
    return (F.normalize(images).mean(0) - F.normalize(prompts).mean(0)).norm().item()
