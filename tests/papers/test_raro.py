import inspect
import operator
from collections import Counter
from copy import deepcopy

import pytest
import torch

from reprobook.blocks.policy_gradient import group_advantages
from reprobook.blocks.sampling import log_probabilities
from reprobook.experiments.raro import countdown, pretraining, roles, scoring, tokens, training
from reprobook.experiments.raro.countdown import all_answers, demonstrate, puzzles, verify, working
from reprobook.experiments.raro.roles import final_answers, final_verdicts, judge, solve
from reprobook.experiments.raro.tokens import decode, encode
from reprobook.papers.raro import TIE, Replay, payoffs, shuffle_slots, tournament

SIGNS = {"+": operator.add, "−": operator.sub, "×": operator.mul}


def seeded(seed=1000):
    return torch.Generator().manual_seed(seed)


@pytest.fixture(scope="module")
def questions():
    return puzzles("train")[:24]


@pytest.fixture(scope="module")
def base(questions):
    return pretraining.pretrain(questions, steps=2, width=16, seed=1000)


@pytest.fixture
def model(base):
    return deepcopy(base)


def spy(monkeypatch, module, name):
    """Record the arguments and result of each call."""
    calls, real = [], getattr(module, name)

    def recorded(*arguments, **options):
        calls.append((arguments, result := real(*arguments, **options)))
        return result

    monkeypatch.setattr(module, name, recorded)
    return calls


# The task


def test_arithmetic_matches_a_plain_loop(questions):
    answers, correct = all_answers(questions)
    for question, rows, found in zip(questions, answers, correct, strict=True):
        *numbers, target = decode(question).split()
        worked = working(question.expand(54, 4), rows)
        for answer, work, ok in zip(rows, worked, found, strict=True):
            a, f, b, g, c = decode(answer).split()
            last = SIGNS[g](middle := SIGNS[f](int(a), int(b)), int(c))
            sign = "<" if last < int(target) else "=" if last == int(target) else ">"
            assert sorted([a, b, c]) == numbers
            assert decode(work) == f"{middle} {min(max(last, -9), 82)} {sign}"
            assert ok == (sign == "=")


def test_the_verifier_wants_the_right_numbers():
    answers = encode("2 + 4 * 3", "2 + 4 + 3", "9 + 8 + 1", "3 + 3 × 3")
    assert verify(encode("2 3 4 18").expand(4, 4), answers).tolist() == [1, 0, 0, 0]


def test_training_and_validation_puzzles_are_distinct_and_solved():
    both = torch.cat([puzzles("train"), puzzles("validation")])
    assert len(both) == len(both.unique(dim=0)) == 1207 + 200
    assert verify(both, demonstrate(both, seeded())).all()
    rows = [i for part in countdown._PARTS.values() for i in range(1807)[part]]
    assert sorted(rows) == list(range(1807))


def test_code_in_a_text_is_refused_and_not_run(tmp_path):
    with pytest.raises(ValueError, match="not a word of Countdown"):
        encode(f"open({str(tmp_path / 'ran')!r},'w')")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: payoffs(torch.tensor([3]), torch.tensor([0])), "verdicts"),
        (lambda: payoffs(torch.tensor([0]), torch.tensor([0]), tau_critic=2), "tau_critic"),
        (lambda: shuffle_slots(torch.ones(2), torch.ones(3)), "one shape"),
        (lambda: Replay().mix(torch.ones(2), 3), "count"),
        (lambda: tournament(torch.ones(2, 0), None), "not empty"),
        (lambda: tournament(torch.ones(2, 2), lambda *_: torch.ones(2)), "critic's verdicts"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


# The two roles


def test_the_policys_masks_match_a_plain_loop(model):
    rollouts = solve(model, encode("2 2 5 9", "1 3 8 5", "4 4 4 12"), group=6, generator=seeded())
    answers, values = final_answers(rollouts), set(map(str, range(-9, 83)))
    assert rollouts.finished.all() and rollouts.mask.sum(1).max() == 36
    for i, response in enumerate(rollouts.responses()):
        words, numbers = decode(response).split(), decode(rollouts.prompts[i, 1:4]).split()
        assert decode(answers[i]).split() == words[-9:-4]
        for t in range(len(words)):
            unused = set(Counter(numbers) - Counter(words[t - t % 9 : t]))
            decision = {"submit"} if t == 35 else {"retry", "submit"}
            legal = [unused, SIGNS, unused, SIGNS, unused, values, values, "<=>", decision][t % 9]
            assert set(decode(rollouts.allowed[i, t].nonzero()[:, 0]).split()) == set(legal)


def test_the_critic_may_tie_only_if_allowed(model, questions):
    a = demonstrate(questions, seeded())
    for ties, expected in ((True, {0, 1, TIE}), (False, {0, 1})):
        rollouts = judge(model, questions, a, a, group=4, ties=ties, generator=seeded())
        assert set(final_verdicts(rollouts).tolist()) == expected


def test_pretraining_text_has_true_working_and_aimless_choices(questions):
    corpus = pretraining.Corpus(questions, seeded())
    inputs, targets = corpus.critic(6000)
    assert torch.equal(inputs[:, 15:], targets[:, :6])
    assert torch.equal(targets[:, 3:6], working(inputs[:, 1:5], inputs[:, 10:15]))
    hit = (targets[:, 2] == tokens.EQUAL) & (targets[:, 5] != tokens.EQUAL)
    shares = torch.bincount(targets[hit, 6] - tokens.VERDICT) / hit.sum()
    assert shares.tolist() == pytest.approx([1 / 3] * 3, abs=0.05)
    inputs, targets = corpus.policy(6000)
    assert torch.equal(targets[:, 14:17], working(inputs[:, 1:5], inputs[:, 14:19]))
    attempts = targets.view(-1, 9)
    for hit in (attempts[:, 7] == tokens.EQUAL, attempts[:, 7] != tokens.EQUAL):
        assert (attempts[hit, 8] == tokens.SUBMIT).float().mean() == pytest.approx(0.5, abs=0.05)
    assert (attempts[:, 7] == tokens.EQUAL).float().mean() == pytest.approx(1 / 6, abs=0.06)


def test_guessing_programs_match_a_plain_search():
    known, asked = puzzles("train")[:60], puzzles("validation")[:40]
    left, forms = all_answers(known)[1].tolist(), []
    for _ in range(4):
        forms.append(max(range(54), key=lambda form: sum(row[form] for row in left)))
        left = [row for row in left if not row[forms[-1]]]
    solved = [any(row[form] for form in forms) for row in all_answers(asked)[1].tolist()]
    assert scoring.guessing(known, asked)["fixed"] == pytest.approx(100 * sum(solved) / 40)
    assert scoring.guessing(asked[:1].repeat(30, 1), asked[:1])["looked up"] == 100


def test_no_way_to_choose_beats_the_verifier(model, questions):
    found = scoring.rerank(model, questions, 4)
    assert 0 < found["one sample"] < found["pass@n"] == max(found.values())


# The rules


def test_payoffs_follow_the_table_and_ignore_the_slot():
    policy, critic = payoffs(torch.tensor([0, 1, TIE]), torch.zeros(3, dtype=torch.long))
    assert policy.tolist() == pytest.approx([0, 1, 0.6])
    assert critic.tolist() == pytest.approx([1, 0, 0.55])
    assert (policy + critic).tolist() == pytest.approx([1, 1, 1.15])
    swapped = payoffs(torch.tensor([1, 0, TIE]), torch.ones(3, dtype=torch.long))
    assert torch.equal(swapped[0], policy) and torch.equal(swapped[1], critic)


def test_advantages_sum_to_zero_and_vanish_under_ties():
    verdicts = torch.randint(3, (40,), generator=seeded())
    verdicts[:8] = TIE
    for rewards in payoffs(verdicts, torch.arange(40) % 2):
        advantages = group_advantages(rewards.view(5, 8), standardise=False)
        assert advantages.sum(1).abs().max() < 1e-6
        assert not advantages[0].any() and advantages[1:].any()


def test_slots_are_dealt_by_a_fair_coin():
    expert = torch.arange(4000).view(-1, 2)
    first, second, slot = shuffle_slots(expert, -1 - expert, seeded())
    assert torch.equal(torch.stack([first, second])[slot, torch.arange(2000)], expert)
    assert (first + second == -1).all()
    assert slot.float().mean() == pytest.approx(0.5, abs=0.04)


def test_replay_mixes_in_every_earlier_step_and_never_the_present():
    memory, generator = Replay(0.25), seeded()
    assert (memory.mix(torch.zeros(400), 200, generator) == 0).all()
    for step in range(1, 4):
        mixed = memory.mix(torch.full((400,), float(step)), 200, generator)
        assert (mixed == step).sum() == 150 and set(mixed.tolist()) == set(range(step + 1))
    with pytest.raises(ValueError, match="keep the shape"):
        memory.mix(torch.zeros(300), 200)


@pytest.mark.parametrize("n", [1, 2, 5, 8])
def test_a_perfect_judge_reaches_pass_at_n_in_n_minus_one_matches(n):
    good = torch.rand(200, n, generator=seeded()) < 0.2
    candidates = torch.stack([good.long(), torch.arange(200)[:, None].expand(-1, n)], 2)
    matches = []

    def critic(rows, first, second):
        assert torch.equal(rows, first[:, 1]) and torch.equal(rows, second[:, 1])
        matches.append(len(rows))
        return torch.where(first[:, 0] == second[:, 0], TIE, second[:, 0])

    assert torch.equal(tournament(candidates, critic, seeded())[:, 0].bool(), good.any(1))
    assert sum(matches) == 200 * (n - 1)


def test_tied_matches_favour_no_candidate():
    winners = tournament(torch.arange(4).expand(4000, 4), lambda r, *_: r * 0 + TIE, seeded())
    assert (torch.bincount(winners) / 4000).tolist() == pytest.approx([0.25] * 4, abs=0.03)


# Training


def test_no_verifier_touches_raro(monkeypatch, model, base, questions):
    experts = demonstrate(questions, seeded())

    def forbidden(*arguments, **options):
        raise AssertionError("the verifier was called")

    arithmetic = [f for _, f in inspect.getmembers(countdown, inspect.isfunction)]
    arithmetic = [f for f in arithmetic if f.__module__ == countdown.__name__]
    for module in (countdown, pretraining, roles, training):
        for name, value in list(vars(module).items()):
            if any(value is f for f in arithmetic):
                monkeypatch.setattr(module, name, forbidden)
    options = {"steps": 2, "rate": 1e-3, "seed": 1000}
    assert list(training.train_raro(model, questions, experts, payoffs, **options)) == [1, 2]
    assert not torch.equal(model.head.weight, base.head.weight)
    list(training.train_searches(model, questions, experts, **options))
    list(training.train_rlvr(model, questions, training.matcher(questions, experts), **options))
    for verifier in (countdown.verify, verify):  # even a name bound earlier is caught
        with pytest.raises(AssertionError, match="verifier was called"):
            list(training.train_rlvr(model, questions, verifier, **options))


def test_both_roles_are_paid_by_sampled_verdicts_on_shuffled_slots(monkeypatch, model, questions):
    experts = demonstrate(questions, seeded())
    expert_of = dict(zip(map(decode, questions), map(decode, experts), strict=True))
    judged, losses = (spy(monkeypatch, training, name) for name in ("judge", "grpo_loss"))
    list(training.train_raro(model, questions, experts, payoffs, steps=2, rate=1e-3, seed=1000))
    (policy, _), (critic, _) = losses[2:]
    assert policy[0] is critic[0] is model and critic[2] is judged[3][1]
    assert (policy[4], critic[4]) == pytest.approx((1 / 9, 8 / 9))
    for role, (arguments, (_, rollouts)) in enumerate(
        zip((policy, critic), judged[2:], strict=True)
    ):
        slots, rewards = [], arguments[3].flatten()
        for row, verdict, reward in zip(rollouts.prompts, final_verdicts(rollouts), rewards):  # noqa: B905
            q, *shown = map(decode, row[1:].split([4, 5, 5]))
            if shown[0] != shown[1]:
                slots.append(shown.index(expert_of[q]))
                expected = (0.6, 0.55)[role] if verdict == TIE else (verdict == slots[-1]) == role
                assert reward.item() == pytest.approx(float(expected))
        assert 0.2 < sum(slots) / len(slots) < 0.8
    # The second half of the critic's batch comes from the first step.
    start = losses[0][0][2]
    early = {
        *zip(map(decode, start.prompts[:, 1:]), map(decode, final_answers(start)), strict=True)
    }
    for q, *shown in zip(*(map(decode, x[16:]) for x in judged[3][0][1:]), strict=True):
        assert any((q, answer) in early for answer in shown)


def test_the_loss_matches_its_equation(model, base, questions):
    model.head.weight.data *= 2
    rollouts = solve(model, questions[:3], group=2, generator=seeded())
    rewards = torch.tensor([[1.0, 0], [0.6, 0.6], [0, 0.6]])
    log_p, log_q = log_probabilities(model, rollouts), log_probabilities(base, rollouts)
    kl = ((log_q - log_p).exp() - 1 - (log_q - log_p)).sum(1)
    for weight in (0, 0.25):
        terms = [
            -weight * advantage * log_p[i].sum() + 1e-3 * kl[i]
            for i, advantage in {0: 0.5, 1: -0.5, 4: -0.3, 5: 0.3}.items()
        ]
        found = training.grpo_loss(model, base, rollouts, rewards, weight)
        assert found.item() == pytest.approx(sum(terms).item() / 6, rel=1e-3)
    idle = training.grpo_loss(model, base, rollouts, torch.ones(3, 2), 1)
    assert idle == 0 and idle.requires_grad


def test_rlvr_follows_its_reward_at_two_rates(model, base, questions):
    def adds(_, answers):
        return answers[:, 1] == tokens.PLUS

    list(training.train_rlvr(model, questions, adds, steps=1, rate=0.01, seed=1000))
    for layer, rate in (("embedding", 0.001), ("head", 0.005)):  # Adam's first step, on the ramp
        moved = getattr(model, layer).weight - getattr(base, layer).weight
        assert moved.abs().max().item() == pytest.approx(rate, rel=0.01)
    list(training.train_rlvr(model, questions, adds, steps=15, rate=0.02, seed=1000))
    before, after = (
        adds(None, final_answers(solve(m, questions, group=4, generator=seeded()))).float().mean()
        for m in (base, model)
    )
    assert before < 0.6 < 0.8 < after


@pytest.mark.parametrize(
    ("train", "attempts"), [(training.train_sft, 1), (training.train_searches, 4)]
)
def test_imitation_learns_the_answer(model, train, attempts):
    question, answer = encode("2 3 4 18"), encode("4 + 2 × 3")
    list(train(model, question, answer, steps=80, rate=0.01, seed=1000))
    found = final_answers(solve(model, question, group=32, attempts=attempts, generator=seeded()))
    assert (found == answer).all(1).sum() > 16


def test_an_exact_match_pays_only_for_that_questions_demonstration(questions):
    experts = demonstrate(questions, seeded())
    same = training.matcher(questions, experts)
    assert same(questions.flip(0), experts.flip(0)).all()
    assert not same(questions[:1], experts[1:2]).any()


def test_the_likelihood_gradient_is_expert_minus_policy():
    expert, reference = torch.randn(2, 6, generator=seeded(), dtype=torch.float64).softmax(1)
    features, beta = torch.randn(6, 3, generator=seeded(), dtype=torch.float64), 0.3
    phi = torch.tensor([0.2, -0.4, 0.1], dtype=torch.float64, requires_grad=True)
    log_policy = (reference.log() + features @ phi / beta).log_softmax(0)
    (expert @ log_policy).backward()
    assert torch.allclose(phi.grad, (expert - log_policy.exp()) @ features / beta)
