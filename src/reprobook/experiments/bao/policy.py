"""A small policy that reads the game's events and chooses its actions."""

import torch
from torch import Tensor, nn

from .game import Actor, Game


class Policy(nn.Module):
    """A network over the last event, the turn's number and a memory, which sums learned vectors.

    It is told neither the catalogue nor any belief. An action's probability is that of its kind
    times that of its hotel or feature.
    """

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.sizes, self.turns = [2, game.N, game.P], game.T
        self.memory, self.last = (nn.Embedding(game.start + 1, width) for _ in range(2))
        self.clock, self.kind = nn.Embedding(game.T, width), nn.Embedding(2, width)
        for table in (self.memory, self.last, self.clock, self.kind):
            nn.init.normal_(table.weight, std=0.1)
        self.read = nn.Linear(width, width)
        self.body = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.head = nn.Linear(2 * width, sum(self.sizes))
        self.to(game.device)

    def forward(self, events: Tensor, t: int = 0, h: Tensor | int = 0) -> tuple[Tensor, Tensor]:
        """Log-probabilities [B, L, N + P] and the memory, after ``events`` [B, L] from turn t."""
        h = h + self.memory(events).cumsum(1)
        x = self.read(h) + self.last(events) + self.clock.weight[t : t + events.shape[1]]
        x = x + self.kind((events < 2 * self.sizes[1]).long())  # was the last turn an answer?
        logits = self.head(torch.cat([h, self.body(x)], 2))
        kind, hotel, feature = (part.log_softmax(2) for part in logits.split(self.sizes, 2))
        return torch.cat([kind[..., :1] + hotel, kind[..., 1:] + feature], 2), h

    def actor(self) -> Actor:
        """The policy with an empty memory, for one call of ``game.play``."""
        h: Tensor | int = 0

        def act(event: Tensor, left: int) -> Tensor:
            nonlocal h
            log_p, h = self(event[:, None], self.turns - left, h)
            return log_p[:, 0].exp()

        return act
