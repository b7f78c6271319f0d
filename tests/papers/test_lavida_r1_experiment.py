"""The tasks, model and training of the chapter on LaViDa-R1."""

import pytest
import torch
from torch.testing import assert_close

from reprobook.experiments.lavida_r1 import parts, rivals, tasks
from reprobook.experiments.lavida_r1.language import ADD, BOX, PLACES, spell
from reprobook.experiments.lavida_r1.model import DigitDenoiser
from reprobook.experiments.lavida_r1.recipes import Recipe, post_train, roll_out
from reprobook.experiments.lavida_r1.scoring import grade, respond
from reprobook.experiments.lavida_r1.training import pretrain
from reprobook.papers.lavida_r1 import MASK


def loss(f, S, A):
    return -(A * (f(S) + f(~S)) / 2).mean()


@pytest.fixture
def digits(monkeypatch):  # noisy made-up digits, so nothing is downloaded
    torch.manual_seed(1000)
    pixels = (torch.rand(10, 1, 64) > 0.6) * (0.5 + 0.5 * torch.rand(10, 20, 64))
    monkeypatch.setattr(tasks, "small_digits", lambda split: (2 * pixels - 1, None))
    return tasks.Digits("train", 1000)


@pytest.fixture
def model(digits):
    return DigitDenoiser(16)


@pytest.mark.parametrize("new", [True, False])
def test_sums_are_right_and_large_only_if_new(digits, new):
    a, b, two, c, three, d, total = digits.draw(200, new=new).solutions[::2].T
    assert torch.equal(torch.stack([a + b, two + c, three + d]), torch.stack([two, three, total]))
    assert ((total > 15) == new).all()


def test_a_box_holds_the_ink_of_the_panel_that_it_names(digits):
    problems = digits.draw(40)
    for scene, y in zip(problems.scenes[1::2], problems.solutions[1::2], strict=True):
        rows, columns = (scene[PLACES.index(spell(y).split()[2])] > 0.25).nonzero().T
        assert y[3:].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert [spell(y).count("_") for y in problems.answers[:2]] == [6, 7]


def test_rewards_read_the_answer_alone(digits):
    problems = digits.draw(2)
    y = problems.solutions[:, None].repeat(1, 4, 1)
    y[:, 1, :2], y[:, 2, -1], y[:, 3, 2] = 30, 37, 0
    assert tasks.reward(problems, y).tolist() == [[1, 1, 0, 1], [1, 1, 0, 0]]
    boxes = torch.tensor([[0, 0, 2, 2], [1, 1, 3, 3], [2, 0, 4, 2], [2, 2, 0, 0]])
    assert tasks.overlap(boxes, boxes[0]).tolist() == pytest.approx([1, 1 / 7, 0, 0])
    assert grade(problems, y[:, 3]) == {"sums": 100, "boxes": 0, "reward": 50}


def test_the_model_reads_later_tokens_the_scene_and_the_instruction(model, digits):
    problems, y = digits.draw(2), torch.full((2, 7), MASK)
    first = model(model.encode(problems), y)[:, 0]
    for other in (
        model(model.encode(problems), y.index_fill(1, torch.tensor(6), 9)),
        model(model.encode(problems._replace(scenes=problems.scenes.flip(0))), y),
        model(model.encode(problems._replace(task=problems.task.flip(0))), y),
    ):
        assert (other[:, 0] - first).abs().max() > 1e-4


def test_only_sums_are_forced_and_only_boxes_branch(model, digits):
    problems = digits.draw(12)
    recipe = Recipe(loss, size=4, beta=1, restart=7)
    y, rewards, forced = roll_out(model, model.encode(problems), problems, recipe)
    assert forced.any() and (problems.task[forced] == ADD).all() and rewards[forced, 0].all()
    assert torch.equal((y[:, 2] == y[:, 3]).all(1), problems.task == BOX)


def test_an_update_joins_weighted_rollouts_and_examples(model, digits):
    seen = []
    recipe = Recipe(lambda f, S, A: seen.append(A) or loss(f, S, A), 2, 4, 6, beta=1)
    assert list(post_train(model, digits, digits.draw(4), recipe, 1, 0.01)) == [(1, 1)]
    assert_close(seen[0][:4], torch.tensor([3.0, -1, -1, -1]) / 3**0.5)
    assert seen[0][-6:].tolist() == [1] * 6


def test_pretraining_learns_and_freezes_the_eye(model, digits):
    problems = digits.draw(60, new=False)
    pretrain(model, digits, 60)
    assert (respond(model, problems).tokens == problems.solutions).float().mean() > 0.35
    assert not any(weight.requires_grad for weight in model.eye.parameters())


def test_copying_is_perfect_on_what_was_shown(model, digits):
    shown = digits.draw(20)
    assert rivals.nearest(model, shown, shown)["reward"] == 100


def test_rivals_and_the_model_never_read_the_solutions(model, digits, monkeypatch):
    shown, asked = digits.draw(40), digits.draw(20)
    blind = asked._replace(solutions=torch.zeros_like(asked.solutions))
    monkeypatch.setattr(rivals, "grade", lambda _, y: y[:, 2:])
    for rival in (rivals.nearest, rivals.hand_built):
        assert torch.equal(rival(model, shown, asked), rival(model, shown, blind))
    assert torch.equal(respond(model, asked).tokens, respond(model, blind).tokens)


def test_pairs_of_views_share_a_mean_and_halve_the_variance(model, digits):
    model.eye.requires_grad_(False)
    found = {row["arm"]: row for row in parts.estimators(model, digits.draw(2), 1)}
    assert found["complementary"]["bias"] == pytest.approx(found["independent"]["bias"])
    assert found["one, random"]["noise"] == pytest.approx(2 * found["independent"]["noise"])
    assert found["independent, 1/t"]["cosine"] == pytest.approx(1, abs=1e-3)
