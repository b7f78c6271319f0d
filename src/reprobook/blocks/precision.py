"""bfloat16 where the hardware has it, float32 elsewhere."""

import os

import torch

__all__ = ["autocast", "precision"]


def precision(device: str | torch.device) -> str:
    """Return "bf16" if the device has bfloat16 instructions, else "fp32".

    Emulated bfloat16 is slower than float32. ``REPROBOOK_PRECISION`` overrides the choice.
    """
    if chosen := os.environ.get("REPROBOOK_PRECISION"):
        if chosen not in ("bf16", "fp32"):
            raise ValueError(f"REPROBOOK_PRECISION must be bf16 or fp32, not {chosen!r}")
        return chosen
    kind = torch.device(device).type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
        native = kind == "cpu" and probe is not None and probe()
    return "bf16" if native else "fp32"


def autocast(device: str | torch.device) -> torch.autocast:
    """A context in which matrix products run at the device's :func:`precision`."""
    enabled = precision(device) == "bf16"
    kind = torch.device(device).type if enabled else "cpu"
    return torch.autocast(kind, dtype=torch.bfloat16, enabled=enabled)
