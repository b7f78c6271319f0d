"""ORBIT's experiment: the simulator, the world model and the comparison of policies."""

import itertools
import math

import pytest
import torch

from reprobook.experiments.orbit import budgets
from reprobook.experiments.orbit.clinic import (
    YEAR,
    burden,
    clinician,
    follow,
    illogical,
    keep_notes,
)
from reprobook.experiments.orbit.disease import advance, draw_cohort, grade, true_gain
from reprobook.experiments.orbit.reader import Reader, macro_f1, total_grade
from reprobook.experiments.orbit.training import Trial, train_world
from reprobook.experiments.orbit.world import Forecaster, WorldModel
from reprobook.papers.orbit import RULES
from reprobook.papers.orbit.rules import rule_masks


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fixed(cohort, months):
    return follow(cohort, lambda _, t: torch.tensor(t in months))


def test_the_dynamics_follow_their_equation():
    cohort = draw_cohort(50, 1000)
    fluid, drug, inject = torch.rand(50, 2), torch.rand(50), torch.rand(50) < 0.5
    after, left = advance(cohort, 5, fluid, drug, inject)
    for n in range(50):
        dose = drug[n].item() + inject[n].item()
        leak = cohort.leak[n] * cohort.active[n, 5] * (1 - cohort.response[n] * -math.expm1(-dose))
        assert torch.allclose(after[n], (0.7 * fluid[n] + leak + cohort.shock[n, 5]).relu(), 1e-4)
        assert left[n].item() == pytest.approx(dose / 2)
    assert grade(torch.tensor([0.39, 0.41, 1.19, 1.21])).tolist() == [0, 1, 1, 2]


def test_without_a_response_treatment_changes_nothing():
    cohort = draw_cohort(6, 1000)._replace(response=torch.zeros(6))
    never, always = fixed(cohort, []), fixed(cohort, range(18))
    assert torch.equal(never.scans, always.scans) and torch.equal(never.fluid, always.fluid)
    assert not true_gain(cohort, 5, never.fluid[:, 5], never.drug[:, 5]).any()


def test_the_true_gain_is_the_mean_of_real_gains_and_knows_no_future_luck():
    cohort = draw_cohort(1000, 1000)
    waited, dosed = fixed(cohort, []), fixed(cohort, [6])
    state = waited.fluid[:, 6], waited.drug[:, 6]
    real = (grade(waited.fluid) - grade(dosed.fluid))[:, 7:10].sum((1, 2)).float()
    expected = true_gain(cohort, 6, *state)
    assert expected.mean().item() == pytest.approx(real.mean().item(), abs=0.08)
    cohort.active[:, 6:], cohort.shock[:, 6:] = False, 9
    assert torch.equal(true_gain(cohort, 6, *state), expected)


def test_notes_are_sparse_and_true_when_free_of_errors_and_care_is_confounded():
    cohort = draw_cohort(100, 1000)
    course = follow(cohort, clinician(cohort, 0.15))
    grades, given = grade(course.fluid), course.injected[:, YEAR]
    after = grades.sum(2).float()[:, 1:][:, YEAR]
    assert after[given].mean() > after[~given].mean() + 0.3
    notes, state = keep_notes(course, 1000, errors=0), 3 * grades[..., 0] + grades[..., 1]
    assert (notes.outcome >= 0).float().mean().item() == pytest.approx(0.25, abs=0.04)
    steps = torch.arange(100)[:, None], torch.arange(1, 18), state[:, :-1], state[:, 1:]
    obeyed = [bool(mask[steps].all()) for mask in rule_masks(notes, RULES)]
    assert obeyed == [True, True, False, False]  # the rules of logic are not the simulator
    jumping = torch.tensor([1, 1, 0, 2] + [1] * 14)[None, :, None].expand(100, -1, 2)
    assert illogical(jumping, notes) == pytest.approx(100 / 17)


def test_the_best_calendar_is_the_best_of_a_plain_loop():
    cohort = draw_cohort(30, 1000)
    plain = [burden(fixed(cohort, [month]).fluid) for month in range(3, 15)]
    best = budgets.best_calendar(cohort, 1)
    assert budgets.calendar_burden(cohort, best).item() == pytest.approx(min(plain).item())


def test_the_dial_is_turned_until_the_budget_is_spent():
    cohort = draw_cohort(10, 1000)
    found = budgets.at_budget(cohort, lambda _, t: torch.full((10,), -t), 4, (-20, 0))
    assert found == pytest.approx(burden(fixed(cohort, range(3, 7)).fluid).item())


def test_a_policy_sees_each_course_from_its_start_and_nothing_later():
    reader, seen = Reader(2).eval(), []

    def score(scans, features, injected):
        seen.append(features)
        assert injected.shape == features.shape[:2] and not injected[:, -1].any()
        return torch.zeros(len(scans))

    urge = budgets.seeing(reader, score)
    for dial in (-1, 1):
        course = budgets.treat(draw_cohort(3, 1000), urge, dial)
        torch.testing.assert_close(seen[-1], reader.features(course.scans[:, :15]))


def test_a_belief_knows_only_earlier_injections_and_no_later_scan():
    features, injected = torch.randn(3, 6, 48), torch.rand(3, 6) < 0.5
    full, forgetful = Forecaster(), Forecaster(memory=False)
    h, other = full.beliefs(features, injected), injected ^ (torch.arange(6) == 2)
    torch.testing.assert_close(h[:, :3], full.beliefs(features[:, :3], other[:, :3]))
    assert not torch.allclose(h[:, 3], full.beliefs(features, other)[:, 3])
    alone = forgetful.beliefs(features[:, 4:5], injected[:, :1])
    torch.testing.assert_close(forgetful.beliefs(features, injected)[:, 4:5], alone)


def test_imagining_many_futures_equals_a_plain_loop():
    world, scans, h = WorldModel(Forecaster(), 4), torch.rand(17, 32, 32), torch.randn(17, 32)
    plans = torch.tensor([[0, 1, 0], [1, 0, 0]])
    futures = world(scans, h, plans)
    for n, p, k in itertools.product((0, 16), (0, 1), range(3)):
        state = world.forecaster.roll(h[[n]], plans[None, p, : k + 1])[:, -1]
        torch.testing.assert_close(futures[n, p, k], world.painter(scans[[n]], state)[0])


def test_the_world_model_learns_an_effect_in_the_right_month():
    injected = torch.rand(40, 6) < 0.5
    scans = (0.6 - 0.3 * injected.roll(1, 1))[..., None, None].expand(-1, -1, 32, 32)
    reader, world = Reader(2).eval().requires_grad_(False), WorldModel(Forecaster(8), 4)
    trial = Trial(scans, injected, reader.features(scans))
    assert list(train_world(world, reader, trial, 120, 0.03, 100))[-1] == 120
    h = world.forecaster.beliefs(trial.features, injected)[:, 1]
    drawn = world(scans[:, 1], h, torch.tensor([[0, 1, 0]])).mean((0, 1, 3, 4))
    assert drawn.tolist() == pytest.approx([0.6, 0.3, 0.6], abs=0.1)


def test_the_scores_have_their_values():
    assert macro_f1(torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 1, 1])) == pytest.approx(
        220 / 3
    )
    odds = torch.tensor([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]).log()
    assert total_grade(odds).item() == pytest.approx(2.45)
