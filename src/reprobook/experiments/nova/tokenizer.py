"""A multi-scale residual tokeniser that works on pixels. As in VAR, all scales share a codebook.

Scale k sees what is still unexplained of the image, shrunk to ``sides[k]`` patches a side.
Shapes use B images of S x S pixels, T tokens in all, N in one scale, and V codes.
"""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class PyramidTokenizer(nn.Module):
    """Turns images [B, S, S], where S = ``patch * sides[-1]``, into tokens [B, T] and back."""

    codebook: Tensor  # [V, patch²], zero until ``fit`` is called

    def __init__(
        self, sides: Sequence[int] = (1, 2, 3, 4, 5, 6, 7), patch: int = 4, vocabulary: int = 256
    ) -> None:
        super().__init__()
        self.sides, self.patch, self.vocabulary = tuple(sides), patch, vocabulary
        self.sizes = [side**2 for side in sides]
        self.pixels = patch * sides[-1]
        self.register_buffer("codebook", torch.zeros(vocabulary, patch**2))

    def patches(self, images: Tensor, k: int) -> Tensor:
        """``images`` [B, S, S] shrunk to scale k and cut up: [B, N, patch²]."""
        size = self.sides[k] * self.patch
        small = F.interpolate(images[:, None], size, mode="bilinear", antialias=True)
        return F.pixel_unshuffle(small, self.patch).flatten(2).mT

    def layer(self, tokens: Tensor, k: int) -> Tensor:
        """What scale k's ``tokens`` [B, N] add to the image: [B, S, S]."""
        grid = self.codebook[tokens].mT.unflatten(2, (self.sides[k], -1))
        return F.interpolate(F.pixel_shuffle(grid, self.patch), self.pixels, mode="bicubic")[:, 0]

    def _scales(self, residual: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Each scale's patches [B, N, patch²] and their nearest codes [B, N]."""
        for k in range(len(self.sides)):
            patches = self.patches(residual, k)
            tokens = F.linear(patches, -2 * self.codebook, self.codebook.square().sum(1)).argmin(-1)
            yield patches, tokens
            residual = residual - self.layer(tokens, k)

    def encode(self, images: Tensor) -> Tensor:
        """Tokens [B, T], coarse to fine. Each scale encodes what the earlier ones missed."""
        return torch.cat([tokens for _, tokens in self._scales(images)], 1)

    def decode(self, tokens: Tensor) -> Tensor:
        """The image after each scale, [B, scales, S, S], for ``tokens`` of one or more scales."""
        scales = list(itertools.accumulate(self.sizes)).index(tokens.shape[1]) + 1
        parts = tokens.split(self.sizes[:scales], 1)
        return torch.stack([self.layer(part, k) for k, part in enumerate(parts)], 1).cumsum(1)

    def fit(self, images: Tensor, rounds: int = 20) -> "PyramidTokenizer":
        """K-means on the residuals of all scales, which move with the codebook.

        An unused code restarts at a patch, drawn from the global generator by its squared error.
        """
        for _ in range(rounds):
            patches, tokens = (
                torch.cat(parts, 1).flatten(0, 1)
                for parts in zip(*self._scales(images), strict=True)
            )
            error = (patches - self.codebook[tokens]).square().sum(1)
            counts = tokens.bincount(minlength=self.vocabulary)[:, None]
            means = torch.zeros_like(self.codebook).index_add_(0, tokens, patches) / counts
            restarts = patches[torch.multinomial(error, self.vocabulary)]
            self.codebook = torch.where(counts > 4, means, restarts)
        return self

    def garment(self, images: Tensor, k: int) -> Tensor:
        """Which of scale k's tokens [B, N] lie on the garment: their patch is brighter than 0.1."""
        return self.patches(images, k).mean(2) > 0.1
