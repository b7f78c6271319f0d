import copy
import inspect
import itertools
import math

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from torch.testing import assert_close

from reprobook.experiments.editformer3d.pairs import characters, edit_pairs, filter_pairs
from reprobook.experiments.editformer3d.rivals import dilate, lift, repaint, ridge
from reprobook.experiments.editformer3d.scoring import Exam, scores, without_time
from reprobook.experiments.packing import pack, unpack
from reprobook.papers.editformer3d import (
    PALETTE,
    VARIANTS,
    Backbone,
    Block,
    DualGuidance,
    Editor,
    consistency,
    decode,
    edit,
    encode,
    generate,
    guidance,
    iou,
    point_scores,
    pretrain,
    read_mesh,
    render,
    sampling_times,
    surface,
    surface_scores,
    train_editors,
    training,
)

PAIRS = edit_pairs(4, 1000, "validation")
SOURCE, TARGET, REGION = PAIRS[:3]
IMAGE = render(TARGET)
NOISE = torch.randn(SOURCE.shape, generator=torch.Generator().manual_seed(0))
TIMES = torch.tensor([0.1, 0.4, 0.7, 1.0])
RED, BLUE = [255, 0, 0, 255], [0, 0, 255, 255]


def shaken(module):
    """Move every trainable weight off its start, so that no zero hides a path."""
    with torch.no_grad():
        for weight in module.parameters():
            if weight.requires_grad:
                weight += 0.1 * torch.randn_like(weight)
    return module


@pytest.fixture
def backbone():
    torch.manual_seed(0)
    return shaken(Backbone(width=16, layers=2))


def trained(editors, steps=3, **options):
    rates = dict.fromkeys(editors, 0.01)
    options = {"steps": steps, "learning_rates": rates, "seed": 0, "batch": 4} | options
    return train_editors(editors, SOURCE, TARGET, **options)


def loaded(weights, heads):
    """A block and its adapter, holding a reference case's weights."""
    width, mlp_width = len(weights["mlp_2"]["b"]), len(weights["mlp_1"]["b"])
    block = Block(width, heads, mlp_width)
    adapter = DualGuidance(block)
    layers = {
        "modulation": block.modulation,
        "gates": adapter.gates,
        "mlp_1": block.mlp[0],
        "mlp_2": block.mlp[2],
        "image_norm": block.image_norm,
        "fine_norm": adapter.fine.norm,
        "semantic_norm": adapter.semantic.norm,
    }
    attentions = {
        "self": block.attention,
        "image": block.image_attention,
        "fine": adapter.fine.attention,
        "semantic": adapter.semantic.attention,
    }
    layers |= {f"{k}_{m}": getattr(a, m) for k, a in attentions.items() for m in "qkvo"}
    assert set(weights) == {*layers, "self_q_gain", "self_k_gain"}
    for name, layer in layers.items():
        keys = ("gain", "bias") if name.endswith("norm") else ("W", "b")
        layer.weight.data, layer.bias.data = (torch.tensor(weights[name][k]) for k in keys)
    gains = torch.tensor([weights["self_q_gain"], weights["self_k_gain"]])
    block.attention.gains.data = gains[:, :, None]
    return block, adapter


def reference_outputs(given):
    block, adapter = loaded(given["weights"], given["heads"])
    names = ("x", "time_embedding", "image_tokens", "fine_features", "semantic_features")
    x, e, image, f1, f2 = (torch.tensor(given[name])[None] for name in names)
    with torch.no_grad():
        plain, tapped = block(x, e, image)
        edited, _ = block(x, e, image, lambda x, h, a1: adapter(h, e, f1, f2))
    names = ("pred_points", "pred_normals", "true_points", "true_normals")
    scores = point_scores(*(torch.tensor(given[name]) for name in names), given["tau"])
    found = {"edited": edited[0], "backbone_only": plain[0], "tapped_features": tapped[0]}
    return found | scores._asdict()


