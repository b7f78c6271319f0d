import itertools
import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from reprobook.experiments.aligng.baselines import MeanPooling, frequency_baseline
from reprobook.experiments.aligng.generated import generate_scenes
from reprobook.papers.aligng import (
    PENet,
    PrototypeFeedback,
    alignment_loss,
    cosine_logits,
    diversity_loss,
    pack,
    predict,
    recall,
    similarity_loss,
    train,
)
from reprobook.papers.aligng.geometry import pair_features
from reprobook.papers.aligng.losses import unanchored_loss
from reprobook.papers.aligng.training import objective, one_label

OBJECTS, PREDICATES = ["a", "b", "c"], ["none", *(f"p{i}" for i in range(1, 12))]
BLOCKS = {
    "PE-Net": None,
    "pooled": MeanPooling,
    "none": partial(PrototypeFeedback, update="none"),
    "concat": partial(PrototypeFeedback, update="concat"),
    "gru": PrototypeFeedback,
}
BOXES = torch.tensor([[0.0, 0, 2, 2], [1, 1, 3, 5], [4, 4, 5, 5]])
NAN = float("nan")


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def random_images(sizes=(2, 5, 3, 6, 4, 3)):
    images = []
    for n in sizes:
        low = torch.rand(n, 2)
        every = [(s, p, o) for s, o in itertools.permutations(range(n), 2) for p in (1, 2, 3)]
        triplets = torch.tensor(every)[torch.randperm(len(every))[: 2 * n]]
        boxes = torch.cat([low, low + 0.1 + torch.rand(n, 2)], 1)
        images.append((boxes, torch.randint(3, (n,)), triplets))
    return images


@pytest.fixture
def scenes():
    return pack(random_images(), OBJECTS, PREDICATES)


@pytest.fixture
def block():
    return PrototypeFeedback(8).eval()


def new_model(block="gru", objects=3, predicates=12, width=8, dropout=0.2):
    words = torch.randn(objects, 5), torch.randn(predicates, 5)
    return PENet(*words, width, dropout, BLOCKS[block]).eval()


@pytest.mark.reference
def test_the_released_numbers(reference):
    data = reference("aligng")
    double = partial(torch.tensor, dtype=torch.float64)
    names = {"LN_p": "norm_p", "LN_u": "norm_u", "LN_e": "norm_e", "GRU": "update", "O": "out"}
    assert data["cases"]
    for case in data["cases"]:
        given = case["inputs"]
        P, E = double(given["prototypes"]), double(given["relations"])
        block = PrototypeFeedback(P.shape[1], given["heads"]).double().eval()
        block.load_state_dict(
            {
                f"{names.get(layer, layer.lower())}.{name}": double(value)
                for layer, weights in given["weights"].items()
                for name, value in weights.items()
            }
        )
        recalibrated, adapted = block(P, E, given["pairs_per_image"])
        c, r = double(given["loss_prototypes"]), double(given["loss_relations"])
        ours = {
            "adapted_prototypes": adapted,
            "recalibrated": recalibrated,
            "logits": cosine_logits(r, c),
            "L_sim": similarity_loss(c),
            "L_div": diversity_loss(c),
            "L_align": alignment_loss(r, c, torch.tensor(given["loss_labels"])),
        }
        theirs = {name: double(value) for name, value in case["outputs"].items()}
        assert_close(ours, theirs, atol=data["tolerance"], rtol=0)


def test_pairs_are_a_set(block):
    P, E, order = torch.randn(4, 8), torch.randn(6, 8), torch.randperm(6)
    out, adapted = block(P, E, [6])
    assert_close(block(P, E[order], [6]), (out[order], adapted))
    assert_close(block(P, E.repeat(2, 1), [12]), (out.repeat(2, 1), adapted))
    assert not torch.allclose(block(P, E[:3], [3])[0], out[:3], atol=1e-4)


