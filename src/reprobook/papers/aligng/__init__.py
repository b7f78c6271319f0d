"""AlignG: predicate prototypes that adapt to each image (Jung and Choi, ICML 2026).

The block and the losses take plain tensors, with the pairs of all images packed into rows::

    relations, adapted = PrototypeFeedback(width)(prototypes, relations, pairs_per_image)
    loss = F.cross_entropy(cosine_logits(relations, prototypes), labels)
    loss += similarity_loss(prototypes) + diversity_loss(prototypes)
    loss += alignment_loss(relations, prototypes, labels)

``PENet`` is a whole model for boxes with known classes, and takes any such block. ``pack`` prepares
its input, ``train`` and ``predict`` run it, and ``recall`` gives R@K, mR@K and F@K.
"""

from .feedback import PrototypeFeedback
from .losses import alignment_loss, cosine_logits, diversity_loss, similarity_loss
from .metrics import Recall, recall
from .model import PENet
from .scenes import Scenes, pack
from .training import predict, train

__all__ = [
    "PENet",
    "PrototypeFeedback",
    "Recall",
    "Scenes",
    "alignment_loss",
    "cosine_logits",
    "diversity_loss",
    "pack",
    "predict",
    "recall",
    "similarity_loss",
    "train",
]
