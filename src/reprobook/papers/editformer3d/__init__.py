"""3D editing with dual-guidance attention and time-adaptive gates (Xia et al., ICML 2026).

Assets are coloured voxels [B, X, Y, Z, 4], and an edit is asked for by one front view::

    backbone, pairs = Backbone(), filter_pairs(edit_pairs(2048, seed=0, faults=0.2))
    pretrain(backbone, characters(4096, seed=0), steps=800, learning_rate=0.01, seed=0)
    editor = Editor(backbone, "D")
    train_editors({"D": editor}, *pairs[:2], steps=300, learning_rates={"D": 0.015}, seed=0)
    source, image = pairs.source[:4], render(pairs.target[:4])
    edited = edit(editor, source, image, torch.randn_like(source))
"""

from .adapters import Branch, DualGuidance
from .backbone import Backbone, decode, encode
from .block import Block
from .diagnostics import branch_strengths, probe_error
from .editor import VARIANTS, Editor, Guidance, guidance
from .mesh import read_mesh
from .metrics import SurfaceScores, iou, point_scores, surface_scores
from .pairs import PALETTE, Pairs, characters, edit_pairs, filter_pairs
from .sampling import edit, generate, repaint, sampling_times
from .training import pretrain, train_editors
from .voxels import Surface, consistency, dilate, render, surface

__all__ = [
    "PALETTE",
    "VARIANTS",
    "Backbone",
    "Block",
    "Branch",
    "DualGuidance",
    "Editor",
    "Guidance",
    "Pairs",
    "Surface",
    "SurfaceScores",
    "branch_strengths",
    "characters",
    "consistency",
    "decode",
    "dilate",
    "edit",
    "edit_pairs",
    "encode",
    "filter_pairs",
    "generate",
    "guidance",
    "iou",
    "point_scores",
    "pretrain",
    "probe_error",
    "read_mesh",
    "render",
    "repaint",
    "sampling_times",
    "surface",
    "surface_scores",
    "train_editors",
]