@pytest.mark.parametrize("sizes", [(2, 5, 3), (4, 4, 4)])
@pytest.mark.parametrize("name", BLOCKS)
def test_packed_images_agree_with_separate_ones(name, sizes):
    images, model = random_images(sizes), new_model(name)
    alone = [model(pack([image], OBJECTS, PREDICATES)).logits for image in images]
    together = pack(images, OBJECTS, PREDICATES)
    assert_close(model(together).logits, torch.cat(alone), atol=1e-4, rtol=0)
    assert_close(predict(model, together, batch=2)[0], torch.cat(alone).softmax(1))


def test_a_saturated_gate_leaves_the_prototypes_and_isolates_the_pairs(block):
    block.update.bias_ih.data[8:16] = 100
    P, E = torch.randn(4, 8), torch.randn(6, 8)
    out, adapted = block(P, E, [6])
    assert_close(adapted[0], F.layer_norm(P, [8]))
    assert_close(block(P, E[:2], [2])[0], out[:2])
    still = PrototypeFeedback(8, update="none").eval()
    still.load_state_dict(block.state_dict(), strict=False)
    assert_close(still(P, E, [6]), (out, adapted))


def test_one_pair_gives_every_prototype_the_same_evidence():
    block = PrototypeFeedback(8, update=lambda evidence, _: evidence).eval()
    U = block.adapt(torch.randn(4, 8), torch.randn(4, 8), [1, 3])
    assert_close(U[0], U[0, :1].expand(4, 8))
    assert U[1].std(0).max() > 0.01


def test_concatenation_is_linear_in_prototype_and_evidence():
    rule, U, P = PrototypeFeedback(8, update="concat").update, torch.randn(3, 8), torch.randn(3, 8)
    assert_close(rule(U, P), P @ rule.weight[:, :8].T + U @ rule.weight[:, 8:].T + rule.bias)


def test_attention_drops_weights_in_training_only(block):
    inputs = torch.randn(4, 8), torch.randn(6, 8), [2, 4]
    assert torch.equal(block(*inputs)[0], block(*inputs)[0])
    assert not torch.equal(block.train()(*inputs)[0], block(*inputs)[0])


@pytest.mark.parametrize("name", BLOCKS)
def test_only_blocks_with_context_feel_another_image(name, scenes):
    model, other = new_model(name), scenes.select(torch.arange(6).roll(1))
    own = model(scenes)
    assert_close(model(scenes, scenes).logits, own.logits)
    changed = not torch.allclose(model(scenes, other).logits, own.logits, atol=1e-5)
    assert changed == (name in ("pooled", "concat", "gru"))
    if changed and own.adapted is not None:
        assert_close(predict(model, scenes, other, batch=4)[1], own.adapted.roll(1, 0))


@pytest.mark.parametrize("width", [32, 64])
def test_pooling_has_as_many_parameters_as_the_feedback(width):
    ours, theirs = (
        sum(p.numel() for p in block.parameters())
        for block in (MeanPooling(width, 0.0), PrototypeFeedback(width))
    )
    assert ours == pytest.approx(theirs, rel=0.004)


def test_the_encoder_and_head_follow_their_equations(scenes):
    m = new_model()

    def gated(part, x, seen, sign):
        x = x + sign * part.gate(torch.cat([x, seen])).sigmoid() * seen
        return part.norm(x + part.linear(x).relu())

    one = scenes.select([2])
    low, high = one.boxes.chunk(2, 1)
    x = m.box(torch.cat([4 * one.boxes - 2, 2 * (low + high) - 2, (high - low).log() + 1.5], 1))
    t, rows = m.object_words[one.classes], []
    for i, j in one.pairs.tolist():
        s = gated(m.subject, m.w_s(t[i]), m.h(x[i, :8]), 1)
        o = gated(m.object, m.w_o(t[j]), m.h(x[j, 8:]), 1)
        union = m.union(pair_features(one.boxes[[i]], one.boxes[[j]])[0])
        rows.append(gated(m.relation, (s + o).relu() - (s - o) ** 2, m.h(union), -1))
    assert_close(m.encode(one), torch.stack(rows))
    P = m.w_p(m.predicate_words)
    r = m.head(m.block(P, torch.stack(rows), [6])[0])
    static = F.cosine_similarity(r[:, None], m.head(P), dim=2) / 0.07
    assert_close(m(one).logits, static, atol=1e-4, rtol=0)


