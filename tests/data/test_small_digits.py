import pytest
import torch

from reprobook.data.small_digits import small_digits


def test_the_splits_are_balanced_and_disjoint():
    splits = [small_digits(split) for split in ("train", "validation", "test")]
    for (pixels, labels), each in zip(splits, (400, 50, 50), strict=True):
        assert pixels.shape == (10 * each, 64)
        assert labels.bincount().tolist() == [each] * 10
        assert pixels.min() == -1 and 0.9 < pixels.max() <= 1
    assert len(torch.cat([pixels for pixels, _ in splits]).unique(dim=0)) == 5000


def test_an_unknown_split_is_refused():
    with pytest.raises(ValueError, match="split"):
        small_digits("dev")
