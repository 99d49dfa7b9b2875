import copy

import awkward as ak
import numpy as np
import pytest
import torch
from weaver.nn.model.ParticleTransformer import Attention as StockAttention
from weaver.nn.model.ParticleTransformer import ParticleTransformer as Stock
from weaver.nn.model.ParticleTransformer import pairwise_lv_fts_pp
from weaver.utils.nn.optimizer.ranger import Ranger as StockRanger

import qview
from qview.models.attention_fusion import PairBias, ViewTokens
from qview.models.cpu_attention import Attention
from qview.models.part import ParticleTransformer
from qview.training.optimizers import Ranger
from tests.support.collider import cartesian, polar_jets, same_names, toy_jets, write_jets, write_root
from tests.support.made_up import turn_off_dropout


@pytest.fixture(scope="module")
def jets(tmp_path_factory):
    """Their particles are massive, so that weaver's float32 has no noise in ln m²."""
    branches = toy_jets(12, most=13)
    branches["part_energy"] = branches["part_energy"] * np.float32(1.01)
    return qview.read_jets(write_root(tmp_path_factory.mktemp("part") / "jets.root", branches), 10)


def inputs(model, jets, n_qubits=10):
    circuit = qview.OneParticleOneQubit(n_qubits, seed=0)
    return model.tensors(jets, circuit.place(jets)) | {"view": qview.fisher(circuit, jets)}


@pytest.mark.parametrize(
    ("features", "plain", "fused"), [("kin", 2_140_606, 2_285_606), ("full", 2_142_454, 2_287_454)]
)
def test_parameter_counts_are_the_papers(features, plain, fused):
    model = ParticleTransformer(features=features)
    assert sum(map(torch.numel, model.parameters())) == plain
    model.tokens = ViewTokens()
    assert sum(map(torch.numel, model.parameters())) == fused


@pytest.mark.parametrize("training", [False, True])
def test_outputs_and_gradients_are_weavers(jets, training):
    model = ParticleTransformer(features="full").train(training)
    stock = Stock(17, 2, trim=False, use_pre_activation_pair=False).train(training)
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    stock.load_state_dict(model.state_dict())
    turn_off_dropout(model)
    turn_off_dropout(stock)
    own = model.tensors(jets)
    found, expected = model(**own), stock(own["features"], own["vectors"], own["real"][:, None])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    found.square().sum().backward(), expected.square().sum().backward()
    gradients = [{name: value.grad for name, value in net.named_parameters()} for net in (model, stock)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)
    statistics = [
        {name: own for name, own in net.named_buffers() if "running" in name} for net in (model, stock)
    ]
    torch.testing.assert_close(*statistics)


def with_shared_towers(jets):
    """Each jet's second particle points where its first does, as in one calorimeter tower."""
    index = ak.local_index(jets["pt"])
    return jets | {name: jets[name][index * (index != 1)] for name in ("eta", "phi")}


def in_single_precision(path, columns):
    return qview.read_jets(write_jets(path, columns), 10, same_names(columns))


@pytest.mark.parametrize(("mass", "scale"), [(0.0, 1), (0.0, 20), (0.14, 1)])
def test_a_prediction_does_not_depend_on_how_the_jet_is_written(tmp_path, mass, scale):
    """A file of float32 px, py, pz and E holds a hard pion's mass to a few per cent only."""
    jets = polar_jets(60) if mass else with_shared_towers(polar_jets(60))
    jets |= {"pt": scale * jets["pt"], "mass": 0 * jets["pt"] + mass}
    model = ParticleTransformer(embed=[16], pair_embed=[16], heads=2, blocks=1, class_blocks=1)
    forms = [jets, jets | {"phi": jets["phi"] % (2 * np.pi)}, cartesian(jets, mass)]
    inputs = [model.tensors(in_single_precision(tmp_path / "jets.h5", columns)) for columns in forms]
    for _ in range(20):  # for the batch norms' statistics
        model(**inputs[0])
    plain, other_range, by_components = (model.eval()(**own) for own in inputs)
    torch.testing.assert_close(other_range, plain, atol=5e-6, rtol=0)
    torch.testing.assert_close(by_components, plain, atol=3e-3 if mass else 5e-6, rtol=0)


