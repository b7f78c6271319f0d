"""Every documented numerical function, called at realistic magnitudes, for test_precisions.py.

A case takes a `Draw`, and returns what it computed. The cases are run in a low precision and in
float64, on the same numbers.
"""

from dataclasses import replace

import networkx as nx
import torch
from torch import nn
from torch.nn import functional as F

from reprobook import evidence
from reprobook.blocks import diffusion, flow, gossip, policy_gradient
from reprobook.blocks.transformer import TokenTransformer
from reprobook.papers import (
    aligng,
    bao,
    dcu,
    dil,
    dispersion,
    dsgd,
    editformer3d,
    gpua,
    lavida_r1,
    nova,
    orbit,
    pia,
    ropa,
    sad,
    tele_lens,
    wicat,
)

CASES = []


def case(names, roundings=0, trains=False):
    """Register a case for these names, which are space-separated and follow one package's.

    The answer must have float32's accuracy, unless it passes through a model or a result in the
    low precision: then it may be off by that many `roundings`. A case that `trains` a network is
    free to use autocast.
    """

    def register(function):
        package, *members = names.split()
        CASES.append((function, [f"{package}.{name}" for name in members], roundings, trains))
        return function

    return register


class Draw:
    """Seeded numbers that `rounding` holds exactly, given in the type `dtype`."""

    def __init__(self, seed, rounding, dtype):
        self.rounding, self.dtype = rounding, dtype
        self.generator = torch.Generator().manual_seed(seed)

    def cast(self, x):
        return x.to(self.rounding).to(self.dtype)

    def raw(self, *shape):
        return torch.randn(shape, generator=self.generator)

    def __call__(self, *shape, scale=1, shift=0):
        return self.cast(shift + scale * self.raw(*shape))

    def integers(self, below, *shape):
        return torch.randint(below, shape, generator=self.generator)

    def near(self, *shape, scale, gap):
        """Two tensors that differ a little, as a student and its teacher do."""
        x = scale * self.raw(*shape)
        return self.cast(x + gap * self.raw(*shape)), self.cast(x)

    def model(self, build, cast=True):
        """A module that can be trained, with rounded weights if `cast`, or else in float32."""
        with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return build().to(self.rounding).to(self.dtype) if cast else build()


def exact(function):
    """A model whose only error is that its input and output have the caller's type."""
    return lambda x, *rest: function(x.double(), *(r.double() for r in rest)).to(x.dtype)


def attention_mask(B, T):
    return (torch.arange(T) < T - torch.arange(B)[:, None]).long()


@case("blocks.policy_gradient group_advantages policy_loss sampled_kl")
def grpo(d):
    rewards = torch.cat([d(2, 16, scale=400, shift=1000), d(2, 16, scale=1e-4)])
    log_p, reference = (-x.abs() for x in d.near(4, 4096, scale=25, gap=0.05))
    return (
        policy_gradient.group_advantages(rewards, valid=attention_mask(4, 16)),
        policy_gradient.policy_loss(log_p, d(4)),
        policy_gradient.sampled_kl(log_p, reference),
    )


@case("blocks.flow flow_loss integrate", roundings=2)
def rectified_flow(d):
    velocity = exact(lambda x, t: t[:, None] - x)
    *_, end = flow.integrate(velocity, d(4, 8), 600, order=2)
    return end, flow.flow_loss(velocity, d(64, 64, scale=60, shift=128), d.generator)


@case("blocks.diffusion diffusion_loss ancestral_sample", roundings=2)
def ddpm(d):
    model = exact(lambda x, t: (1 - diffusion.alpha_bar()[t.long(), None]).sqrt() * x)
    return (
        diffusion.ancestral_sample(model, d(4, 8), 500, d.generator),
        diffusion.diffusion_loss(model, d(64, 64, scale=200, shift=300), d.generator),
    )


@case("blocks.transformer TokenTransformer", roundings=4, trains=True)
def transformer(d):
    model = d.model(lambda: TokenTransformer(vocabulary=50, context=9, width=32, layers=2, heads=2))
    return model(d.integers(50, 3, 9), attention_mask(3, 9)).output


@case("blocks.gossip metropolis mixer", roundings=1)
def mixing(d):
    graphs = nx.cycle_graph(200), nx.complete_graph(200), nx.path_graph(200)
    matrices = [gossip.metropolis(graph) for graph in graphs]
    matrices.append(0.9 * matrices[0] + 0.1 / 200)
    return [gossip.mixer(W)(d(200, 4, scale=50, shift=400)) for W in matrices]


@case("evidence Claim judge mean_interval")
def verdicts(d):
    effects = d(200, scale=300, shift=1000)
    outcome = evidence.judge(evidence.Claim("a", "A.", metric="points"), effects)
    return evidence.mean_interval(effects), outcome[:2]


