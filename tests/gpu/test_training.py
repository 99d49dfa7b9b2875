"""Every shortcut of the training loop against the plain loop on the CPU."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
import torch

import qview
from qview.models.dimenet import DimeNetPlusPlus
from qview.training import lanes, learner
from qview.training.loop import Checkpointing, Paused
from qview.training.passes import Shortcuts
from tests.support import cuda_graphs
from tests.support.made_up import InMemory, randomised, run_of, specks, sprays, tangles, turn_off_dropout

DIMENET = {"hidden": 8, "blocks": 1, "interaction": 4, "output": 8, "spherical": 3, "radial": 3}
PART = {"features": "kin", "embed": [8], "pair_embed": [4], "heads": 2, "blocks": 1, "class_blocks": 1}
GRAPHS, CPU = Shortcuts(resident=True, cuda_graphs=True), torch.device("cpu")
CASES = {
    "molecules": (tangles, None, "classical", None, DIMENET),
    "gate": (tangles, qview.TwoAtomTwoQubit, "quiver", "gate", DIMENET),
    "channels, shuffled": (tangles, qview.BondGraphCircuit, "shuffled", "channels", DIMENET),
    "joint": (tangles, qview.TwoAtomTwoQubit, "joint", "channels", DIMENET),
    "tokens": (sprays, qview.OneParticleOneQubit, "quiver", "tokens", PART),
    "pair, joint": (sprays, qview.OneParticleOneQubit, "joint", "pair", PART),
    "qvit": (specks, None, "qvit", None, {}),
}


def training(case, device, shortcuts, path, dropout=False, deadline=torch.inf, different=3, **settings):
    make, circuit, *rest = CASES[case]
    # Few different samples, so that shapes recur. The weights tell batches of one shape apart.
    samples = replace(make(different)[np.arange(60) % different], weights=np.linspace(0.2, 2, 60))
    circuit = circuit and randomised(circuit(4))
    optimizer = "ranger" if make is sprays else "adam"
    recipe = {
        "epochs": 2,
        "batch_size": 4,
        "schedule": "one_cycle",
        "optimizer": optimizer,
        "learning_rate": 0.01,
    }
    run = run_of(InMemory(samples, 18), device, shortcuts, circuit, *rest, **recipe | settings)
    if not dropout:
        turn_off_dropout(run.learner)
    return run.training(Checkpointing(path, "any", deadline=deadline))


def outcome(trained):
    """Losses and predictions. Weights may differ where a gradient is rounding noise, which Adam magnifies."""
    losses = [row["train_loss"] for row in trained.record.history]
    return torch.tensor([*losses, *trained.predict(trained.validation).values])


def finished(*arguments, **settings):
    (trained := training(*arguments, **settings)).run()
    return outcome(trained)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return cache(
        lambda case, **own: finished(case, CPU, Shortcuts(), tmp_path_factory.mktemp("plain") / "c", **own)
    )


def assert_alike(found, expected, tolerance=5e-3):
    assert expected[2:].std() > 1e-3
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("case", list(CASES)[:-1])
def test_resident_inputs_and_graphs(device, case, plain, tmp_path):
    before = cuda_graphs.Graph.replays
    assert_alike(
        finished(case, device, GRAPHS, tmp_path / "c"), plain(case), 5e-3 if device.type == "cuda" else 1e-6
    )
    assert device.type == "cuda" or cuda_graphs.Graph.replays > before + 10


@pytest.mark.parametrize("case", ["gate", "tokens"])
def test_a_split_of_many_windows_or_too_large_for_the_device(device, case, plain, tmp_path, monkeypatch):
    expected = plain(case, shuffle_window=8)
    assert_alike(finished(case, device, GRAPHS, tmp_path / "a", shuffle_window=8), expected)
    monkeypatch.setattr(learner, "free_bytes", lambda _: 1000)
    assert_alike(finished(case, device, GRAPHS, tmp_path / "b"), plain(case))
    next((crowded := training(case, device, GRAPHS, tmp_path / "c")).steps())
    assert next(crowded.train.batches()).window.resident is None


@pytest.mark.parametrize("case", ["gate", "tokens"])
def test_a_step_never_waits_for_the_device(device, case, tmp_path):
    own = training(case, device, Shortcuts(resident=True), tmp_path / "c")
    next(steps := own.steps())
    if device.type == "cpu":
        batch = next(own.train.batches())
        places = torch.from_numpy(batch.places)
        with cuda_graphs.NoWaiting():
            assert own.passes.backward(batch.window.resident.batch(batch.places, places)).shape == ()
        return
    torch.cuda.set_sync_debug_mode("error")
    try:
        for _ in range(8):
            next(steps)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("case", ["gate", "tokens"])
def test_compiled_passes(device, case, plain, tmp_path, monkeypatch):
    """The rehearsal traces the network as one graph, and leaves out only the generation of code."""
    torch.compiler.reset()
    backend = "inductor" if device.type == "cuda" else "aot_eager"
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend=backend))
    shortcuts = Shortcuts(resident=True, cuda_graphs=device.type == "cuda", compile=True)
    with torch._dynamo.config.patch(recompile_limit=4):  # batches of under 16 edges are special
        assert_alike(finished(case, device, shortcuts, tmp_path / "c", different=6), plain(case, different=6))


class Doubled(DimeNetPlusPlus):
    def tensors(self, molecules, slots):
        return super().tensors(replace(molecules, positions=2 * molecules.positions), slots)


def test_a_backbone_of_ones_own_makes_its_own_batches(device, tmp_path, monkeypatch):
    case = (tangles, None, "classical", None, {"backbone": f"{__name__}:Doubled", "options": DIMENET})
    monkeypatch.setitem(CASES, "own", case)
    expected = finished("own", CPU, Shortcuts(), tmp_path / "a")
    assert_alike(finished("own", device, GRAPHS, tmp_path / "b"), expected)


def test_images(device, plain, tmp_path):
    assert_alike(finished("qvit", device, Shortcuts(resident=True), tmp_path / "c"), plain("qvit"))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_generated_code_on_the_cpu(case, plain, tmp_path):
    torch.compiler.reset()
    assert_alike(finished(case, CPU, Shortcuts(compile=True), tmp_path / "c"), plain(case))


@pytest.mark.parametrize("case", ["channels, shuffled", "pair, joint", "gate", "tokens"])
def test_reduced_precision_is_near_and_not_the_same(device, case, plain, tmp_path):
    found = finished(
        case, device, Shortcuts(True, device.type == "cuda"), tmp_path / "a", precision="bfloat16"
    )
    assert_alike(found, plain(case), 0.15)
    assert (found - plain(case)).abs().max() > 1e-4
    assert_alike(finished(case, device, GRAPHS, tmp_path / "b", precision="tf32"), plain(case), 0.05)


def test_runs_side_by_side_and_in_pieces_end_as_they_do_alone(device, tmp_path):
    """With dropout, so each must keep its own random numbers."""
    settings = [("tokens", 0), ("gate", 1), ("tokens", 2)]
    results = {}

    def steps(case, seed, deadline):
        own = training(case, device, GRAPHS, tmp_path / f"{seed}", True, deadline, seed=seed)
        yield from own.steps()
        results[seed] = outcome(own)

    for _ in range(2):
        with pytest.raises(Paused):
            lanes.side_by_side((steps(*own, 0) for own in settings), 2, device)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["0", "1"]
    lanes.side_by_side((steps(*own, torch.inf) for own in settings), 2, device)
    for case, seed in settings:
        alone = finished(case, device, Shortcuts(), tmp_path / f"alone{seed}", True, seed=seed)
        assert_alike(results[seed], alone, 5e-3 if device.type == "cuda" else 1e-7)