def test_geometry_by_hand():
    found = pair_features(BOXES[:1], BOXES[1:2])
    offsets = torch.tensor([-0.5, -1, -0.5, -0.5]).asinh().tolist()
    rest = [-2 / 3, -0.4, -2 / 3, -1.2, 0, -math.log(2), 3 / 4 - 1, 3 / 8 - 1, 3 / 11 - 1]
    assert_close(found[0], torch.tensor(offsets + rest))
    assert_close(pair_features(3 * BOXES[:1] + 7, 3 * BOXES[1:2] + 7), found)


def test_the_losses_at_their_extremes():
    assert similarity_loss(3 * torch.eye(5)).item() == pytest.approx(1 / 5)
    assert similarity_loss(torch.ones(5, 3)).item() == pytest.approx(5**-0.5)
    assert diversity_loss(torch.ones(5, 3)).item() == 20
    assert diversity_loss(4 * torch.eye(5)).item() == 0
    c = torch.eye(11)
    assert alignment_loss(c[:1], c, torch.tensor([0])).item() == 1
    assert alignment_loss(c[:1], c, torch.tensor([1])).item() == pytest.approx(2 - 1.8 + 3)


def test_the_losses_and_their_gradients_match_plain_loops():
    c, r = (torch.randn(n, 6, dtype=torch.float64, requires_grad=True) for n in (14, 5))
    y, fixed = torch.randint(14, (5,)), c.detach()
    sim = div = align = 0
    for a in range(14):
        sim += sum(F.cosine_similarity(c[a], b, dim=0) ** 2 for b in fixed).sqrt() / 14**2
        div += (20 - min((c[a] - fixed[b]).square().sum() for b in range(14) if b != a)).relu() / 14
    for j in range(5):
        d = [(r[j] - centre).square().sum() for centre in c]
        align += (d.pop(y[j]) - sum(sorted(d)[:10]) / 10 + 3).relu() / 5
    fast = similarity_loss(c), diversity_loss(c), alignment_loss(r, c, y)
    for ours, plain in zip(fast, (sim, div, align), strict=True):
        assert_close(ours, plain)
        assert_close(torch.autograd.grad(ours, c), torch.autograd.grad(plain, c))


def test_the_objective_has_four_terms_and_is_anchored_to_static_centres(scenes):
    model, y = new_model(), scenes.truth.float().argmax(1)
    logits, r, c, adapted = model(scenes)
    sizes, weights = scenes.pair_counts.tolist(), torch.rand(12)
    rest = F.cross_entropy(logits, y, weights) + similarity_loss(c) + diversity_loss(c, 7)
    anchored = alignment_loss(r, c, y, 1)
    assert_close(objective(model, scenes, y, (7, 1), True, weights), rest + anchored)
    assert_close(unanchored_loss(r, c.expand(6, -1, -1), sizes, y, 1), anchored)
    parts = zip(r.split(sizes), model.head(adapted), y.split(sizes), strict=True)
    loose = sum(len(part[0]) * alignment_loss(*part, 1) for part in parts) / len(y)
    assert_close(objective(model, scenes, y, (7, 1), False, weights), rest + loose)


def test_a_label_is_drawn_evenly_from_the_true_ones():
    truth = torch.tensor([False, True, False, True, False]).expand(2000, 5)
    shares = one_label(truth, torch.Generator().manual_seed(0)).bincount(minlength=5) / 2000
    assert shares[[0, 2, 4]].sum() == 0 and shares[1] == pytest.approx(0.5, abs=0.05)