@pytest.mark.reference
def test_reference_block_and_metrics(reference):
    data = reference("editformer3d")
    assert data["cases"]
    for case in data["cases"]:
        found = reference_outputs(case["inputs"])
        assert set(found) == set(case["outputs"])
        for name, expected in case["outputs"].items():
            np.testing.assert_allclose(
                found[name], expected, atol=data["tolerance"], rtol=0, err_msg=name
            )


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_new_editor_is_the_backbone_and_a_trained_one_reads_the_source(backbone, variant):
    editor, guide = Editor(backbone, variant), guidance(backbone, SOURCE, IMAGE)
    assert torch.equal(editor(NOISE, TIMES, guide), backbone(NOISE, TIMES, guide.tokens)[0])
    frozen = copy.deepcopy(backbone.state_dict())
    start = {n: w.clone() for n, w in editor.named_parameters() if w.requires_grad}
    trained({variant: editor})
    assert_close(backbone.state_dict(), frozen, atol=0, rtol=0)
    assert all(name.startswith("adapters.") for name in start)
    moved = dict(editor.named_parameters())
    # A key's bias shifts all of a softmax's scores alike, and so has no gradient.
    assert all(not torch.equal(moved[n], w) for n, w in start.items() if "k.bias" not in n)
    other = guidance(backbone, SOURCE.roll(1, 0), IMAGE)
    assert not torch.allclose(editor(NOISE, TIMES, guide), editor(NOISE, TIMES, other))


def test_only_the_gates_have_a_gradient_at_first(backbone):
    editor = Editor(backbone)
    editor(NOISE, TIMES, guidance(backbone, SOURCE, IMAGE)).square().mean().backward()
    moving = {n for n, w in editor.named_parameters() if w.grad is not None and w.grad.any()}
    assert moving == {f"adapters.{i}.gates.{w}" for i in (0, 1) for w in ("weight", "bias")}


def test_adapters_copy_the_image_attention_and_have_the_papers_size(backbone):
    block = backbone.blocks[1]
    adapter = Editor(backbone).adapters[1]
    for branch in (adapter.fine, adapter.semantic):
        assert_close(branch.attention.state_dict(), block.image_attention.state_dict())
        assert_close(branch.norm.state_dict(), block.image_norm.state_dict())
    with torch.device("meta"):
        large = DualGuidance(Block(1024, 16, 4096))
    assert 24 * sum(weight.numel() for weight in large.parameters()) == 252_002_304


def test_features_come_from_two_clean_passes_without_adapters(backbone):
    guide, ones = guidance(backbone, SOURCE, IMAGE), torch.ones(4)
    assert_close(guide.fine, backbone(encode(SOURCE), 0.05 * ones, 0 * guide.tokens)[1])
    assert_close(guide.semantic, backbone(encode(SOURCE), ones, guide.tokens)[1])
    shaken(Editor(backbone))
    assert_close(guidance(backbone, SOURCE, IMAGE), guide, atol=0, rtol=0)
    other = guidance(backbone, SOURCE, IMAGE.roll(1, 0))
    assert_close(other.fine, guide.fine, atol=0, rtol=0)
    assert torch.equal(other.semantic[0], guide.semantic[0])  # tapped before the first image read
    assert not torch.allclose(other.semantic[1], guide.semantic[1])


@pytest.mark.parametrize("variant", "BCD")
def test_each_block_attends_to_its_own_features_in_any_order(backbone, variant):
    editor, guide = shaken(Editor(backbone, variant)), guidance(backbone, SOURCE, IMAGE)
    expected, order = editor(NOISE, TIMES, guide), torch.randperm(32)

    def differs(**changes):
        found = editor(NOISE, TIMES, guide._replace(**changes))
        return not torch.allclose(found, expected, atol=1e-5)

    assert not differs(fine=[f[:, order] for f in guide.fine])
    assert not differs(semantic=[f[:, order] for f in guide.semantic])
    assert not differs(latents=NOISE)
    assert differs(fine=guide.fine[:1] * 2)
    assert differs(fine=guide.fine[1:] * 2)
    assert differs(semantic=guide.fine) == (variant != "B")


def test_without_time_holds_the_gates_at_their_mean_and_spares_the_original(backbone):
    editor = shaken(Editor(backbone))
    e = torch.nn.functional.silu(backbone.time_embedding(sampling_times(25)[:-1]))
    held, moving = (x.adapters[1].gates(e) for x in (without_time(editor), editor))
    assert_close(held, moving.mean(0).expand_as(held))
    assert not torch.allclose(held, moving)