@case("papers.dsgd spectrum consensus_error")
def consensus(d):
    W = d.cast(sum(torch.eye(32).roll(k, 0) for k in (-1, 0, 0, 1)) / 4)
    return dsgd.spectrum(W), dsgd.consensus_error({"w": d(32, 4096, shift=3)})


@case("papers.dsgd replicate node_gradients decentralized_sgd", roundings=4, trains=True)
def decentralized(d):
    model = d.model(lambda: nn.Linear(8, 1))
    batches = [(d(6, 16, 8), d(6, 16, 1)) for _ in range(5)]
    gradients = dsgd.node_gradients(model, F.mse_loss)
    start = dsgd.replicate(model, 6)
    *_, x = dsgd.decentralized_sgd(start, gradients, batches, nx.cycle_graph(6), 0.05)
    return x["weight"]


@case("papers.dil discrete_anchors dcd_loss allocate_blocks chunked_targets target_loss")
def anchors(d):
    labels = torch.arange(3000) % 5
    anchors = dil.discrete_anchors(d(3000, 64, scale=40, shift=120), labels, 5, k=64)
    student, teacher = d.near(32, 64, scale=40, gap=10)
    targets = dil.chunked_targets(dil.allocate_blocks(5, 8, 2, d(5, 64, scale=300)), 8, 64)
    return (
        anchors,
        dil.dcd_loss(teacher, student, d(5, 64), 3, k=64),
        dil.target_loss(student, labels[:32], d.cast(targets)),
    )


@case("papers.dcu linear_probe average_precision distillation")
def audit(d):
    members = torch.arange(300) % 2
    return (
        dcu.linear_probe(d(2, 300, 6, scale=300), members, d(2, 9, 6, scale=300)),
        dcu.average_precision(d(2, 300), members),
        dcu.distillation(*d.near(2, 64, 100, scale=10, gap=0.1)),
    )


@case("papers.dcu pretrain fit_prototype learn_task unlearn", trains=True)
def forgetting(d):
    images = d.cast(50 * d.raw(60, 6) * torch.arange(1, 7))
    data, W = dcu.LocalData(images, torch.arange(60) % 2, torch.arange(60) % 3, 3), nx.path_graph(3)
    generator = dcu.pretrain(images, steps=2, seed=0, components=3, clusters=2, width=8)
    shelf, model = dcu.Shelf(generator, 4), d.model(lambda: dcu.Clients(3, [6, 2]), cast=False)
    short = {"seed": 0, "rounds": 1, "steps": 2}
    prototypes = [dcu.fit_prototype(generator, data, c, W, **short) for c in range(2)]
    for c, prototype in enumerate(prototypes):
        shelf.store(c, prototype, seed=0)
    dcu.learn_task(model, data, None, W, old=[], rate=1e-5, **short)
    dcu.unlearn(model, shelf, 0, [1], W, rate=1e-5, **short)
    return generator.scales, prototypes, model.weights[0]


@case("papers.dispersion condensation dispersion_loss over_layers")
def cone(d):
    states, mask = [d(2, 300, 32, scale=100, shift=200) for _ in range(3)], attention_mask(2, 300)
    losses = [getattr(dispersion, name) for name in dispersion.__all__ if name.endswith("_loss")]
    return (
        dispersion.condensation(states, mask),
        dispersion.mean_cosine(states[0], mask),
        dispersion.mean_offset(states[0], mask),
        dispersion.angular_distance(states[0]),
        [dispersion.over_layers(f, states, mask, generator=d.generator) for f in losses],
    )


@case("papers.gpua sinkhorn procrustes ridge")
def maps(d):
    Q, T = d(500, 8, scale=30), d(500, 6, scale=30)
    scores = d(2000, 10, scale=0.05, shift=0.2)
    return (
        gpua.sinkhorn(scores, 0.005, 100, tolerance=0)[0],
        gpua.procrustes(Q, T),
        gpua.ridge(Q, T),
        gpua.hinges(T, d(5, 6), d.integers(5, 500)),
    )


@case("papers.gpua align")
def alignment(d):
    labels, Y = torch.arange(30) % 3, 100 * d.raw(3, 8)
    X, Z = (d.cast(centres[labels] + 10 * d.raw(30, 8)) for centres in (Y, 100 * d.raw(3, 8)))
    return gpua.align(Z, X, d.cast(Y), replace(gpua.RELEASED, steps=2)).scores(Z, X)


