"""A frozen Llama model that reads a prefix tree, one layer at a time.

It needs the checkpoint's tensors alone. Importing and building the Hugging Face model would take
longer than a small run of the whole chapter, in each process.
"""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.blocks.precision import precision
from reprobook.data.language_models import LANGUAGE_MODELS

from .trees import Tree


@dataclass(frozen=True)
class Llama:
    """Tensors under Hugging Face's names, with tied embeddings, no biases and plain RoPE."""

    weights: Mapping[str, Tensor]
    config: Mapping[str, Any]
    tokenizer: Any  # a tokenizers.Tokenizer

    @property
    def embedding(self) -> Tensor:
        return self.weights["model.embed_tokens.weight"]

    def weight(self, layer: int, name: str) -> Tensor:
        return self.weights[f"model.layers.{layer}.{name}.weight"]

    def logits(self, x: Tensor) -> Tensor:
        return F.linear(self._norm(x, self.weights["model.norm.weight"]), self.embedding)

    def layer(
        self,
        i: int,
        x: Tensor,
        tree: Tree,
        rows: Tensor | slice = slice(None),
        update: Callable[[Tensor, str], Tensor] | None = None,
        past: dict[int, Tensor] | None = None,
    ) -> Tensor:
        """Layer ``i`` on the tree's nodes x [N, C]. Only ``rows`` get an output.

        ``update(input, name)`` is added to each attention projection. ``past`` holds each layer's
        keys and values at the tree's earlier nodes, and gains those of the new ones.
        """
        size = x.shape[1] // self.config["num_attention_heads"]
        speeds = self.config["rope_theta"] ** -(torch.arange(0, size, 2, device=x.device) / size)
        angles = (tree.positions[:, None] * speeds).repeat(1, 2)

        def project(name: str, h: Tensor) -> Tensor:
            y = _linear(h, self.weight(i, f"self_attn.{name}"))
            return y if update is None else y + update(h, f"{name}{i}")

        def heads(name: str, h: Tensor) -> Tensor:  # [H, N, size]
            return project(name, h).unflatten(1, (-1, size)).transpose(0, 1)

        def rotate(h: Tensor, angles: Tensor) -> Tensor:
            first, second = h.chunk(2, -1)
            return h * angles.cos() + torch.cat([-second, first], -1) * angles.sin()

        h = self._norm(x, self.weight(i, "input_layernorm"))
        q = rotate(heads("q_proj", h[rows]), angles[rows])
        k, v = rotate(heads("k_proj", h), angles), heads("v_proj", h)
        if past is not None:
            new = torch.stack([k, v])
            past[i] = torch.cat([past[i], new], 2) if i in past else new
            k, v = past[i]
        k, v = (part.repeat_interleave(len(q) // len(part), 0)[None] for part in (k, v))
        read = F.scaled_dot_product_attention(q[None], k, v, tree.visible[rows])[0]
        x = x[rows] + project("o_proj", read.transpose(0, 1).flatten(1))
        h = self._norm(x, self.weight(i, "post_attention_layernorm"))
        gate, up = (_linear(h, self.weight(i, f"mlp.{name}_proj")) for name in ("gate", "up"))
        return x + _linear(F.silu(gate) * up, self.weight(i, "mlp.down_proj"))

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return F.rms_norm(x, weight.shape, weight, self.config["rms_norm_eps"])


def _linear(x: Tensor, weight: Tensor) -> Tensor:
    return F.linear(x.to(weight.dtype), weight).float()


@functools.cache
def smollm(device: str = "cpu") -> Llama:
    """SmolLM2-135M-Instruct, from the book's pinned files, once in each process.

    The layers' matrices stay in bfloat16 where the device has it. All else is float32, since
    rounded logits would blur the differences between personas.
    """
    from safetensors.torch import load_file
    from tokenizers import Tokenizer

    folder = LANGUAGE_MODELS["smollm2-135m"].folder()
    stored = load_file(folder / "model.safetensors")
    fast = torch.bfloat16 if precision(device) == "bf16" else torch.float32
    return Llama(
        {k: w.to(device, fast if "_proj" in k else torch.float32) for k, w in stored.items()},
        json.loads((folder / "config.json").read_text(encoding="utf-8")),
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )
