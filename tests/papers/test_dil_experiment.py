import copy
import itertools
from collections import deque
from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.dil import outfits as clothes
from reprobook.experiments.dil.network import Examples, Network, infer, predict
from reprobook.experiments.dil.replay import herding, remember
from reprobook.experiments.dil.sequence import Protocol
from reprobook.experiments.dil.task import Task, label_noise
from reprobook.experiments.dil.training import batches, learn_task, pseudo_labels, step_loss
from reprobook.experiments.dil.views import strong_view, weak_view
from reprobook.papers.dil import dcd_loss, etf_targets, target_loss


def stream(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=stream(seed), dtype=torch.float64)


def stripes(classes, each, seed=0):
    """Class c has a bright band at its own height, which shifts and flips do not disguise."""
    labels = torch.tensor(classes).repeat(each)
    images = 0.2 * torch.rand(len(labels), 14, 30, generator=stream(seed))
    return Examples(
        images + 0.8 * (torch.arange(14) * 4 // 14 == labels[:, None])[..., None], labels
    )


def small(seed=0):
    return Network(4, channels=4, hidden=16, width=24, seed=seed)


def new_task(old, labelled, noise=None):
    unlabelled = stripes([old, old + 1], 20, seed=1).images
    noise = torch.zeros(40).long() if noise is None else noise
    return Task(old, old + 2, stripes(labelled, 6), unlabelled, noise)


def second_task(noise=None):
    return new_task(2, [0, 1, 2, 3], noise)


@pytest.fixture(scope="module")
def first():
    network = small()
    learn_task(network, None, new_task(0, [0, 1]), None, None, steps=40, rate=0.03, seed=0)
    return network


def test_the_matrix_products_are_convolutions():
    network, images = Network(4, channels=3, seed=0).double(), randn(5, 14, 30)
    x = images[:, None]
    for (linear, norm, _), size in ((network.first, 4), (network.second, 2)):
        x = F.conv2d(
            x, linear.weight.view(-1, size, size, x.shape[1]).permute(0, 3, 1, 2), stride=2
        )
        x = F.batch_norm(x, None, None, norm.weight, norm.bias, training=True).relu()
    assert_close(network(images).h, network.dense(x.permute(0, 2, 3, 1).flatten(1)))


def test_every_weak_view_is_a_shift_or_its_mirror_image_and_all_of_them_occur():
    image = torch.rand(14, 14, generator=stream())
    options = [
        F.pad(side, (1, 1, 1, 1))[y : y + 14, x : x + 14]
        for side in (image, image.flip(1))
        for y, x in itertools.product(range(3), repeat=2)
    ]
    views = weak_view(image.expand(300, 14, 14), stream())
    same = (views[:, None] == torch.stack(options)).flatten(2).all(2)
    assert same.any(1).all() and same.any(0).all()


def test_a_strong_view_also_changes_contrast_and_blanks_a_patch():
    images = torch.full((200, 14, 14), 0.5)
    weak, strong = weak_view(images, stream()), strong_view(images, stream())
    blanked = ((weak > 0) & (strong == 0)).sum((1, 2))
    assert 4 <= blanked.min() < blanked.max() <= 36
    assert 0.25 <= strong.amax((1, 2)).min() < 0.3 and 0.7 < strong.max() <= 0.75
    assert (images == 0.5).all()


def test_herding_matches_a_plain_greedy_search():
    features, chosen = randn(30, 6), []
    for _ in range(12):
        errors = {
            i: (features[[*chosen, i]].mean(0) - features.mean(0)).norm()
            for i in set(range(30)) - set(chosen)
        }
        chosen.append(min(errors, key=errors.get))
    assert herding(features, 12).tolist() == chosen


def test_noise_moves_exactly_its_share_of_guesses_to_other_classes_of_the_task():
    task = second_task(label_noise(40, 0.3, 3, seed=0))._replace(seen=5)
    noisy = task.corrupt(torch.full((40,), 3), torch.arange(40))
    assert (noisy != 3).sum() == 12 and set(noisy.tolist()) == {2, 3, 4}
    assert (task.corrupt(torch.zeros(40).long(), torch.arange(40)) == 0).sum() == 28


def test_pseudo_labels_are_aligned_by_the_recent_mean():
    history = deque([torch.tensor([0.99, 0.01])] * 127, maxlen=128)
    labels, confident = pseudo_labels(torch.tensor([[0.6, 0.4], [0.99, 0.01]]).log(), history)
    assert labels[0] == 1 and confident.tolist() == [True, False] and len(history) == 128


@pytest.mark.parametrize("usp", [False, True])
def test_the_joint_pass_matches_the_terms_computed_one_by_one(usp):
    task = second_task(noise=label_noise(40, 0.3, 2, seed=0))
    network, teacher = small(1).eval(), small(2).eval()
    batch = next(batches(task, 1, seed=0))
    with torch.no_grad():  # spread the logits, so that only some images are confident
        network.head.bias -= network(batch.weak).logits.mean(0)
        for weight in network.head.parameters():
            weight *= 400
    labelled, weak, strong = map(network, (batch.images, batch.weak, batch.strong))
    targets, means = etf_targets(6, 24), weak.z[:4].detach()
    distil = partial(dcd_loss, anchors=etf_targets(4, 24), old=2, k=5)
    extras = (targets, means, distil) if usp else (None, None, None)
    loss, guesses = step_loss(network, teacher, task, batch, deque(), *extras)

    replayed = batch.labels < 2
    p, q = ((out.logits[replayed, :2] / 2).softmax(1) for out in (teacher(batch.images), labelled))
    expected = F.cross_entropy(labelled.logits, batch.labels)
    expected += 0.1 * 2**2 * 0.25 * 2 * (p * (p / q).log()).sum(1).mean()
    p = weak.logits[:, 2:].softmax(1)
    p = F.normalize(p / p.mean(0), p=1, dim=1)
    assert guesses.confident.tolist() == (p.amax(1) >= 0.95).tolist()
    assert 0 < guesses.confident.sum() < 64 and 0 < replayed.sum() < 32
    for i, confident in enumerate(guesses.confident):
        guess = 2 + p[i].argmax() if confident else F.cosine_similarity(weak.z[i], means).argmax()
        label = 2 + (guess + 1) % 2 if task.noise[batch.rows[i]] else guess
        assert guesses.used[i] == (label if confident or usp else -1)
        if confident or usp:
            expected += F.cross_entropy(strong.logits[i], label) / 64
        if confident and usp:
            expected += target_loss(weak.z[i, None], label[None], targets) / 64
    if usp:
        expected += target_loss(labelled.z, batch.labels, targets)
        before = torch.cat([teacher(batch.images).z, teacher(batch.strong).z])
        expected += distil(before, torch.cat([labelled.z, weak.z]))
    assert_close(loss, expected, rtol=1e-4, atol=1e-4)


def test_distillation_skips_the_warm_up_and_batches_with_no_old_class(first):
    def calls(task, targets=None):
        sizes = []

        def distil(teacher, student):
            sizes.append(len(student))
            return 0 * student.sum()

        learn_task(small(), first, task, targets, distil, steps=10, rate=0.03, seed=0)
        return sizes

    assert calls(second_task(), etf_targets(4, 24)) == [96] * 9
    assert calls(new_task(2, [2, 3])) == []


def test_replay_prevents_forgetting_and_every_layer_is_trained(first):
    held_out, before, accuracy = stripes([0, 1, 2, 3], 10, seed=5), copy.deepcopy(first), []
    for task in (new_task(2, [2, 3]), second_task()):
        network = copy.deepcopy(first)
        targets = etf_targets(4, 24) if accuracy else None  # class means need the old classes
        learn_task(network, first, task, targets, None, steps=60, rate=0.03, seed=0)
        head = predict(network, held_out.images, held_out, 4)["head"]
        accuracy.append((head == held_out.labels)[held_out.labels < 2].float().mean())
    assert accuracy[0] < 0.5 and accuracy[1] > 0.9
    assert not any(map(torch.allclose, network.parameters(), first.parameters()))
    assert_close(first.state_dict(), before.state_dict())


def test_training_depends_on_its_seed_alone():
    def trained(seed):
        learn_task(
            network := small(), None, second_task(), None, None, steps=3, rate=0.03, seed=seed
        )
        return network.head.weight

    state = torch.get_rng_state()
    assert torch.equal(trained(0), trained(0)) and not torch.equal(trained(0), trained(1))
    assert torch.equal(state, torch.get_rng_state())


def test_the_composite_rule_trusts_only_a_confident_head(first):
    memory, network = stripes([0, 1], 6), copy.deepcopy(first).train()
    for bias, rule in ((2.9, "mean"), (3.0, "head")):  # 0.95 is a gap of ln 19 = 2.94
        network.head.weight.data.zero_()
        network.head.bias.data = torch.tensor([bias, 0, 9, 9])
        found = predict(network, memory.images, memory, 2)
        assert torch.equal(found["composite"], found[rule])
    assert not found["head"].any() and torch.equal(found["mean"], memory.labels)
    assert network.training


def test_the_buffer_takes_the_most_confident_images_and_keeps_to_its_capacity(first):
    task = new_task(0, [0, 1])
    unlabelled = task.unlabelled
    margin = infer(first, unlabelled).logits[:, :2].diff()[:, 0]
    roomy = remember(first, task, 100, guessed=1)
    assert roomy.labels.tolist() == [0] * 7 + [1] * 7
    assert torch.equal(roomy.images[[6, 13]], unlabelled[margin.argsort()[[0, -1]]])
    assert remember(first, task, 9, guessed=6).labels.tolist() == [0] * 4 + [1] * 4
    flipped = Task(0, 2, task.labelled, unlabelled, torch.ones(40).long())
    assert torch.equal(remember(first, flipped, 100, 1).images[[13, 6]], roomy.images[[6, 13]])


def test_an_outfit_is_its_pair_in_either_order_and_labelled_images_are_kept_apart(monkeypatch):
    kinds = [(k + torch.arange(50.0)[:, None, None] / 100).expand(-1, 14, 14) for k in range(10)]
    monkeypatch.setattr(clothes, "_garments", lambda split: kinds)
    images, labels = clothes.outfits("train", range(55), 20, seed=3, device="cpu")
    pairs = images[:, 0, [0, -1]].long()
    classes = torch.cat([pairs.sort().values, labels[:, None]], 1).unique(dim=0)
    assert len(classes) == len(classes[:, :2].unique(dim=0)) == 55
    assert (pairs.diff() > 0).any() and (pairs.diff() < 0).any()
    given, others = Protocol(2, 3, 7, 5, 20, "test", "cpu").lesson(10, seed=3)
    assert given.labels.bincount()[10:].tolist() == [3] * 10 and len(others.labels) == 70
    assert not (given.images[:, None] == others.images).flatten(2).all(2).any()