@case("papers.aligng alignment_loss")
def prototypes(d):
    relations, centres = d(64, 128, scale=30), d(12, 128, scale=30)
    return (
        aligng.alignment_loss(relations, centres, d.integers(12, 64)),
        aligng.cosine_logits(relations, centres),
        aligng.similarity_loss(centres),
        aligng.diversity_loss(centres, margin=1e6),
    )


@case("papers.aligng PrototypeFeedback", roundings=4, trains=True)
def feedback(d):
    block = d.model(lambda: aligng.PrototypeFeedback(16).eval())
    return block(d(5, 16, scale=300), d(9, 16), [4, 5])


@case("papers.aligng pack PENet train recall", trains=True)
def scene_graphs(d):
    boxes = d.cast(torch.tensor([0, 0, 600, 600]) + 40 * d.raw(4, 4))
    image = boxes, torch.arange(4), torch.tensor([[0, 1, 2], [3, 2, 1]])
    scenes = aligng.pack([image] * 2, "abcd", "abcdefghijkl", scale=600)
    words = d(4, 8), d(12, 8)
    model = d.model(lambda: aligng.PENet(*words, width=8, dropout=0), cast=False)
    probabilities = d.cast(d.raw(24, 12).softmax(1))
    return aligng.train(model, scenes, steps=2), aligng.recall(
        probabilities, scenes, predicates=[1]
    )


@case("papers.sad second_moment spectrum extreme_rotations sliced_wasserstein")
def anisotropy(d):
    x = d.cast(40 * d.raw(2000, 6) * torch.arange(1, 7))
    geometry, moment = (d.cast(sad.second_moment(part) / 100) for part in (x, x.flip(1)))
    return (
        sad.second_moment(x),
        sad.spectrum(geometry),
        sad.extreme_rotations(geometry, moment),
        sad.sliced_wasserstein(x, d(2000, 6, scale=100)),
    )


@case("papers.sad average_geometry", roundings=2, trains=True)
def geometry(d):
    class Network(nn.Linear):
        def forward(self, x, t):
            return d.cast(1000 * super().forward(x))

    return sad.average_geometry(lambda: Network(4, 4), (4,), 50)


@case("papers.ropa sample from_denoiser", roundings=2)
def parallel_sampling(d):
    velocity, noise, signal = exact(lambda x, t: t[:, None] - x), d(2, 8), diffusion.alpha_bar()
    denoiser = exact(lambda x, t: (1 - signal[t.long(), None]).sqrt() * x)
    return (
        [ropa.sample(velocity, noise, 12, m, tolerance=0).samples for m in ropa.METHODS],
        ropa.sample(velocity, noise, 300, "sequential").samples,
        ropa.sample(*ropa.from_denoiser(denoiser, noise, signal, 20), tolerance=0).samples,
    )


