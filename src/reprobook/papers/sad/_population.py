"""Evaluate many freshly initialised networks at once.

Building a small module takes far longer than running it. So we watch the factory draw its
weights, make the same draws for a whole stack of networks, and run the stack under `vmap`.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

__all__: list[str] = []

Factory = Callable[[], nn.Module]
Draw = tuple[Any, tuple[float, ...]]  # an in-place sampler, and its two numbers

_SAMPLERS = (torch.ops.aten.uniform_.default, torch.ops.aten.normal_.default)
_STACK_WEIGHTS = 2**21  # a stack of this many numbers stays near the processor's cache


class _Watcher(TorchDispatchMode):
    """Notes each uniform or normal fill from the global generator, and what it wrote."""

    def __init__(self) -> None:
        super().__init__()
        self.fills: dict[int, tuple[Draw, Tensor]] = {}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SAMPLERS and (kwargs or {}).get("generator") is None:
            self.fills[result.data_ptr()] = (func, tuple(args[1:])), result.clone()
        return result


def _watch(factory: Factory) -> tuple[nn.Module, dict[str, Tensor], dict[str, Draw]]:
    """A network, its tensors, and the draws of those that were not changed afterwards."""
    with _Watcher() as watcher:
        network = factory()
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    fills = {name: watcher.fills.get(tensor.data_ptr()) for name, tensor in tensors.items()}
    draws = {name: f[0] for name, f in fills.items() if f and torch.equal(f[1], tensors[name])}
    return network.eval(), tensors, draws


def stacked(factory: Factory, x: Tensor, t: Tensor) -> Tensor | None:
    """Outputs [n, ...] of n new networks, the i-th on x[i] and t[i]; None if we cannot stack them.

    Each random tensor must be one uniform or normal draw, the same in every call of the factory.
    """
    (network, tensors, draws), *others = (_watch(factory) for _ in range(3))
    fixed = [name for name in tensors if name not in draws]
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    for _, their_tensors, their_draws in others:
        same = their_draws == draws and {n: w.shape for n, w in their_tensors.items()} == shapes
        if not (draws and same and all(torch.equal(tensors[n], their_tensors[n]) for n in fixed)):
            return None

    def run(weights: dict[str, Tensor], x: Tensor, t: Tensor) -> Tensor:
        return functional_call(network, weights, (x[None], t[None]))[0]

    size = max(1, _STACK_WEIGHTS // sum(tensors[name].numel() for name in draws))
    try:
        with warnings.catch_warnings(), sdpa_kernel(SDPBackend.MATH):
            warnings.filterwarnings("ignore", "There is a performance drop")
            # The stack must reproduce real networks, or the module hides state from us.
            real = {name: torch.stack([other[1][name] for other in others]) for name in draws}
            probe, steps = torch.randn(2, *x.shape[1:]), t[:1].repeat(2)
            direct = [other[0](probe[i, None], steps[:1]) for i, other in enumerate(others)]
            error = vmap(run)(real, probe, steps) - torch.cat(direct)
            if not error.norm() <= 1e-4 * torch.cat(direct).norm():
                return None
            outputs = []
            for part, steps in zip(x.split(size), t.split(size), strict=True):
                weights = {
                    name: fill(tensors[name].new_empty(len(part), *shapes[name]), *numbers)
                    for name, (fill, numbers) in draws.items()
                }
                outputs.append(vmap(run)(weights, part, steps))
    except RuntimeError:  # vmap cannot follow this forward pass; a plain loop still can
        return None
    return torch.cat(outputs)