def test_muon_takes_over_the_attention_matrices(backbone):
    editors = [Editor(backbone) for _ in range(3)]
    for editor, muon in zip(editors[1:], (0, 5), strict=True):
        trained({"D": editor}, muon=muon)
    start, adam, muon = (editor.adapters[0].fine.attention.v.weight for editor in editors)
    assert not torch.allclose(muon, start) and not torch.allclose(muon, adam)


def test_a_rule_replaces_the_gated_sum(backbone):
    editor, guide = (
        shaken(Editor(backbone, rule=lambda a, h, *_: 0 * h)),
        guidance(backbone, SOURCE, IMAGE),
    )
    assert torch.equal(editor(NOISE, TIMES, guide), backbone(NOISE, TIMES, guide.tokens)[0])


def test_training_under_autocast_sees_its_own_steps_whatever_watches(backbone):
    found = []
    for cache in (False, True):
        editor, seen = Editor(backbone), []

        def watch(step, editor=editor, seen=seen):
            seen.append(step)
            edit(editor, SOURCE, IMAGE, NOISE, 1)

        with torch.autocast("cpu", torch.bfloat16, cache_enabled=cache):
            found.append(trained({"D": editor}, watch=watch if cache else None))
    assert found[0] == found[1]
    assert seen == [1, 2, 3]


def test_a_packed_editor_comes_back_to_within_half_a_level(backbone):
    editor, empty = shaken(Editor(backbone)), Editor(Backbone(width=16, layers=2))
    unpack(empty, {name: x.numpy() for name, x in pack(editor).items()})
    for name, weight in editor.state_dict().items():
        assert (empty.state_dict()[name] - weight).abs().max() <= weight.abs().max() / 250


def test_an_exam_chooses_its_steps_on_validation_edits_alone():
    exam = Exam(16, 1000, "test", [1, 2, 4], "cpu")
    answers = {2: exam.practice, 4: exam.held}

    def method(source, image, noise, steps):
        known = steps in answers and torch.equal(source, answers[steps].source)
        return answers[steps].target if known else source

    found = exam.sampler(method)
    assert (found["steps"], found["inside"]) == (2, 0)
    assert exam.sampler(method, steps=4)["chamfer"] == 0


def test_scores_tell_copying_from_editing_and_the_rule_edits():
    pairs = edit_pairs(32, 1000)
    copied, ruled = (
        scores(x, pairs) for x in (pairs.source, lift(pairs.source, render(pairs.target)))
    )
    assert (copied["inside"], copied["outside"]) == (0, 100)
    assert ruled["inside"] > 95 and ruled["chamfer"] < copied["chamfer"] / 10
    fitted = ridge(*edit_pairs(500, 1001)[:2])(pairs.source, render(pairs.target))
    assert scores(fitted, pairs)["chamfer"] < copied["chamfer"] / 2


def test_editors_train_side_by_side_as_they_would_alone(backbone):
    together = trained({name: Editor(backbone, name) for name in "AD"})
    assert together["D"] == trained({"D": Editor(backbone)})["D"]
    assert together["A"][0] == together["D"][0]


def test_training_swaps_roles_and_draws_unrelated_sources(backbone, monkeypatch):
    seen = []
    monkeypatch.setattr(training, "guidance", lambda *a: seen.append(a[1:]) or guidance(*a))
    pairs, options = edit_pairs(32, 1000), {"learning_rates": {"B": 0.01}, "seed": 0}
    train_editors({"B": Editor(backbone, "B")}, *pairs[:2], steps=1, batch=300, **options)
    assets = torch.cat(pairs[:2])
    before = torch.cdist(seen[0][0].flatten(1), assets.flatten(1)).argmin(1)
    after = torch.cdist(seen[0][1].flatten(1), render(assets).flatten(1)).argmin(1)
    assert (after < 32).float().mean() == pytest.approx(0.5, abs=0.08)
    assert (before != (after + 32) % 64).float().mean() == pytest.approx(0.15, abs=0.06)


def test_the_loss_is_the_velocity_error():
    clean, t = encode(TARGET), TIMES.view(-1, 1, 1, 1, 1)
    x, predicted = (1 - t) * clean + t * NOISE, encode(SOURCE)
    expected = ((x - predicted) / t - (NOISE - clean)).square().mean()
    assert_close(training._loss(predicted, clean, TIMES), expected)


