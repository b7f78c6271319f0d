"""3D editing with dual-guidance attention and time-adaptive gates (Xia et al., ICML 2026).

Assets are coloured voxels [B, X, Y, Z, 4], and an edit is asked for by one front view::

    pretrain(backbone := Backbone(), assets, steps=3000, learning_rate=0.003, seed=0)
    editor = Editor(backbone, "D")
    train_editors({"D": editor}, source, target, steps=2000, learning_rates={"D": 0.008}, seed=0)
    edited = edit(editor, source, render(target), torch.randn_like(source))
"""

from .adapters import Branch, DualGuidance
from .backbone import Backbone, decode, encode
from .block import Block
from .editor import VARIANTS, Editor, Guidance, guidance
from .mesh import read_mesh
from .metrics import SurfaceScores, iou, point_scores, surface_scores
from .sampling import edit, generate, sampling_times
from .training import pretrain, train_editors
from .voxels import PALETTE, Surface, consistency, render, surface

__all__ = [
    "PALETTE",
    "VARIANTS",
    "Backbone",
    "Block",
    "Branch",
    "DualGuidance",
    "Editor",
    "Guidance",
    "Surface",
    "SurfaceScores",
    "consistency",
    "decode",
    "edit",
    "encode",
    "generate",
    "guidance",
    "iou",
    "point_scores",
    "pretrain",
    "read_mesh",
    "render",
    "sampling_times",
    "surface",
    "surface_scores",
    "train_editors",
]
