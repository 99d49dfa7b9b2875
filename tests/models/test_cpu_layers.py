import copy

import pytest
import torch
from torch import nn

from qview.models.cpu_layers import speed_up


@pytest.mark.parametrize(
    ("shape", "outputs", "bias"), [((900, 96), 40, True), ((30, 40, 24), 200, False), ((5, 3), 2, True)]
)
def test_linear_layers_give_torchs_outputs_and_gradients(shape, outputs, bias):
    plain = nn.Linear(shape[-1], outputs, bias)
    speed_up(fast := copy.deepcopy(plain))
    inputs = torch.randn(shape[::-1]).permute(*range(len(shape))[::-1]).requires_grad_()  # not contiguous
    pull = torch.randn(*shape[:-1], outputs)
    found, expected = (
        [layer(inputs), *torch.autograd.grad(layer(inputs), [inputs, *layer.parameters()], pull)]
        for layer in (fast, plain)
    )
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    speed_up(layer := nn.Dropout(0.1))
    ones = torch.ones(999, 1001)
    torch.manual_seed(1)
    dropped = layer(ones)
    for part in range(4):  # each 16 bits of a draw
        assert (dropped.flatten()[part::4] == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert dropped.max() == pytest.approx(1 / 0.9, abs=1e-4)
    assert not torch.equal(layer(ones), dropped)
    torch.manual_seed(1)
    assert torch.equal(layer(ones), dropped) and torch.equal(layer.eval()(ones), ones)