@pytest.mark.parametrize("mass", [0.0, 5.0])
def test_pair_features_are_weavers_in_double_precision(tmp_path, mass):
    jets = cartesian(polar_jets(60) if mass else with_shared_towers(polar_jets(60)), mass)
    exact = torch.tensor(np.stack([jets[name][:, :4].to_numpy() for name in ("px", "py", "pz", "energy")], 1))
    first, second = torch.tril_indices(4, 4)
    expected = pairwise_lv_fts_pp(exact[..., first], exact[..., second])
    model, seen = ParticleTransformer(blocks=1).eval(), []
    model.pair_embed.embed[0].register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    model(**model.tensors(qview.read_jets(write_jets(tmp_path / "jets.h5", jets), 4, same_names(jets))))
    found = seen[0][:600].reshape(60, 10, 4).mT
    torch.testing.assert_close(found, expected.float(), atol=5e-3, rtol=0)


def test_token_i_is_rows_3i_to_3i_plus_2():
    tokens, view = ViewTokens().eval(), torch.randn(2, 30, 30)
    changed = view.clone()
    changed[:, 12:15] += torch.randn(3, 30)
    assert (tokens(view) != tokens(changed)).any(dim=2)[0].tolist() == [token == 4 for token in range(10)]


@pytest.mark.parametrize("fusion", ["tokens", "pair_bias"])
def test_a_missing_particles_rows_are_masked_and_a_real_ones_are_not(jets, fusion):
    model = ParticleTransformer(blocks=2)
    setattr(model, fusion, ViewTokens() if fusion == "tokens" else PairBias())
    if model.pair_bias:
        torch.nn.init.normal_(model.pair_bias.output.weight)
    own = inputs(model.eval(), jets)
    missing = ~own["occupied"].repeat_interleave(3, dim=1)[..., None]
    assert missing.any()
    noise = torch.randn(12, 30, 30)
    assert torch.equal(model(**own | {"view": own["view"] + noise * missing}), model(**own))
    assert not torch.allclose(model(**own | {"view": own["view"] + noise * ~missing}), model(**own))


@pytest.mark.parametrize("n_qubits", [4, 10])
def test_the_pair_bias_starts_as_the_backbone_and_learns(jets, n_qubits):
    model = ParticleTransformer(blocks=1).eval()
    plain = model(**model.tensors(jets))
    model.pair_bias = PairBias()
    fused = model(**inputs(model, jets, n_qubits))
    torch.testing.assert_close(fused, plain)
    fused.square().sum().backward()
    assert model.pair_bias.output.weight.grad.abs().max() > 0


def test_the_pair_bias_is_normalised_over_real_pairs_alone_and_is_zero_elsewhere():
    bias, view = PairBias(), torch.randn(3, 12, 12)
    for parameter in bias.parameters():
        torch.nn.init.normal_(parameter)
    occupied, plain = torch.arange(4) < torch.tensor([[4], [1], [2]]), copy.deepcopy(bias)
    pairs = [(jet, i, j) for jet, size in enumerate([4, 1, 2]) for i in range(size) for j in range(size)]
    blocks = torch.stack([view[jet, 3 * i : 3 * i + 3, 3 * j : 3 * j + 3].flatten() for jet, i, j in pairs])
    expected = torch.zeros(3, 4, 4, 8)
    expected[tuple(zip(*pairs, strict=True))] = plain.output(plain.hidden(plain.norm(blocks)).relu())
    torch.testing.assert_close(bias(view, occupied), expected.permute(0, 3, 1, 2), atol=1e-4, rtol=1e-4)


def test_attention_drops_as_much_as_weavers():
    tokens, absent = torch.randn(1, 5, 16).expand(4000, -1, -1), (torch.arange(5) > 3).expand(4000, -1)
    stock = StockAttention(16, 2, dropout=0.3)
    (own := Attention(16, 2, dropout=0.3)).load_state_dict(stock.state_dict())
    found, expected = (torch.std_mean(one(tokens, tokens, tokens, absent)[0], dim=0) for one in (own, stock))
    torch.testing.assert_close(found, expected, atol=0.02, rtol=0)
    assert expected[0].mean() > 0.05


def test_ranger_is_weavers():
    own, stock = (torch.nn.Parameter(torch.linspace(-2, 3, 9, dtype=torch.float64)) for _ in range(2))
    for parameter, optimizer in ((own, Ranger([own], 0.05)), (stock, StockRanger([stock], 0.05))):
        for _ in range(40):
            parameter.grad = parameter.detach() ** 3
            optimizer.step()
    assert (own - torch.linspace(-2, 3, 9)).abs().max() > 0.3
    torch.testing.assert_close(own, stock)
