"""The chapter's game, teachers and training."""

import pytest
import torch
from torch.testing import assert_close

from reprobook.experiments.bao.game import Game
from reprobook.experiments.bao.policy import Policy
from reprobook.experiments.bao.scoring import Exam
from reprobook.experiments.bao.teachers import teacher, timetable
from reprobook.experiments.bao.training import imitate, reinforce

GAME = Game(0, hotels=12, turns=6, records=0.8, hints=0.9)


def seeded():
    return torch.Generator().manual_seed(0)


def uniform(event, left):
    return torch.ones(len(event), GAME.N + GAME.P)


def test_episodes_end_at_the_first_right_answer_and_replies_are_as_reliable_as_stated():
    play, hints, records = GAME.play(uniform, 3000, seeded()), [], []
    wishes = torch.randint(GAME.N, (3000,), generator=seeded()).tolist()
    for b, (wanted, actions) in enumerate(zip(wishes, play.actions.tolist(), strict=True)):
        n = actions.index(wanted) + 1 if wanted in actions else GAME.T
        padding = [0] * (GAME.T - n)
        assert play.episodes.tokens[b].tolist() == [1] * n + padding
        assert play.episodes.reward[b].tolist() == [a == wanted for a in actions[:n]] + padding
        assert play.episodes.answer[b].tolist() == [a < GAME.N for a in actions[:n]] + padding
        for action, event in zip(actions[: n - 1], play.events[b, 1:].tolist(), strict=False):
            assert event // 2 == action
            if action < GAME.N:
                hints.append(event % 2 == (wanted > action))
            else:
                records.append(event % 2 == bool(GAME.yes[action, wanted] > 0.5))
    assert sum(hints) / len(hints) == pytest.approx(0.9, abs=0.02)
    assert sum(records) / len(records) == pytest.approx(0.8, abs=0.02)
    ends = [GAME.transcript(play, b)[-1].endswith("that's it") for b in range(30)]
    assert ends == play.episodes.solved[:30].tolist()


def test_a_teacher_follows_bayes_rule():
    act = teacher(GAME, enhanced=False)
    act(torch.tensor([GAME.start]), 6)
    chances = act(torch.tensor([2 * 8 + 1]), 5)[0]  # hotel 8? Dearer.
    belief = torch.tensor([0.1] * 8 + [0] + [0.9] * 3) / 3.5
    assert_close(chances[:12], belief.max() * belief.square() / belief.square().sum())
    assert chances[12 + 1] == pytest.approx(1 - 0.9 / 3.5)


def test_only_the_enhanced_teacher_minds_the_clock():
    start = torch.tensor([GAME.start])
    answering = [teacher(GAME, e)(start, 2)[0, : GAME.N].sum().item() for e in (False, True)]
    assert answering == pytest.approx([1 / 12, 1])


def test_a_timetable_probes_and_then_answers():
    play = GAME.play(timetable(GAME, uniform, 4), 50, seeded())
    assert ((play.actions < GAME.N) == (torch.arange(GAME.T) >= 4)).all()


def test_blind_guessing_gets_the_known_scores():
    game = Game(0, hotels=6, turns=6, records=0.8, hints=0.5)
    exam = Exam(game, 4000, 0)
    row = exam.row("", 0, timetable(game, teacher(game, False), 0))
    found = [row[key] for key in ("success", "U", "first", "area")]
    assert found == pytest.approx([100, 3.5, 100 / 6, 350 / 6], rel=0.08)
    first, *_ = exam.patience("", timetable(game, teacher(game, False), 0))
    assert first["success"] == pytest.approx(row["first"])


def test_training_scores_the_probabilities_that_were_sampled_from():
    policy = Policy(GAME, 8)
    play = GAME.play(policy.actor(), 16, seeded())
    assert_close(policy(play.events)[0].exp(), play.chances)
    assert_close(play.chances.sum(2), torch.ones(16, GAME.T))


def test_imitation_nears_the_teacher():
    torch.manual_seed(0)
    policy, exam = Policy(GAME, 32), Exam(GAME, 2000, 0)
    *_, steps = imitate(policy, GAME, True, 150, 0.02, 0)
    student, shown = (exam.row("", 0, a)["area"] for a in (policy.actor(), teacher(GAME, True)))
    assert steps == 150 and student == pytest.approx(shown, abs=6)


@pytest.mark.parametrize("sign", [1, -1])
def test_rl_follows_the_sign_of_the_credit(sign):
    torch.manual_seed(0)
    policy = Policy(GAME, 8)
    list(reinforce(policy, GAME, lambda e: sign * (e.answer.float() - 0.5), 20, 0.05, 0))
    U = Exam(GAME, 200, 0).row("", 0, policy.actor())["U"]
    assert U > 4 if sign > 0 else U < 0.5
