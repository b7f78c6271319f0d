import pytest
import torch

from reprobook.blocks.precision import autocast, precision


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_only_where_the_hardware_has_it(monkeypatch, native, dtype):
    monkeypatch.delenv("REPROBOOK_PRECISION", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    with autocast("cpu"):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == dtype


def test_the_choice_can_be_overridden(monkeypatch):
    monkeypatch.setenv("REPROBOOK_PRECISION", "bf16")
    assert precision("cpu") == "bf16"
    monkeypatch.setenv("REPROBOOK_PRECISION", "half")
    with pytest.raises(ValueError, match="bf16 or fp32"):
        precision("cpu")