@case("papers.ropa from_scheduler", roundings=2)
def sampling_on_a_schedulers_steps(d):
    from diffusers import DDIMScheduler

    zero_snr = {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    scheduler = DDIMScheduler(prediction_type="v_prediction", **zero_snr)
    denoiser = exact(lambda x, t: t[:, None] / 2000 * x.roll(1, 1))
    return ropa.sample(*ropa.from_scheduler(denoiser, d(2, 8), scheduler, 10), tolerance=0).samples


@case("papers.ropa rmse picard")
def corrections(d):
    return (
        ropa.rmse(d(2, 3072, scale=200), d(2, 3072, scale=200)),
        ropa.picard(d(2, 64, 8, shift=1)),
    )


@case("papers.nova channel_entropy top_tokens")
def token_scores(d):
    x, dense = d(2, 16, 512, scale=200), d(2, 4, 4096, scale=3)
    ratio = nova.scale_ratio(d(64).abs(), d(64).abs())
    return (
        nova.channel_entropy(x),
        nova.fastvar_score(x),
        nova.predictive_entropy(dense),
        nova.top_tokens(d(2, 16), torch.tensor([3, 9])),
        ratio,
        nova.base_keep(4095, d.cast(ratio)) / 4095,
    )


@case("papers.nova resize restore", roundings=1)
def token_cache(d):
    stale = nova.resize(d(2, 4096, 4, scale=100, shift=300), (64, 64), (2, 2))
    return nova.restore(d(7, 4, scale=300), attention_mask(2, 4), stale)


@case("papers.editformer3d pretrain Editor train_editors edit", trains=True)
def editing(d):
    assets = d.cast(d.raw(4, 3, 3, 3, 4).sigmoid())
    backbone = d.model(lambda: editformer3d.Backbone((3, 3, 3), width=8, layers=1), cast=False)
    first = editformer3d.pretrain(backbone, assets, steps=2, learning_rate=0.01, seed=0)
    editor = d.model(lambda: editformer3d.Editor(backbone), cast=False)
    second = editformer3d.train_editors(
        {"D": editor}, assets, assets.flip(0), steps=2, learning_rates={"D": 0.01}, seed=0
    )
    backbone.write.bias.data += 0.6  # so that voxels are filled
    image = editformer3d.render(assets)
    return first, second, editformer3d.edit(editor, assets, image, d(*assets.shape), steps=5)


@case("papers.editformer3d point_scores")
def surfaces(d):
    return editformer3d.point_scores(*(d(99, 3, scale=300) for _ in range(4)), tau=150)


@case("papers.tele_lens token_scores pivot_mean")
def doubt(d):
    logits = d(2, 4, 50_000, scale=4)
    scores = tele_lens.token_scores(logits, d.integers(50_000, 2, 4))
    long = d(2, 8192, scale=3, shift=12)
    return (
        scores,
        tele_lens.pivot_mean(long, attention_mask(2, 8192), 8192),
        tele_lens.normalised_entropy(logits),
    )


@case("papers.tele_lens Probe fit", trains=True)
def probing(d):
    head, h, targets = d(16, 9), d(99, 16, scale=300, shift=1000), d.integers(9, 99)
    probe = d.model(lambda: tele_lens.Probe(head, 4), cast=False)
    return tele_lens.fit(probe, (h, targets), (h, targets), steps=2)(h)


@case("papers.lavida_r1 unmask Estimator log_likelihood tree_search unified_weights")
def masked_diffusion(d):
    logits, x = d(6, 2000, scale=6), torch.zeros(2, 1)

    def model(x, y):
        return logits.expand(len(y), -1, -1)

    y = lavida_r1.unmask(model, x, torch.full((2, 6), lavida_r1.MASK), generator=d.generator)
    views = lavida_r1.Estimator(inverse=True).draw(2, 6, d.generator)
    _, rewards = lavida_r1.tree_search(
        model, x, lambda y: d.cast(y.sum(2)), length=6, branches=4, generator=d.generator
    )
    return (
        y,
        lavida_r1.log_likelihood(model, x, y.tokens, views),
        lavida_r1.unified_weights(rewards),
    )


@case("papers.bao from_turns shaped_rewards turn_advantages pass_at_u involvement")
def turns(d):
    played = attention_mask(8, 12)
    reward, answer = d(8, 12, scale=300).relu() * played, d.integers(2, 8, 12) * played
    episodes = bao.Episodes(reward, answer, 500 * played, torch.zeros(8).long())
    logged = bao.from_turns([[{"answer": True, "reward": float(d(1).abs()), "tokens": 9}]])
    return (
        bao.shaped_rewards(episodes) - reward,
        bao.turn_advantages(reward, episodes.tokens, 4),
        bao.pass_at_u(episodes),
        bao.involvement(episodes),
        logged.reward,
    )


@case("papers.pia consistency_loss dpo_loss")
def personas(d):
    student, teacher = d.near(2, 8, 5000, scale=3, gap=0.3)
    return (
        pia.consistency_loss(student, teacher, attention_mask(2, 8), top_k=5000),
        pia.dpo_loss(*d.near(8, scale=300, gap=30)),
    )


@case("papers.wicat register standardise fit_ridge r_squared")
def widefield(d):
    template = d.cast(torch.tensor([[-0.5, -0.5], [0.5, -0.5], [0, 0.7]]))
    landmarks = d.cast(64 + 60 * template.float() + d.raw(3, 2))
    movie, x = d(6, 128, 128, scale=400, shift=20_000), d(6, 20, 4, scale=300, shift=1000)
    y = d.cast(x[..., :2].float() + 100 * d.raw(6, 20, 2))
    return (
        wicat.register(movie, landmarks, template, 8),
        wicat.standardise(movie),
        wicat.r_squared(wicat.fit_ridge(x, y)(x), y),
    )


@case("papers.wicat WiCAT rms_norm rotate", roundings=4, trains=True)
def movie_features(d):
    model = d.model(lambda: wicat.WiCAT(size=8, width=16, layers=1, heads=2))
    return (
        model.features(d(2, 4, 8, 8)),
        wicat.rms_norm(d(4, 64, scale=300)),
        wicat.rotate(d(600, 16), torch.arange(600)),
    )


@case("papers.wicat pretrain", trains=True)
def movie_pretraining(d):
    model = d.model(lambda: wicat.WiCAT(size=8, width=16, layers=1, heads=2), cast=False)
    return wicat.pretrain(model, d(2, 4, 8, 8, scale=300), steps=2)


@case("papers.orbit viterbi")
def sequences(d):
    path, total = orbit.viterbi(d(2, 300, 4, shift=-20), d(2, 300, 4, 4))
    return total, path[:, :20]
