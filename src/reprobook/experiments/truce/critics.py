"""What can be read from a batch of episodes, with no knowledge of which rules are wrong."""

import numpy as np
from numpy import ndarray

from .chain import Batch

FADING = (0.0, 0.5, 1.0)  # how much of a doubt is remembered one turn later


def learned_values(batch: Batch) -> ndarray:
    """V [B, K + 1]: the predicted outcome before each turn, and then the outcome itself.

    Each prediction is a ridge regression on the doubts so far, fitted to the *other* episodes.
    """
    (B, K), R = batch.doubts.shape, batch.outcome
    age = np.arange(K)[:, None] - 1 - np.arange(K)  # [turns done, turn of the doubt]
    kept = np.array([np.where(age >= 0, fading ** age.clip(0), 0) for fading in FADING])
    X = np.einsum("fkj,bj->kbf", kept, batch.doubts)
    X = np.concatenate([X, X[..., -1:] > 0, np.ones((K, B, 1))], 2)  # [K, B, features]
    Xt = X.swapaxes(1, 2)
    solved = np.linalg.solve(Xt @ X + np.eye(X.shape[2]), Xt)  # [K, features, B]
    fitted, leverage = (X @ (solved @ R)[..., None])[..., 0], (X * solved.swapaxes(1, 2)).sum(2)
    return np.c_[((fitted - leverage * R) / (1 - leverage)).T.clip(0, 1), R]


def first_doubt(batch: Batch) -> ndarray:
    """Credits [B, K] by a rule of thumb: blame a failure's first doubt, fading back from there."""
    K = np.arange(batch.doubts.shape[1])
    first = batch.doubts & (batch.doubts.cumsum(1) == 1)
    return first * (batch.outcome[:, None] - 1) @ np.tril(0.6 ** np.abs(K[:, None] - K))