def test_pretraining_learns():
    torch.manual_seed(0)
    model = Backbone(width=16, layers=1)
    losses = pretrain(model, SOURCE, steps=60, learning_rate=0.02, seed=0, batch=4)
    assert np.median(losses[-15:]) < 0.7 * np.median(losses[:5])


def test_sampling_is_euler_from_pure_noise_and_editing_takes_no_mask(backbone):
    assert_close(sampling_times(4), torch.tensor([1, 0.9, 0.75, 0.5, 0]))
    editor, guide = shaken(Editor(backbone)), guidance(backbone, SOURCE, IMAGE)
    x = NOISE
    for t, following in itertools.pairwise([1, 0.9, 0.75, 0.5, 0]):
        clean = editor(x, torch.full((4,), float(t)), guide)
        x = clean + following / t * (x - clean)
    assert_close(edit(editor, SOURCE, IMAGE, NOISE, 4), decode(x))
    assert "mask" not in inspect.signature(edit).parameters


def test_double_precision_inputs_are_accepted(backbone):
    editor, given = shaken(Editor(backbone, "A")), (SOURCE, IMAGE, NOISE)
    assert_close(edit(editor, *(x.double() for x in given), 1).float(), edit(editor, *given, 1))


def test_repainting_keeps_the_outside_and_generates_the_inside(backbone):
    found = repaint(backbone, SOURCE, IMAGE, NOISE, 3, REGION)
    assert_close(found[~REGION], SOURCE[~REGION])
    everywhere = repaint(backbone, SOURCE, IMAGE, NOISE, 3, torch.ones_like(REGION))
    assert torch.equal(everywhere, generate(backbone, IMAGE, NOISE, 3))


def test_a_token_is_one_cube_in_and_out(backbone):
    assert torch.equal(backbone.patches(NOISE)[:, 11], NOISE[:, 3:6, 3:6, 3:].flatten(1))
    backbone.write.register_forward_hook(lambda *_: backbone.patches(NOISE))
    assert torch.equal(backbone(NOISE, TIMES, backbone.image_tokens(IMAGE))[0], NOISE)


def test_views_and_faces_match_plain_loops():
    asset, faces = SOURCE[0], set()
    front, back = torch.zeros(2, 12, 12, 4)
    filled = {tuple(index) for index in asset[..., 0].nonzero().tolist()}
    for x, y, z in sorted(filled, reverse=True):
        back[x, y] = asset[x, y, z]
    for index in sorted(filled):
        front[index[:2]] = asset[index]
        for step in [*np.eye(3), *-np.eye(3)]:
            if tuple(index + step) not in filled:
                faces.add((*(index + (1 + step) / 2), *step, *asset[index][1:].tolist()))
    assert torch.equal(render(SOURCE)[0], front)
    assert torch.equal(render(SOURCE, "back")[0], back)
    assert torch.equal(render(SOURCE, "top"), render(SOURCE.transpose(2, 3)))
    assert sorted(map(tuple, torch.cat(surface(asset), 1).tolist())) == sorted(faces)


def test_metrics_on_cases_worked_by_hand():
    assert surface_scores(SOURCE, SOURCE).tolist() == [[0, 1, 100]] * 4
    a, b = torch.zeros(2, 1, 4, 2, 2, 4)
    a[0, 0, 0, 0] = b[0, 1, 0, 0] = 1  # neighbours: they share one face of six
    chamfer, _, f1 = surface_scores(a, b, 0.64)[0]
    assert chamfer == pytest.approx(1000 * (1 + 4 * 0.5**0.5) / 6 / 4)
    assert f1 == pytest.approx(100 / 6)
    assert surface_scores(0 * a, b)[0].tolist() == pytest.approx([250 * 24**0.5, 0, 0])
    assert iou(a + b, b) == 0.5
    assert iou(a + b, b, b[..., 0] > 0) == iou(0 * a, 0 * a) == 1
    painted = ~PAIRS.pose
    assert painted.any()
    assert (iou(SOURCE, TARGET, REGION)[painted] == 1).all()
    assert (iou(SOURCE, TARGET, REGION, PALETTE) == 0).all()
    assert (iou(SOURCE, TARGET, ~REGION, PALETTE) == 1).all()
    assert [int(dilate(a[..., 0] > 0, r).sum()) for r in (0, 1, 4)] == [1, 8, 16]