def test_every_ordered_pair_is_a_candidate_and_selection_repacks():
    images = random_images()
    scenes = pack(images, OBJECTS, PREDICATES)
    for index, (boxes, _, triplets) in enumerate(images):
        one = scenes.select([index])
        assert one.pairs.tolist() == [list(p) for p in itertools.permutations(range(len(boxes)), 2)]
        marked = [(*one.pairs[j].tolist(), p) for j, p in one.truth.nonzero().tolist() if p]
        assert set(marked) == {(s, o, p) for s, p, o in triplets.tolist()}
    assert torch.equal(scenes.truth[:, 0], ~scenes.truth[:, 1:].any(1))
    chosen, packed = (
        scenes.select([3, 0, 3]),
        pack([images[i] for i in (3, 0, 3)], "abc", PREDICATES),
    )
    for name in ("boxes", "classes", "pairs", "truth", "box_counts", "pair_counts"):
        assert torch.equal(getattr(chosen, name), getattr(packed, name))
    related = scenes.keep(~scenes.truth[:, 0]).select([1])
    assert len(related.pairs) == len({(s, o) for s, _, o in images[1][2].tolist()})


def test_recall_matches_a_plain_loop_and_never_falls_with_k(scenes):
    p, before = (torch.randn(len(scenes.pairs), 12) - torch.arange(12) / 2).softmax(1), (0, 0, 0)
    for k in (1, 3, 10, 100):
        whole, each = [], {1: [], 2: [], 3: []}
        for image in range(len(scenes)):
            rows = (scenes.image == image).nonzero()[:, 0].tolist()
            top = sorted(rows, key=lambda j: -p[j, 1:].max())[:k]
            guesses = {(j, 1 + int(p[j, 1:].argmax())) for j in top}
            true = {(j, c) for j in rows for c in each if scenes.truth[j, c]}
            whole.append(len(true & guesses) / len(true))
            for c, found in each.items():
                if these := {t for t in true if t[1] == c}:
                    found.append(len(these & guesses) / len(these))
        r, mr = 100 * sum(whole) / 6, 100 * sum(sum(v) / len(v) for v in each.values()) / 3
        ours = recall(p, scenes, k, predicates=[1, 2, 3])
        assert ours == pytest.approx((r, mr, 2 * r * mr / (r + mr) if r else 0), rel=1e-5)
        assert all(now >= then for now, then in zip(ours, before, strict=True))
        before = ours
    assert before.R > 0


def test_ties_do_not_favour_the_first_pair():
    image = BOXES, torch.zeros(3).long(), torch.tensor([[0, 1, 1]])
    scenes = pack([image] * 300, OBJECTS, ["none", "on"])
    assert 10 < recall(torch.full((1800, 2), 0.5), scenes, 1).R < 24  # one in six


def test_the_frequency_table_counts_unrelated_pairs():
    scenes = pack([(BOXES, torch.tensor([0, 1, 1]), torch.tensor([[0, 1, 1]]))], "ab", ["no", "on"])
    on = frequency_baseline(scenes, scenes, smoothing=1.0)[:, 1]
    assert_close(on[:2], torch.tensor([7, 1]) / 12)


def test_generated_scenes_depend_on_the_place_only_as_asked():
    first, _ = generate_scenes(300, 1.0)
    for dependence in (0.0, 0.5, 1.0):
        scenes, places = generate_scenes(300, dependence)
        assert torch.equal(scenes.boxes, first.boxes) and torch.equal(scenes.classes, first.classes)
        pair, sense = scenes.truth[:, 1:9].nonzero().T
        agree = (sense % 2 == places[scenes.image[pair]]).float().mean()
        assert agree == pytest.approx((1 + dependence) / 2, abs=0.06)
    classes = scenes.classes.view(300, 5)
    assert torch.equal(classes[:, 4] - 5, places) and classes[:, :4].max() < 5
    assert scenes.classes[scenes.pairs[~scenes.truth[:, 0]]].max() < 5  # a prop relates to nothing


def test_training_learns_and_repeats():
    scenes, _ = generate_scenes(60, 1.0)

    def fitted(steps):
        torch.manual_seed(0)
        model = new_model("gru", 7, 13, width=16, dropout=0.0)
        return model, train(model, scenes, steps=steps, learning_rate=0.01, margins=(1, 0.15))

    assert torch.equal(fitted(3)[1], fitted(3)[1])
    model, losses = fitted(80)
    assert losses[-5:].mean() < losses[0] / 3
    assert recall(predict(model, scenes)[0], scenes).R > 40


