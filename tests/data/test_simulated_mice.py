import numpy as np
import pytest
import torch

from reprobook.data.allen_cortex import REGIONS, allen_cortex
from reprobook.data.simulated_mice import BEHAVIOURS, simulate
from reprobook.experiments.wicat.readout import window
from reprobook.papers.wicat import fit_ridge, hide_region, r_squared, register, standardise


@pytest.fixture(scope="module")
def atlas():
    return allen_cortex()


def test_the_atlas_is_symmetric_and_upright(atlas):
    assert len(atlas.areas) == 31
    assert atlas.labels.unique().tolist() == list(range(-1, 62))
    left, right = atlas.labels[:, :64], atlas.labels[:, 64:].flip(1)
    assert torch.equal(right, torch.where(left < 0, -1, left + 31))
    motor, visual = (atlas.region(name, 32).nonzero()[:, 0] for name in ("motor", "visual"))
    assert motor.max() < visual.min()
    points = dict(zip(atlas.landmark_names, atlas.landmarks.tolist(), strict=True))
    assert points["bregma"] == pytest.approx([1 / 128, -15 / 128])
    assert points["lPB"][0] == -points["rPB"][0] < 0


def test_every_region_can_be_hidden_and_every_driven_area_exists(atlas):
    for name in REGIONS:
        region = atlas.region(name, 32)
        assert region.any() and hide_region(region, 8, 1)[1][region].all()
    assert all(set(areas) <= set(atlas.areas) for areas in BEHAVIOURS.values())


def test_a_seed_fixes_an_animal_and_another_cohort_is_new(atlas):
    first, again, *others = (
        simulate(atlas, *numbers, trials=2)
        for numbers in ((1000, 0), (1000, 0), (1000, 1), (1001, 0))
    )
    assert all(map(torch.equal, first, again))
    assert not any(any(map(torch.equal, first, other)) for other in others)
    assert torch.equal(simulate(atlas, 1000, 0, trials=1).landmarks, first.landmarks)
    assert 0.5 < (first.landmarks - first.true_landmarks).std() < 1.6


def test_behaviour_is_not_tied_to_time_and_animals_differ_beyond_their_pose(atlas):
    mice = [simulate(atlas, 1000, animal) for animal in range(2)]
    y = mice[0].behaviour
    assert r_squared(y[:50].mean(0).expand(50, -1, -1), y[50:]) < 0.02
    exact = (register(m.movie, m.true_landmarks, atlas.landmarks, size=6) for m in mice)
    first, second = (window(standardise(x).flatten(2)) for x in exact)
    own, other = fit_ridge(first[:50], y[:50]), fit_ridge(second[:50], mice[1].behaviour[:50])
    own, other = (r_squared(ridge(first[50:]), y[50:]) for ridge in (own, other))
    assert own > max(0.2, other + 0.1)


def test_the_true_landmarks_put_the_brain_on_the_atlas(atlas):
    mouse, inside = simulate(atlas, 1000, 0, trials=1), atlas.labels[2::4, 2::4] >= 0
    image = register(mouse.movie.mean((0, 1)), mouse.true_landmarks, atlas.landmarks)
    assert np.corrcoef(image.flatten(), inside.flatten())[0, 1] > 0.7


@pytest.mark.parametrize("bad", [{"trials": 0}, {"frames": 2.5}])
def test_bad_arguments_are_named(atlas, bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must"):
        simulate(atlas, 1000, 0, **bad)
