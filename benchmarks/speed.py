"""Each fast path against the plain way to do the same work."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from reprobook.blocks.gossip import metropolis, topology
from reprobook.blocks.precision import autocast, precision
from reprobook.blocks.sampling import sample
from reprobook.blocks.transformer import TokenTransformer, Transformer
from reprobook.experiments.dsgd import regression
from reprobook.experiments.sad.dit import DiT
from reprobook.experiments.sad.unet import UNet
from reprobook.papers import dsgd, sad

from .timing import Row, speed_up


def transformer() -> Iterator[Row]:
    """A step of fused AdamW on 4 causal pre-norm blocks of width 128, for 64 sequences of 48."""
    B, N, d, layers, heads = 64, 48, 128, 4, 4
    x, target = torch.randn(2, B, N, d)
    ours = Transformer(width=d, layers=layers, heads=heads, causal=True)
    block = nn.TransformerEncoderLayer(
        d, heads, 4 * d, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
    )
    stock = nn.TransformerEncoder(block, layers, nn.LayerNorm(d), enable_nested_tensor=False)
    causal = nn.Transformer.generate_square_subsequent_mask(N)

    def step(model: nn.Module, forward: Callable[[], Tensor]) -> Callable[[], None]:
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        def take() -> None:
            optimizer.zero_grad()
            nn.functional.mse_loss(forward().float(), target).backward()
            optimizer.step()

        return take

    fast = step(ours, autocast("cpu")(lambda: ours(x).output))
    plain = step(stock, lambda: stock(x, causal, is_causal=True))
    row = speed_up(f"Transformer training step, {precision('cpu')}", fast, plain, 2, rounds=15)
    yield row if precision("cpu") == "bf16" else row._replace(met=None)


def sampling() -> Iterator[Row]:
    """64 new tokens after 32 prompts of 16, from the same transformer in fp32."""
    model = TokenTransformer(vocabulary=64, context=80, width=128, layers=4, heads=4)
    prompts = torch.randint(64, (32, 16))

    @torch.no_grad()
    def recompute() -> Tensor:
        tokens = prompts
        for _ in range(64):
            following = torch.multinomial(model(tokens).output[:, -1].softmax(1), 1)
            tokens = torch.cat([tokens, following], 1)
        return tokens

    yield speed_up("Sampling 64 tokens", lambda: sample(model, prompts, 64), recompute, 4, rounds=3)


def gossip() -> Iterator[Row]:
    """50 rounds of logistic regression on a ring of 200, with 197 features and batches of 1."""
    n, lr = 200, 0.05
    W = metropolis(topology("ring", n))
    links = [[(j, float(row[j])) for j in row.nonzero().flatten().tolist()] for row in W]
    batches = [(torch.randn(n, 1, 197), torch.randint(10, (n, 1))) for _ in range(50)]
    start = torch.zeros(n, 10, 197)

    def stacked() -> Tensor:
        for x in dsgd.decentralized_sgd({"weight": start}, regression.gradients, batches, W, lr):
            last = x["weight"]
        return last

    def loop() -> Tensor:
        """It too has gradients in closed form, and visits only a node's neighbours."""
        nodes = list(start.split(1))
        for a, y in batches:
            stepped = [
                x - lr * regression.gradients({"weight": x}, (a[i, None], y[i, None]))["weight"]
                for i, x in enumerate(nodes)
            ]
            nodes = [sum(w * stepped[j] for j, w in row) for row in links]
        return torch.cat(nodes)

    torch.testing.assert_close(stacked(), loop(), atol=1e-4, rtol=0)
    yield speed_up("Decentralized SGD, 200 nodes", stacked, loop, 15, rounds=5)


def geometry() -> Iterator[Row]:
    """The outputs of 2,000 new networks on 8 by 8 images, for the chapter's two architectures."""
    x, t = torch.zeros(2000, 1, 8, 8), torch.randint(1000, (2000,))
    for factory in (UNet, DiT):
        yield speed_up(
            f"SAD geometry, {factory.__name__}",
            lambda factory=factory: sad.initial_outputs(factory, x, t),
            lambda factory=factory: sad.initial_outputs(factory, x, t, stack=False),
            3,
            rounds=3,
        )
