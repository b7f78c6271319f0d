import pytest
import torch

from reprobook.data.store import DataUnavailable
from reprobook.experiments.gpua import pools

# Each image's features are its class and its number: 16 for training, and then 8 for testing.
NUMBERED = [torch.stack([torch.full((24,), k), torch.arange(24)], 1) for k in range(7)]
FEATURES = [(x, -x) for x in NUMBERED]


@pytest.mark.parametrize(
    ("split", "numbers"), [("validation", range(16, 19)), ("test", range(19, 24))]
)
def test_seeds_share_no_held_out_image_and_draw_their_pools_from_training_ones(split, numbers):
    units = pools.deal(FEATURES, [5, 6, 7], split)
    scored = torch.cat([held.Z for _, held in units]).tolist()
    assert sorted(scored) == [[k, i] for k in range(7) for i in numbers]
    for pool, held in units:
        assert len(pool.Z.unique(dim=0)) == 7 * 12 and pool.Z[:, 1].max() < 16
        assert all(x.Z[:, 0].equal(x.labels) and x.X.equal(-x.Z) for x in (pool, held))
    assert not units[0][0].Z.equal(units[1][0].Z)


def test_more_seeds_than_held_out_images_are_refused():
    with pytest.raises(ValueError, match="3 validation images, too few for 5 seeds"):
        pools.deal(FEATURES, [*range(5)], "validation")


def test_garments_stand_in_when_the_photographs_cannot_be_had(monkeypatch):
    def missing():
        raise DataUnavailable

    monkeypatch.setattr(pools, "products", lambda: ["kiwi"])
    assert pools.available("grocery") == "grocery"
    monkeypatch.setattr(pools, "products", missing)
    assert pools.available("grocery") == "garments"
