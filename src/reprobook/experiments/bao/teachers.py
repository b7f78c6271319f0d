"""Scripted actors. They see the events that a policy sees, and never the user's wish."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .game import Actor, Game


def teacher(game: Game, enhanced: bool) -> Actor:
    """For one call of ``game.play``: an actor that knows each hotel's exact probability.

    It answers as often as its likeliest hotel is right, and favours the likelier hotels.
    Otherwise the plain teacher probes the features in rotation. The ``enhanced`` one favours
    those that it is least sure of, and always answers in the last two turns.
    """
    belief = torch.ones(1, game.N, device=game.device)

    def act(event: Tensor, left: int) -> Tensor:
        nonlocal belief
        belief = F.normalize(belief * game.likelihood[event] + 1e-30, p=1)  # [B, N]
        answering, hotel = belief.amax(1, keepdim=True), F.normalize(belief.square(), p=1)
        if enhanced:
            yes = belief @ game.yes[game.N :].T  # [B, P]
            probe = (-200 * (yes - 0.5).square()).softmax(1)
            answering = answering.clamp_min(float(left <= 2))
        else:
            probe = torch.eye(game.P, device=game.device)[(game.T - left) % game.P]
        return torch.cat([answering * hotel, (1 - answering) * probe], 1)

    return act


def timetable(game: Game, actor: Actor, probes: int) -> Actor:
    """``actor``, made to probe in its first turns and to answer in all the rest."""
    answers = torch.arange(game.N + game.P, device=game.device) < game.N
    return lambda event, left: (actor(event, left) + 1e-30) * (answers ^ (game.T - left < probes))
