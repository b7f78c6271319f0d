"""WiCAT: one model for the widefield movies of many animals (Hosseini et al., ICML 2026).

Register each recording to the atlas, pretrain without labels, and fit a linear probe::

    movies = standardise(register(raw, landmarks, template))  # [B, T, 32, 32]
    model = WiCAT()
    pretrain(model, movies, steps=1000)
    probe = fit_ridge(model.features(movies), behaviour)
    probe(model.features(movies_of_a_new_animal))
"""

from .layers import rms_norm, rotate
from .model import WiCAT
from .pretraining import masked_loss, pretrain
from .probe import Ridge, fit_ridge, r_squared
from .registration import fit_affine, register, standardise
from .tokens import hide_region, patchify, random_mask, token_ids, unpatchify

__all__ = [
    "Ridge",
    "WiCAT",
    "fit_affine",
    "fit_ridge",
    "hide_region",
    "masked_loss",
    "patchify",
    "pretrain",
    "r_squared",
    "random_mask",
    "register",
    "rms_norm",
    "rotate",
    "standardise",
    "token_ids",
    "unpatchify",
]
