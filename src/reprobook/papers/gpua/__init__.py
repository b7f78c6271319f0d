"""GPUA: aligning a vision-only model to a vision-language one (Yu et al., ICML 2026).

``align`` takes any two models' features of the same unlabelled images, and the prompts' features::

    Z, X = embed_images(images, "dinov2"), embed_images(images, "siglip")
    fitted = align(Z, X, embed_prompts(["cat", "dog"]), RELEASED)
    predictions = fitted.scores(Z, X).argmax(1)

Its steps are ``mine``, ``procrustes``, ``blend_identity`` and ``refine``. ``PAPER`` and
``RELEASED`` are the two recipes. ``reprobook.data.image_folder`` reads a folder of images, and
``Encoder`` gives the features of any other Hugging Face model.
"""

from .alignment import Alignment, align
from .balancing import sinkhorn
from .encoders import Encoder
from .features import embed_images, embed_prompts
from .hubs import hinges, hubness, nearest_prototypes, refine
from .maps import blend_identity, procrustes, ridge, targets
from .mining import Mining, mine, mining_scores
from .recipes import PAPER, RELEASED, Recipe

__all__ = [
    "PAPER",
    "RELEASED",
    "Alignment",
    "Encoder",
    "Mining",
    "Recipe",
    "align",
    "blend_identity",
    "embed_images",
    "embed_prompts",
    "hinges",
    "hubness",
    "mine",
    "mining_scores",
    "nearest_prototypes",
    "procrustes",
    "refine",
    "ridge",
    "sinkhorn",
    "targets",
]
