"""One bidirectional transformer for all the tasks, behind a small image encoder."""

import torch
from torch import Tensor, nn

from reprobook.blocks.transformer import Transformer

from .language import INSTRUCTIONS, LENGTH, NUMBERS, WORDS
from .tasks import PANEL, Problems

PROMPT = 5  # four panels and an instruction


def _number_waves(count: int) -> Tensor:
    """Sines and cosines [NUMBERS, 2 count] of each number, so that near numbers start alike."""
    angles = torch.arange(NUMBERS)[:, None] * torch.logspace(-1.2, 0.2, count)
    return torch.cat([angles.sin(), angles.cos()], 1)


class DigitDenoiser(nn.Module):
    """Predicts the masked tokens of a response from a scene and an instruction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = Transformer(width=width, layers=2, heads=4, mlp_width=2 * width)
        self.eye = nn.Sequential(
            nn.Linear(PANEL**2, 256),
            nn.GELU(),
            nn.Linear(256, 128),
            nn.GELU(),
            nn.Linear(128, width),
        )
        self.instruction = nn.Embedding(len(INSTRUCTIONS), width)
        self.embedding = nn.Embedding(1 + len(WORDS), width)  # the mask comes first
        self.position = nn.Embedding(PROMPT + LENGTH, width)
        self.head = nn.Linear(width, len(WORDS), bias=False)
        for layer in (self.instruction, self.embedding, self.position, self.head):
            nn.init.normal_(layer.weight, std=width**-0.5)
        with torch.no_grad():
            waves = _number_waves(width // 4) * (2 / width) ** 0.5
            self.embedding.weight[1 : 1 + NUMBERS, : waves.shape[1]] = 2 * waves
            self.head.weight[:NUMBERS, : waves.shape[1]] = waves

    def encode(self, problems: Problems) -> Tensor:
        """Prompts [B, 5, width]."""
        device = self.head.weight.device
        seen = self.eye(problems.scenes.flatten(2).to(device))
        return torch.cat([seen, self.instruction(problems.task.to(device))[:, None]], 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Logits [B, 7, V] for prompts ``x`` [B, 5, width] and responses ``y`` [B, 7]."""
        h = torch.cat([x, self.embedding(y + 1)], 1) + self.position.weight
        return self.head(self.body(h, last=LENGTH).output)
