"""What is measured of edited shapes, and of the editor that made them."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reprobook.papers.editformer3d import PALETTE, Editor, iou, surface_scores

from .pairs import Pairs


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


@torch.no_grad()
def gate_swing(editor: Editor) -> float:
    """How far the full editor's gates move from t = 1 to t = 0.1, in per cent of their size."""
    e = editor.backbone.time_embedding(editor.backbone.across.new_tensor([1.0, 0.1]))
    early, late = torch.cat([a.get_submodule("gates")(F.silu(e)) for a in editor.adapters], 1)
    return 200 * ((early - late).norm() / (early.norm() + late.norm())).item()
