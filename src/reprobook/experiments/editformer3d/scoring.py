"""What is measured of edited shapes, and a control for the gates."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers.editformer3d import (
    PALETTE,
    DualGuidance,
    Editor,
    iou,
    render,
    sampling_times,
    surface_scores,
)

from .pairs import Pairs, edit_pairs


def scores(made: Tensor, held: Pairs) -> dict[str, float]:
    """Means over the edits: the Chamfer distance, and coloured IoU in per cent."""
    made = made.cpu()
    chamfer = surface_scores(made, held.target)[:, 0]
    inside = 100 * iou(made, held.target, held.region, PALETTE)
    each = {
        "chamfer": chamfer,
        "chamfer, pose": chamfer[held.pose],
        "inside": inside,
        "inside, pose": inside[held.pose],
        "outside": 100 * iou(made, held.target, ~held.region, PALETTE),
    }
    return {name: values.mean().item() for name, values in each.items()}


class Exam:
    """Held-out edits, validation edits on which to choose among ``steps``, and one noise."""

    def __init__(
        self, count: int, seed: int, split: str, steps: Sequence[int], device: str
    ) -> None:
        self.held, self.steps, self.device = edit_pairs(count, seed, split), steps, device
        both = edit_pairs(2 * count, seed, "validation")
        self.practice = both.select(slice(count, count + count // 2))
        self.noise = torch.randn(self.held.source.shape).to(device)

    def _given(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        return pairs.source.to(self.device), render(pairs.target).to(self.device)

    def direct(self, method: Callable[[Tensor, Tensor], Tensor]) -> dict[str, Any]:
        """The scores and shapes of ``method(source, image)``."""
        made = method(*self._given(self.held)).cpu()
        return {"made": made, **scores(made, self.held)}

    def sampler(
        self,
        method: Callable[..., Tensor],
        mask: Callable[[Pairs], Tensor] | None = None,
        steps: int | None = None,
    ) -> dict[str, Any]:
        """The same for ``method(source, image, noise, steps[, mask])``, at its best steps."""

        def attempt(pairs: Pairs, steps: int) -> dict[str, Any]:
            masks = [mask(pairs).to(self.device)] if mask else []
            made = method(*self._given(pairs), self.noise[: len(pairs.source)], steps, *masks).cpu()
            return {"made": made, "steps": steps, **scores(made, pairs)}

        steps = steps or min(self.steps, key=lambda n: attempt(self.practice, n)["chamfer"])
        return attempt(self.held, steps)


@torch.no_grad()
def without_time(editor: Editor) -> Editor:
    """A copy of the full editor whose gates stay at their mean over the sampler's times."""
    editor = copy.deepcopy(editor)
    e = editor.backbone.time_embedding(sampling_times(25)[:-1].to(editor.backbone.across))
    for adapter in editor.adapters:
        gates = cast(DualGuidance, adapter).gates
        gates.bias.copy_(gates(F.silu(e)).mean(0))
        gates.weight.zero_()
    return editor
