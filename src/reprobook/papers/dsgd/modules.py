"""Running any ``nn.Module`` on all nodes at once."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn.modules.batchnorm import _NormBase

from .algorithm import Gradients, Params

__all__ = ["node_gradients", "node_outputs"]


def node_gradients(model: nn.Module, loss: Callable[[Tensor, Tensor], Tensor]) -> Gradients:
    """Return ``gradients(x, (inputs, targets))`` for ``decentralized_sgd``.

    Inputs and targets are ``[n, batch, ...]``, and ``loss(model(inputs), targets)`` is one
    node's scalar loss. The model must work under ``torch.func.vmap``. Nodes share its
    buffers and frozen parameters, and draw their own dropout masks from torch's global
    generator.
    """

    def node_loss(params: Params, inputs: Tensor, targets: Tensor) -> Tensor:
        return loss(functional_call(model, params, (inputs,)), targets)

    def gradients(x: Params, batch: tuple[Tensor, Tensor]) -> Params:
        _check(model, x, *batch)
        return vmap(grad(node_loss), randomness="different")(x, *batch)

    return gradients


def node_outputs(model: nn.Module, x: Params, inputs: Tensor) -> Tensor:
    """Each node's outputs ``[n, batch, ...]`` on its own inputs ``[n, batch, ...]``."""
    _check(model, x, inputs)
    call = vmap(lambda params, one: functional_call(model, params, (one,)), randomness="different")
    return call(x, inputs)


def _check(model: nn.Module, x: Params, *data: Tensor) -> None:
    n = len(next(iter(x.values())))
    for tensor in data:
        if tensor.shape[:1] != (n,):
            raise ValueError(f"expected data of shape [{n}, batch, ...], got {list(tensor.shape)}")
    for name, layer in model.named_modules():
        if isinstance(layer, _NormBase) and layer.training and layer.track_running_stats:
            raise ValueError(
                f"layer {name!r} keeps running statistics, which nodes cannot share; "
                "build it with track_running_stats=False, call eval() on it, or use GroupNorm"
            )
