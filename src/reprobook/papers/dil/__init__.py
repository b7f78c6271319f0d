"""DiL: discrete anchors for semi-supervised continual learning (Wang et al., ICML 2026).

The paper's two parts are plain functions of projections ``z``, and fit any network::

    targets = chunked_targets(allocate_blocks(classes, 15, 2), 15, width)
    anchors = discrete_anchors(teacher(images), labels, seen)  # once for each task
    loss = target_loss(z, y, targets) + dcd_loss(teacher(x), z, anchors, old)
"""

from .anchors import anchor_log_probs, class_masks, class_means, discrete_anchors, discretise
from .distillation import dcd_loss
from .targets import allocate_blocks, chunked_targets, etf_targets, target_loss

__all__ = [
    "allocate_blocks",
    "anchor_log_probs",
    "chunked_targets",
    "class_masks",
    "class_means",
    "dcd_loss",
    "discrete_anchors",
    "discretise",
    "etf_targets",
    "target_loss",
]