def test_edits_are_local_visible_and_of_both_kinds():
    source, target, region, pose, faulty = edit_pairs(200, 1000)
    assert not faulty.any()
    assert torch.equal(region, (source != target).any(-1))
    assert torch.equal(pose, (source[..., 0] != target[..., 0]).flatten(1).any(1))
    assert 0.35 < pose.float().mean() < 0.65
    assert (render(source) != render(target)).any(-1).sum((1, 2)).min() >= 4
    assert (iou(source, target, palette=PALETTE) > 0.3).all()
    assert_close(decode(encode(source)), source)
    assert edit_pairs(2, 1000, size=18, faults=1).source.shape == (2, 18, 18, 9, 4)


def test_splits_and_seeds_share_no_character():
    sets = [edit_pairs(100, 1000, split).source for split in ("train", "validation")]
    sets += [edit_pairs(100, 1001).source, characters(100, 1000)]
    assert len({asset.numpy().tobytes() for asset in torch.cat(sets)}) == 400
    assert torch.equal(edit_pairs(3, 1000).source, sets[0][:3])


def test_the_filter_needs_more_than_the_front_view():
    pairs = edit_pairs(200, 1000, faults=0.5)
    kept = filter_pairs(pairs)
    assert (~kept.faulty).sum() == (~pairs.faulty).sum()
    assert kept.faulty.sum() < 0.3 * pairs.faulty.sum()
    assert (consistency(*pairs[:3], ["front"]) < 0.8).sum() < 0.1 * pairs.faulty.sum()
    a = torch.ones(1, 2, 2, 2, 4)
    b, region = a.clone(), torch.zeros(1, 2, 2, 2, dtype=torch.bool)
    b[0, 0, 0, 0, 1], region[0, 1, 1, 1] = 0, True  # one of three counted pixels, seen from behind
    assert consistency(a, b, region, ["front"]) == 1
    assert consistency(a, b, region) == pytest.approx(2 / 3)


def box(extents, colour=RED, at=(0, 0, 0)):
    mesh = trimesh.creation.box(extents).apply_translation(at)
    mesh.visual.vertex_colors = colour
    return mesh


@pytest.mark.parametrize("kind", ["obj", "ply", "glb", "stl", "off"])
def test_a_mesh_is_centred_scaled_filled_and_coloured(tmp_path, kind):
    box((110, 50, 30), at=(7, -300, 2)).export(path := tmp_path / f"a box.{kind.upper()}")
    asset, expected = read_mesh(path), torch.zeros(12, 12, 6)
    expected[:, 3:9, 1:5] = 1
    assert torch.equal(asset[..., 0], expected)
    colour = [0.4] * 3 if kind in ("stl", "off") else [1.0, 0, 0]
    assert_close(asset[expected > 0][:, 1:], torch.tensor(colour).expand(288, 3))


def test_scenes_materials_and_the_upward_axis(tmp_path):
    scene, top = trimesh.Scene(box((1, 1, 1))), box((1, 1, 1))
    blue = Image.new("RGB", (2, 2), (0, 0, 255))
    textured = trimesh.visual.material.PBRMaterial(baseColorTexture=blue)
    top.visual = trimesh.visual.TextureVisuals(np.full((8, 2), 0.5), textured)
    scene.add_geometry(top, transform=trimesh.transformations.translation_matrix((0, 0, 2)))
    scene.export(path := tmp_path / "scene.glb")
    column = read_mesh(path, up="z")[6, :, 3]
    assert column[[0, 6, 11]].tolist() == [[1, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]]
    plain = trimesh.visual.material.PBRMaterial(baseColorFactor=BLUE)
    top.visual = trimesh.visual.TextureVisuals(material=plain)
    top.export(path)
    assert read_mesh(path)[6, 6, 3].tolist() == [1, 0, 0, 1]


