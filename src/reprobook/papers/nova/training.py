"""One training loop, for the next-scale model and for the classifier that judges it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ._checks import check_indices, check_number, check_tensor, check_whole
from .model import NextScaleModel

__all__ = ["train"]


def minimise(
    model: nn.Module,
    loss: Callable[[Tensor], Tensor],
    count: int,
    steps: int,
    batch: int,
    learning_rate: float,
    seed: int,
) -> Tensor:
    """AdamW on ``loss(indices)``, over shuffled passes of ``count`` examples: losses [steps]."""
    check_whole("steps", steps)
    check_whole("batch", batch)
    check_number("learning_rate", learning_rate, 0, strict=True)
    check_whole("seed", seed, 0)
    generator = torch.Generator().manual_seed(seed)
    passes = [torch.randperm(count, generator=generator) for _ in range(0, steps * batch, count)]
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.95), fused=True)
    losses = []
    for step, indices in enumerate(torch.cat(passes)[: steps * batch].view(steps, batch)):
        warm, cool = 20 * (step + 1) / steps, 2 * (1 - step / steps)
        optimizer.param_groups[0]["lr"] = learning_rate * min(warm, 1, cool)
        optimizer.zero_grad()
        (value := loss(indices)).backward()
        if not nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            raise FloatingPointError(f"training diverged at step {step}; lower learning_rate")
        optimizer.step()
        losses.append(value.item())
    return torch.tensor(losses)


def train(
    model: NextScaleModel,
    images: Tensor,
    labels: Tensor,
    *,
    steps: int,
    batch: int = 8,
    learning_rate: float = 0.005,
    seed: int = 0,
) -> Tensor:
    """Train in place on ``images`` [B, S, S] with ``labels`` [B]. Returns the losses [steps].

    A token of a grid with side s has weight 1/s. Otherwise the few coarse tokens, which decide
    the outline, would be almost ignored.
    """
    tokenizer, device = model.tokenizer, model.scale.device
    check_tensor("images", images, "B", tokenizer.pixels, tokenizer.pixels)
    check_indices("labels", labels, len(images), below=model.classes)
    tokens = torch.cat([tokenizer.encode(part.to(device)) for part in images.split(256)])
    labels = labels.to(device)
    weight = 1 / torch.tensor(tokenizer.sides, device=device)[model.scale]

    def loss(indices: Tensor) -> Tensor:
        target = tokens[indices]
        logits = model(labels[indices], target).flatten(0, 1)
        each = F.cross_entropy(logits, target.flatten(), reduction="none").view_as(target)
        return each.mean(0) @ weight / weight.sum()

    return minimise(model, loss, len(images), steps, batch, learning_rate, seed)
