"""Time one training step of the shared transformer against ``nn.TransformerEncoder`` in fp32.

Both have 4 pre-norm causal blocks of width 128, and train with fused AdamW on a batch of 64
sequences of length 48, on one thread. Ours runs at the precision that the chapters would use.
Steps alternate between the models and are timed in CPU seconds. Run:

    python benchmarks/transformer.py
"""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from reprobook.blocks.precision import autocast, precision
from reprobook.blocks.transformer import Transformer

BATCH, LENGTH, WIDTH, LAYERS, HEADS = 64, 48, 128, 4, 4
WARM_UP, STEPS = 2, 10


def timed_step(model: nn.Module, forward: Callable[[], Tensor]) -> Callable[[], float]:
    """A function that takes one training step and returns its CPU seconds."""
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    target = torch.randn(BATCH, LENGTH, WIDTH)

    def step() -> float:
        start = time.process_time()
        optimizer.zero_grad()
        nn.functional.mse_loss(forward().float(), target).backward()
        optimizer.step()
        return time.process_time() - start

    return step


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    x = torch.randn(BATCH, LENGTH, WIDTH)
    ours = Transformer(width=WIDTH, layers=LAYERS, heads=HEADS, causal=True)
    block = nn.TransformerEncoderLayer(
        WIDTH, HEADS, 4 * WIDTH, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
    )
    stock = nn.TransformerEncoder(block, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
    causal = nn.Transformer.generate_square_subsequent_mask(LENGTH)

    def forward() -> Tensor:
        with autocast("cpu"):
            return ours(x).output

    steps = timed_step(ours, forward), timed_step(stock, lambda: stock(x, causal, is_causal=True))
    seconds = [[step() for step in steps] for _ in range(WARM_UP + STEPS)][WARM_UP:]
    mine, theirs = (statistics.median(column) for column in zip(*seconds, strict=True))
    print(f"Transformer ({precision('cpu')}): {1 / mine:.2f} steps/s")
    print(f"nn.TransformerEncoder (fp32): {1 / theirs:.2f} steps/s")
    print(f"time per step, ours / nn.TransformerEncoder: {mine / theirs:.2f}")


if __name__ == "__main__":
    main()
