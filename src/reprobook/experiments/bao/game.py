"""Find which of N hotels a user wants, by looking things up or by proposing one.

The hotels are numbered by price, and each has P features. Action n < N answers with hotel n, and
action N + p probes feature p. The actor then sees the *event* 2 × action + reply. A probe's reply
says whether the wanted hotel has the feature, and a wrong answer's whether it is dearer.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from reprobook.papers.bao import Episodes

FEATURES = ("pool", "garden", "gym", "bar", "spa", "lift", "view", "sauna", "beach", "garage")

#: From the last event [B] and the number of turns left, the next action's chances [B, N + P].
Actor = Callable[[Tensor, int], Tensor]


class Play(NamedTuple):
    """B episodes of T turns. Only the turns that ``episodes`` counts mean anything."""

    events: Tensor  # [B, T], what the actor had just seen
    chances: Tensor  # [B, T, N + P]
    actions: Tensor  # [B, T]
    episodes: Episodes

    @property
    def mask(self) -> Tensor:
        return self.episodes.tokens > 0


class Game:
    """A random catalogue. A probe's reply is true with chance ``records``, the user's ``hints``."""

    def __init__(
        self, seed: int, hotels: int, turns: int, records: float, hints: float, device: str = "cpu"
    ) -> None:
        self.N, self.P, self.T, self.device = hotels, len(FEATURES), turns, device
        n, generator = torch.arange(hotels), torch.Generator().manual_seed(seed)
        features = torch.rand(self.P, hotels, generator=generator).argsort(1) < hotels // 2
        truth = torch.cat([n > n[:, None], features])  # [actions, wanted hotel]
        reliable = torch.tensor([hints] * hotels + [records] * self.P)[:, None]
        self.yes = torch.where(truth, reliable, 1 - reliable).to(device)
        likelihood = torch.stack([1 - self.yes, self.yes], 1)
        likelihood[n, :, n] = 0  # a hotel that was turned down
        self.start = 2 * len(truth)  # the event before the first turn
        self.likelihood = torch.cat([likelihood.flatten(0, 1), self.yes.new_ones(1, hotels)])

    @torch.no_grad()
    def play(self, actor: Actor, tasks: int, generator: torch.Generator, group: int = 1) -> Play:
        """``group`` adjacent episodes for each of ``tasks`` random wishes. Any action is allowed.

        An episode ends at a right answer, or after its last turn.
        """
        wanted = torch.randint(self.N, (tasks,), generator=generator).repeat_interleave(group)
        luck = torch.rand(self.T, 2, len(wanted), generator=generator).to(self.device)
        wanted, steps = wanted.to(self.device), []
        event = torch.full_like(wanted, self.start)
        for t, (choice, noise) in enumerate(luck):
            chances = actor(event, self.T - t)
            sums = chances.cumsum(1)
            action = torch.searchsorted(sums, (1 - choice[:, None]) * sums[:, -1:])[:, 0]
            steps.append((event, chances, action))
            event = 2 * action + (noise < self.yes[action, wanted])
        events, chances, actions = (torch.stack(part, 1) for part in zip(*steps, strict=True))
        right = (actions == wanted[:, None]).long()
        live = right.cumsum(1) == right.cummax(1).values * right
        reward, never = (right * live).float(), torch.zeros_like(live[:, 0])
        episodes = Episodes(reward, live & (actions < self.N), live.long(), never)
        return Play(events, chances, actions, episodes)

    def transcript(self, play: Play, episode: int) -> list[str]:
        """One line for each turn. No reply follows the last."""
        actions = play.actions[episode, play.mask[episode]].tolist()
        replies, lines = (play.events[episode, 1:] % 2).tolist(), []
        for t, action in enumerate(actions):
            answer = action < self.N
            asked = f"answer: hotel {action}?" if answer else f"probe: {FEATURES[action - self.N]}?"
            if t + 1 < len(actions):
                reply = (("cheaper", "dearer") if answer else ("no", "yes"))[replies[t]]
            else:
                reply = "that's it" if play.episodes.solved[episode] else "out of turns"
            lines.append(f"{asked:18} {reply}")
        return lines
