"""The stages before reinforcement learning: the image encoder, and then the old tasks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reprobook.blocks.descent import descend, trapezoid
from reprobook.blocks.stepper import stepper
from reprobook.papers.lavida_r1 import Estimator, log_likelihood

from .language import LENGTH
from .model import DigitDenoiser
from .tasks import PANEL, Digits, box_of


def _warped(panels: Tensor) -> Tensor:
    """Panels [B, 10, 10], of which the first half are slightly stretched, sheared and moved."""
    some, rest = panels[:, None].tensor_split(2)
    theta = torch.eye(2, 3) + torch.randn(len(some), 2, 3) * torch.tensor([0.12, 0.12, 0.04])
    grid = F.affine_grid(theta, list(some.shape), align_corners=False)
    some = F.grid_sample(some, grid, mode="bicubic", align_corners=False).clamp(0, 1)
    return torch.cat([some, rest])[:, 0]


def _train_eye(model: DigitDenoiser, digits: Digits, steps: int) -> None:
    """Teach the image encoder a digit's class and box, standardise its output, and freeze it."""
    width, device = model.body.width, model.head.weight.device
    probe = nn.Parameter((torch.randn(width, 5 * (PANEL + 1)) / width).to(device))
    optimizer = torch.optim.AdamW([*model.eye.parameters(), probe], weight_decay=0.1, fused=True)
    for step in range(steps):
        panels = _warped(digits.panels(labels := digits.pick(10, 128)))
        logits = (model.eye(panels.flatten(1).to(device)) @ probe).view(-1, PANEL + 1, 5)
        facts = torch.column_stack([labels, box_of(panels)]).to(device)
        losses = F.cross_entropy(logits, facts, reduction="none", label_smoothing=0.05).mean(0)
        descend(optimizer, losses[0] + losses[1:].mean(), 0.01 * (1 - step / steps))
    model.eye.requires_grad_(False).zero_grad()
    features = model.eye(digits.panels(digits.pick(10, 1024)).flatten(1).to(device))
    scale = 1.5 * width**-0.5 / features.std(0).mean()
    weight, bias = model.eye[-1].parameters()
    weight.mul_(scale)
    bias.sub_(features.mean(0)).mul_(scale)


def pretrain(model: DigitDenoiser, digits: Digits, steps: int) -> None:
    """Train the image encoder, and then the rest on fresh worked examples of the old tasks."""
    _train_eye(model, digits, 2 * steps)
    step_down = stepper(model, model.body)
    for step in range(steps):
        problems = digits.draw(48, new=False)
        scenes = _warped(problems.scenes.flatten(0, 1)).view_as(problems.scenes)
        x = model.encode(problems._replace(scenes=scenes))
        y = problems.solutions.to(x.device)
        log_p = log_likelihood(model, x, y, Estimator().draw(len(y), LENGTH, digits.generator))
        step_down(-log_p.sum(1).mean(), 0.008 * trapezoid(step, steps, rise=30, fall=steps / 1.5))
    model.zero_grad()
