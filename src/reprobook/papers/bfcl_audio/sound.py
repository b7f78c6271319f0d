"""Waveforms: floats [samples] at 16 kHz. Reading them, and adding noise."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from reprobook.blocks.checks import check_floats, check_numbers

__all__: list[str] = []

RATE = 16_000


def resample(x: np.ndarray, rate: int, target: int = RATE) -> Tensor:
    from scipy.signal import resample_poly

    return torch.from_numpy(resample_poly(x, target, rate)).float()


def decode_sound(file: BinaryIO, name: str | Path) -> Tensor:
    import soundfile

    try:
        x, rate = soundfile.read(file, always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"{name} cannot be read as a WAV file: {error.error_string}") from None
    if not len(x) or not np.isfinite(x).all():
        raise ValueError(f"{name} holds no samples, or samples that are not finite")
    mono = x.mean(1)
    if mono.std() < 0.01 * x.std(0).max():  # channels in opposite phase would cancel
        mono = x[:, x.std(0).argmax()]
    return resample(mono / max(1, np.abs(mono).max()), rate)


def read_wav(path: str | Path) -> Tensor:
    """A sound file of any sample rate as a waveform at 16 kHz. Channels are averaged."""
    with Path(path).open("rb") as file:
        return decode_sound(file, path)


def rms(x: Tensor) -> float:
    return float(x.double().square().mean().sqrt())


def add_noise(x: Tensor, noise: Tensor, snr: float) -> Tensor:
    """Speech x [samples] with the noise, looped or cut to fit, at ``snr`` decibels below it."""
    check_floats("x", x, "samples")
    check_floats("noise", noise, "samples")
    check_numbers(-100, 100, snr=snr)
    n = noise.repeat(math.ceil(len(x) / len(noise)))[: len(x)]
    if rms(x) == 0 or rms(n) == 0:
        raise ValueError("silence has no signal-to-noise ratio")
    return x + n * rms(x) / (rms(n) * 10 ** (snr / 20))
