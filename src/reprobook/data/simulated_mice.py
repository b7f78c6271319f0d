"""Simulated widefield calcium movies of behaving mice, on the real atlas.

A cohort shares a wiring diagram, patterns of spontaneous activity and the areas that each
behaviour drives. Every animal departs from these, and has its own anatomy, blood vessels and
camera pose. The numbers are plausible guesses, not fits to recordings. Shapes use B trials,
T frames at 10 Hz and A areas of both hemispheres.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage, signal
from torch import Tensor

from reprobook.data.allen_cortex import Atlas

__all__ = ["Mouse", "simulate"]

#: The areas that each behaviour drives, in both hemispheres.
BEHAVIOURS = {
    "running": ("SSp-ll", "SSp-tr", "SSp-ul", "MOp", "RSPd"),
    "whisking": ("SSp-bfd", "SSs", "MOs"),
    "licking": ("SSp-m", "SSp-n", "MOp", "MOs"),
}
CAMERA, FILL = 40, 0.8  # pixels along a side, and the share of them that the atlas spans
SETTLE = 16  # frames before a trial that are simulated and thrown away
COUPLING = 0.5  # each area's inputs sum to this; below 1, the network is stable
CALCIUM = np.exp(-1 / 4)  # what is left after one frame, for a decay time of 0.4 s
SHARED, PRIVATE = 8, 3  # sources unrelated to behaviour: the cohort's, and the animal's own
DRIVE, SOURCE, LOCAL = 0.2, 0.12, 0.2  # strengths of behaviour, of a source, of an area's noise
SPREAD = 0.3  # log standard deviation of an animal's departures from its cohort
WARP, TURN, ZOOM, SHIFT = 0.03, 0.14, 0.05, 0.06  # standard deviations; the atlas is 2 wide
RESPONSE, BLOOD, PHOTONS = 0.1, 0.01, 2e4  # ΔF/F for activity 1; in vessels; at full brightness


class Mouse(NamedTuple):
    """One animal's recording.

    ``movie`` [B, T, 40, 40] is raw fluorescence as the camera sees it, and ``behaviour``
    [B, T, 3] is z-scored. ``landmarks`` [K, 2] are the atlas's landmarks in camera pixels (x, y),
    with an error of standard deviation one pixel in each coordinate. ``true_landmarks`` has none.
    """

    movie: Tensor
    behaviour: Tensor
    landmarks: Tensor
    true_landmarks: Tensor


def _vary(rng: Generator, x: np.ndarray) -> np.ndarray:
    return x * rng.lognormal(0, SPREAD, x.shape)


def _drift(rng: Generator, memory: float, *shape: int) -> np.ndarray:
    """Noise [B, T, ...] of unit variance, whose neighbouring frames correlate by ``memory``."""
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape), axis=1)


def _field(rng: Generator, scale: float) -> np.ndarray:
    """A smooth random image of unit variance, with features of about ``scale`` pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=(CAMERA, CAMERA)), scale, mode="wrap")
    return field / np.sqrt(np.mean(field**2))


def _bouts(rng: Generator, trials: int, frames: int) -> np.ndarray:
    """Three behaviours [B, T, 3]. A bout may start in any frame, then swells and fades."""
    shape = trials, frames, 3
    starts = (rng.random(shape) < 0.1) * rng.lognormal(0, SPREAD, shape)
    return signal.lfilter([1], np.poly([0.6, 0.6]), starts, axis=1)


