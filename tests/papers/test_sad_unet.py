import math

import pytest
import torch
from torch.testing import assert_close

from reprobook.experiments.sad.unet import UNet, sinusoids


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def test_sinusoids_by_hand():
    expected = [[1, 1, 0, 0], [math.cos(2), math.cos(0.02), math.sin(2), math.sin(0.02)]]
    assert_close(sinusoids(torch.tensor([0, 2]), 4), torch.tensor(expected))


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_it_keeps_the_shape_and_uses_every_weight(levels):
    model, x = UNet(channels=3, width=8, levels=levels), torch.randn(2, 3, 8, 12)
    y = model(x, torch.tensor([3, 700]))
    assert y.shape == x.shape
    y.square().sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in model.parameters())


def test_each_image_depends_on_its_own_step_and_no_other_image():
    model, x, t = UNet(), torch.randn(3, 1, 8, 8), torch.tensor([0, 10, 900])
    assert_close(model(x, t)[1:2], model(x[1:2], t[1:2]))
    assert not torch.allclose(model(x, t)[0], model(x, t.flip(0))[0], atol=1e-3)


def test_only_circular_padding_commutes_with_shifts():
    x, t = torch.randn(1, 1, 8, 8), torch.tensor([5])
    for padding in ("circular", "zeros"):
        model = UNet(padding=padding)
        same = torch.allclose(model(x.roll(2, 3), t), model(x, t).roll(2, 3), atol=1e-5)
        assert same == (padding == "circular")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: UNet(levels=0), "levels"),
        (lambda: UNet(width=6), "width"),
        (lambda: UNet(padding="mirror"), "padding"),
        (lambda: UNet()(torch.ones(1, 64), torch.ones(1)), "x"),
        (lambda: UNet()(torch.ones(1, 2, 8, 8), torch.ones(1)), "x"),
        (lambda: UNet()(torch.ones(1, 1, 7, 8), torch.ones(1)), "x"),
        (lambda: UNet()(torch.ones(2, 1, 8, 8), torch.ones(1)), "t"),
        (lambda: sinusoids(torch.ones(2), 3), "width"),
    ],
)
def test_bad_input_is_named(call, name):
    with pytest.raises(ValueError, match=rf"^{name} "):
        call()