def test_a_byte_order_mark_does_not_shift_the_vertices(tmp_path):
    text = "v 0 0 0\r\nv 1 0 0\r\nv 0 1 0\r\nv 5 5 5\r\nf 1 2 3\r\n"
    for encoding in ("utf-8", "utf-8-sig"):
        (tmp_path / f"{encoding}.obj").write_bytes(text.encode(encoding))
    assert torch.equal(read_mesh(tmp_path / "utf-8.obj"), read_mesh(tmp_path / "utf-8-sig.obj"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", "", "no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\n", "no triangles"),
        ("a.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "NaN"),
        ("a.obj", "v 1 1 1\nv 1 1 1\nv 1 1 1\nf 1 2 3\n", "no extent"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n", "cannot be read"),
        ("a.ply", "words", "cannot be read"),
        ("a.txt", "words", "cannot be read"),
    ],
)
def test_bad_mesh_files_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"path .*{name}.*{message}"):
        read_mesh(tmp_path / name)


def pretrained(model, assets=SOURCE, **options):
    return pretrain(model, assets, **{"steps": 1, "learning_rate": 0.01, "seed": 0} | options)


POINTS = torch.eye(3)
BAD_CALLS = [
    ("assets", lambda b: render(SOURCE[0])),
    ("assets", lambda b: render(255 * SOURCE)),
    ("assets", lambda b: encode(SOURCE.numpy())),
    ("assets", lambda b: pretrained(b, SOURCE[:0])),
    ("assets", lambda b: iou(SOURCE * math.nan, TARGET)),
    ("view", lambda b: render(SOURCE, "side")),
    ("views", lambda b: consistency(SOURCE, TARGET, REGION, "front")),
    ("region", lambda b: iou(SOURCE, TARGET, REGION[:1])),
    ("palette", lambda b: iou(SOURCE, TARGET, palette=PALETTE.T)),
    ("target", lambda b: surface_scores(SOURCE, 0 * TARGET)),
    ("tau", lambda b: surface_scores(SOURCE, TARGET, 0)),
    ("true_normals", lambda b: point_scores(POINTS, POINTS, POINTS, POINTS[:2], 1)),
    ("grid", lambda b: Backbone((12, 12))),
    ("patch", lambda b: Backbone(patch=5)),
    ("heads", lambda b: Backbone(heads=5)),
    ("variant", lambda b: Editor(b, "E")),
    ("guide", lambda b: Editor(b)(NOISE, TIMES, SOURCE)),
    ("t", lambda b: b(NOISE, 1000 * TIMES, b.image_tokens(IMAGE))),
    ("tokens", lambda b: b(NOISE, TIMES, b.image_tokens(IMAGE[:1]))),
    ("semantic_time", lambda b: guidance(b, SOURCE, IMAGE, semantic_time=2)),
    ("source", lambda b: edit(Editor(b), SOURCE[:, :6], IMAGE, NOISE)),
    ("image", lambda b: edit(Editor(b), SOURCE, IMAGE[:1], NOISE)),
    ("noise", lambda b: generate(b, IMAGE, NOISE / 0)),
    ("steps", lambda b: generate(b, IMAGE, NOISE, 0)),
    ("learning_rate", lambda b: pretrained(b, learning_rate=-1)),
    ("backbone", lambda b: pretrained(Editor(b).backbone)),
    ("editors", lambda b: trained({"a": Editor(b), "b": Editor(copy.deepcopy(b))})),
    ("learning_rates", lambda b: trained({"D": Editor(b)}, learning_rates={})),
    ("unrelated", lambda b: trained({"D": Editor(b)}, unrelated=15)),
    ("path", lambda b: read_mesh("no such file.obj")),
    ("up", lambda b: read_mesh("a.obj", up="x")),
]


@pytest.mark.parametrize(("argument", "call"), BAD_CALLS)
def test_errors_name_the_argument(backbone, argument, call):
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=rf"\b{argument}\b"):
        call(backbone)


@pytest.mark.parametrize("kind", ["ply", "off"])
def test_a_text_mesh_that_was_cut_short_is_refused(tmp_path, kind):
    path = tmp_path / f"box.{kind}"
    box((1, 1, 1)).export(path, **({"encoding": "ascii"} if kind == "ply" else {}))
    assert read_mesh(path).any()
    path.write_text("\n".join(path.read_text().strip().splitlines()[:-2]))
    with pytest.raises(ValueError, match="18 of 20 rows"):
        read_mesh(path)