def _patterns(rng: Generator, near: np.ndarray, count: int) -> np.ndarray:
    """Smooth and mostly symmetric patterns [count, A], each with a mean square of 1."""
    raw = rng.normal(size=(count, len(near))) @ near
    raw += 0.7 * np.roll(raw, len(near) // 2, axis=1)
    return raw / np.sqrt(np.mean(raw**2, 1, keepdims=True))


def _activity(
    atlas: Atlas, cohort: Generator, animal: Generator, behaviour: np.ndarray
) -> np.ndarray:
    """Calcium [B, T, A] in a recurrent network that is driven by ``behaviour`` [B, T, 3]."""
    labels, areas = atlas.labels.numpy(), 2 * len(atlas.areas)
    centres = np.array(ndimage.center_of_mass(labels >= 0, labels + 1, range(1, areas + 1)))
    distance = np.linalg.norm(centres[:, None] - centres, axis=2) / len(labels)
    near = np.exp(-0.5 * (distance / 0.1) ** 2)
    across = np.roll(np.eye(areas), areas // 2, axis=1)
    wiring = _vary(animal, _vary(cohort, near - np.eye(areas) + 2 * across))
    wiring *= COUPLING / wiring.sum(1, keepdims=True)
    sources = np.vstack([_patterns(cohort, near, SHARED), _patterns(animal, near, PRIVATE)])
    targets = [np.tile(np.isin(atlas.areas, names), 2) for names in BEHAVIOURS.values()]

    trials, frames, _ = behaviour.shape
    drive = DRIVE * behaviour @ _vary(animal, _vary(cohort, np.array(targets)))
    drive += SOURCE * _drift(animal, 0.7, trials, frames, len(sources)) @ _vary(animal, sources)
    drive += LOCAL * _drift(animal, 0.3, trials, frames, areas)
    rate, rates = np.zeros((trials, areas)), []
    for frame in range(frames):
        rate = np.tanh(rate @ wiring.T + drive[:, frame])
        rates.append(rate)
    return signal.lfilter([1 - CALCIUM], [1, -CALCIUM], np.stack(rates, 1), axis=1)


def _view(atlas: Atlas, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each area's footprint [A, 40, 40] on the camera, and the true landmarks [K, 2]."""
    angle = rng.normal(0, TURN)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    pose, shift = FILL * turn * rng.lognormal(0, ZOOM, 2), rng.normal(0, SHIFT, 2)
    landmarks = (atlas.landmarks.numpy() @ pose.T + shift + 1) * CAMERA / 2 - 0.5

    # Landmarks follow the skull. The areas beneath it are warped, which no affine map undoes.
    fine, side = 3, len(atlas.labels)
    axis = (2 * np.arange(fine * CAMERA) + 1) / (fine * CAMERA) - 1
    place = (np.stack(np.meshgrid(axis, axis), -1) - shift) @ np.linalg.inv(pose).T
    place += WARP * np.stack([ndimage.zoom(_field(rng, 4), fine, order=1) for _ in "xy"], -1)
    x, y = np.floor((place + 1) * side / 2).astype(int).clip(-1, side).transpose(2, 0, 1) + 1
    seen = np.pad(atlas.labels.numpy(), 1, constant_values=-1)[y, x]
    inside = seen == np.arange(2 * len(atlas.areas))[:, None, None]
    share = inside.reshape(-1, CAMERA, fine, CAMERA, fine).mean((2, 4))
    return ndimage.gaussian_filter(share, (0, 0.8, 0.8)), landmarks  # tissue scatters the light


def simulate(
    atlas: Atlas, cohort: int, animal: int, *, trials: int = 100, frames: int = 16
) -> Mouse:
    """Record animal number ``animal`` of cohort number ``cohort``. Both numbers act as seeds."""
    counts = {"cohort": cohort, "animal": animal, "trials": trials, "frames": frames}
    for (name, count), least in zip(counts.items(), (0, 0, 1, 2), strict=True):
        if not isinstance(count, Integral) or count < least:
            raise ValueError(f"{name} must be a whole number from {least}, not {count!r}")
    shared = np.random.default_rng([cohort, 0])
    body, brain, chance = np.random.default_rng([cohort, 1 + animal]).spawn(3)

    bouts = _bouts(chance, trials, SETTLE + frames)
    calcium = _activity(atlas, shared, brain, bouts)[:, SETTLE:]
    footprints, landmarks = _view(atlas, body)
    cortex = footprints.sum(0)
    vessels = cortex * np.exp(-((_field(body, 3) / 0.2) ** 2))
    gains = _vary(body, np.full(len(footprints), RESPONSE))
    maps = np.concatenate([gains[:, None, None] * footprints, BLOOD * vessels[None]])
    blood = _drift(chance, 0.8, trials, SETTLE + frames, 1)[:, SETTLE:]
    change = np.tensordot(np.dstack([calcium, blood]).astype("f4"), maps.astype("f4"), 1)
    resting = PHOTONS * (0.5 + 0.5 * cortex) * (1 - 0.4 * vessels) * body.lognormal(0, SPREAD)
    movie = resting.astype("f4") * (1 + change)
    movie += np.sqrt(movie) * chance.standard_normal(movie.shape, dtype="f4")

    behaviour = bouts[:, SETTLE:] - bouts[:, SETTLE:].mean((0, 1))
    behaviour /= np.maximum(behaviour.std((0, 1)), 1e-9)
    clicked = landmarks + body.normal(size=landmarks.shape)
    return Mouse(*(torch.from_numpy(x).float() for x in (movie, behaviour, clicked, landmarks)))
