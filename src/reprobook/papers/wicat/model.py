"""The tokeniser, the encoder and the predictor.

Shapes use B trials, T frames of S x S pixels, N tokens of which V are visible, and width d.
"""

import torch
from torch import Tensor, nn

from reprobook.blocks.checks import check_counts, check_floats, check_indices
from reprobook.blocks.seeding import seeded

from .layers import Block, Norm
from .tokens import patchify, take, token_ids, unpatchify

__all__: list[str] = []

CHUNK = 16  # trials in one pass, when no gradient is needed


class WiCAT(nn.Module):
    """A masked autoencoder for registered movies, with no parameter that belongs to an animal."""

    def __init__(
        self,
        *,
        size: int = 32,
        patch: int = 8,
        width: int = 64,
        layers: int = 2,
        heads: int = 4,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_counts(size=size, patch=patch, width=width, layers=layers, heads=heads)
        check_counts(0, seed=seed)
        if width % (2 * heads):
            raise ValueError(f"width {width} must be a multiple of twice the {heads} heads")
        self.size, self.patch, self.places = size, patch, (-(-size // patch)) ** 2
        with seeded(seed):
            self.tokeniser = nn.Sequential(
                nn.Linear(patch**2, width), nn.Tanh(), nn.Linear(width, width)
            )
            self.place = nn.Embedding(self.places, width)
            self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
            self.norm = Norm(width)
            self.mask = nn.Parameter(torch.zeros(width))
            self.predictor = Block(width, heads)
            self.head = nn.Sequential(Norm(width), nn.Linear(width, patch**2))

    def encode(self, patches: Tensor, index: Tensor) -> Tensor:
        """Latents [B, V, d] of ``patches`` [B, V, patch²], the tokens numbered ``index`` [B, V]."""
        frame, place = token_ids(index, self.places)
        x = self.tokeniser(patches) + self.place(place)
        for block in self.blocks:
            x = block(x, frame)
        return self.norm(x)

    def forward(self, patches: Tensor, visible: Tensor, wanted: Tensor) -> Tensor:
        """Predict tokens ``wanted`` [B, M] of ``patches`` [B, N, patch²] from ``visible`` [B, V].

        A prediction reads only the visible tokens, so it does not depend on what else is wanted.
        """
        latents = self.encode(take(patches, visible), visible)
        frame, place = token_ids(wanted, self.places)
        context = latents, token_ids(visible, self.places)[0]
        return self.head(self.predictor(self.mask + self.place(place), frame, context))

    def _patches(self, movies: Tensor) -> Tensor:
        check_floats("movies", movies, "B", "T", self.size, self.size)
        return patchify(movies, self.patch)

    @torch.no_grad()
    def features(self, movies: Tensor, mean: bool = True) -> Tensor:
        """Each frame's mean latent [B, T, d], for whole ``movies`` [B, T, S, S] on any device.

        Without ``mean``, the latents of its P places stand side by side, as [B, T, P d].
        """
        pooled = []
        for patches in self._patches(movies).split(CHUNK):
            index = torch.arange(patches.shape[1], device=self.mask.device)
            latents = self.encode(patches.to(self.mask), index.expand(len(patches), -1))
            latents = latents.unflatten(1, (-1, self.places))
            pooled.append(latents.mean(2) if mean else latents.flatten(2))
        return torch.cat(pooled).to(movies.device)

    @torch.no_grad()
    def reconstruct(self, movies: Tensor, visible: Tensor) -> Tensor:
        """Predict all of ``movies`` [B, T, S, S] from the tokens ``visible``, [V] or [B, V]."""
        patches, device = self._patches(movies), self.mask.device
        trials, tokens, _ = patches.shape
        if isinstance(visible, Tensor) and visible.ndim == 1:
            visible = visible.expand(trials, -1)
        check_indices("visible", visible, trials, "V", below=tokens)
        every = torch.arange(tokens, device=device)
        parts = [
            self(part.to(self.mask), seen.to(device).long(), every.expand(len(part), -1))
            for part, seen in zip(patches.split(CHUNK), visible.split(CHUNK), strict=True)
        ]
        return unpatchify(torch.cat(parts), self.size, self.size).to(movies.device)