def test_a_watcher_sees_every_step_and_changes_nothing(scenes):
    def fitted(watched):
        torch.manual_seed(0)
        model = new_model()
        watch = lambda step: seen.append(step) or predict(model, scenes)  # noqa: E731
        return train(model, scenes, steps=3, watch=watch if watched else None)

    seen = []
    assert torch.equal(fitted(False), fitted(True)) and seen == [1, 2, 3]


def one_image(boxes=BOXES, classes=(0, 1, 2), triplets=((0, 1, 1),)):
    return pack([(boxes, torch.tensor(classes), torch.tensor(triplets))], OBJECTS, PREDICATES)


P, E, EVEN = torch.ones(12, 8), torch.ones(5, 8), torch.full((6, 12), 1 / 12)
BAD = [
    (r"relations must have shape \[N, 8\]", lambda b: b(P, E[:, :4], [5])),
    (r"prototypes must have shape \[R, 8\]", lambda b: b(P[None], E, [5])),
    ("prototypes .* not be empty", lambda b: b(P[:0], E, [5])),
    ("relations contains NaN", lambda b: b(P, E * NAN, [5])),
    ("prototypes contains NaN or infinity", lambda b: b(P / 0, E, [5])),
    ("add up to 4 pairs, but relations has 5", lambda b: b(P, E, [2, 2])),
    ("pairs in image 1", lambda b: b(P, E, [5, 0])),
    ("context has 1 images, and not 2", lambda b: b(P, E, [2, 3], (E, [5]))),
    ("into 3 heads", lambda _: PrototypeFeedback(8, heads=3)),
    ("update must be one of", lambda _: PrototypeFeedback(8, update="lstm")),
    ("update must return", lambda _: PrototypeFeedback(8, update=lambda u, p: u[0])(P, E, [5])),
    ("at least 11 classes", lambda _: alignment_loss(E, P[:10], torch.zeros(5).long())),
    ("labels must hold", lambda _: alignment_loss(E, P, torch.full((5,), 12))),
    ("at least 2 classes", lambda _: diversity_loss(P[:1])),
    ("centres contains NaN", lambda _: similarity_loss(P * NAN)),
    ("relations must have shape", lambda _: cosine_logits(E[:, :3], P)),
    ("image 0: boxes contains NaN", lambda _: one_image(BOXES * NAN)),
    ("image 0: boxes must have shape", lambda _: one_image(BOXES[:, :3])),
    ("x1 < x2", lambda _: one_image(BOXES.flip(1))),
    ("two boxes", lambda _: one_image(BOXES[:1], [0])),
    ("classes must hold", lambda _: one_image(classes=[0, 1, 3])),
    (r"triplet \(1, 1, 1\)", lambda _: one_image(triplets=[[1, 1, 1]])),
    (r"triplet \(0, 0, 1\)", lambda _: one_image(triplets=[[0, 0, 1]])),
    (r"triplet \(0, 1, 3\)", lambda _: one_image(triplets=[[0, 1, 3]])),
    ("no images", lambda _: pack([], OBJECTS, PREDICATES)),
    ("images must hold", lambda _: one_image().select([1])),
    ("image 0 with no pair", lambda _: one_image().keep(torch.zeros(6).bool())),
    ("classes are empty: p2, p3", lambda _: recall(EVEN, one_image())),
    ("leave out class 0", lambda _: recall(EVEN, one_image(), predicates=[0, 1])),
    ("apply a softmax", lambda _: recall(EVEN.log(), one_image())),
    ("probabilities must have shape", lambda _: recall(EVEN.T, one_image())),
    ("probabilities contains NaN", lambda _: recall(EVEN * NAN, one_image())),
    ("predicate_words must have shape", lambda _: PENet(P, E[:, :3])),
    ("objects and predicates", lambda _: new_model(objects=4)(one_image())),
    ("needs a block", lambda _: train(new_model("pooled"), one_image(), steps=1, anchored=False)),
    ("weights contains", lambda _: train(new_model(), one_image(), steps=1, weights=P[:, 0] / 0)),
]


@pytest.mark.parametrize(("message", "call"), BAD)
def test_bad_input_is_named(message, call, block):
    with pytest.raises(ValueError, match=message):
        call(block)
