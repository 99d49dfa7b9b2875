import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import qview
from qview.quantum import pennylane_engine, statevector
from qview.quantum.program import Clifford
from tests.support.chemistry import BENZENE, CUBANE, RING, molecules, small_smiles
from tests.support.made_up import random_program, randomised, sprays

programs = st.builds(
    random_program, st.integers(2, 7), st.lists(st.integers(0, 7), max_size=9), st.integers(0, 99)
)


@given(programs, st.booleans())
def test_any_program_agrees_with_pennylane(program, portable):
    found, expected = torch.empty(2, 2, program.n_rows, program.n_rows, dtype=torch.float64)
    with torch.no_grad():
        statevector.fisher(program, found, portable)
    pennylane_engine.fisher(program, expected, "default.qubit")
    assert (found - expected).abs().max() < 1e-11


@given(programs)
def test_the_adjoint_kernel_gives_autograds_gradients(program):
    angles = [step.angles for step in program.steps if not isinstance(step, Clifford)]
    pull = torch.randn(2, program.n_qubits, dtype=torch.float64)
    fast, plain = (
        torch.autograd.grad(statevector.z_expectations(program, torch.float64, p), angles, pull)
        for p in (False, True)
    )
    torch.testing.assert_close(fast, plain, atol=1e-11, rtol=0)


def test_gradients_match_finite_differences():
    circuit, batch = randomised(qview.TwoAtomTwoQubit(5)).double(), molecules("CC=O", "N#CO")
    names = ["theta", "bond", "distance", "readout"]

    def score(*values):
        return torch.func.functional_call(circuit, dict(zip(names, values, strict=True)), (batch,))

    assert torch.autograd.gradcheck(score, [getattr(circuit, name) for name in names])


def test_a_batch_equals_its_samples_one_by_one_on_any_number_of_threads():
    circuit, batch = (
        randomised(qview.TwoAtomTwoQubit()),
        molecules(BENZENE, "O", CUBANE, "[Ne]", RING, *small_smiles(40)),
    )
    singly = torch.cat([qview.fisher(circuit, batch[index]) for index in range(len(batch))])
    for threads in (1, 3):
        torch.set_num_threads(threads)
        assert torch.equal(qview.fisher(circuit, batch), singly)
        assert torch.get_num_threads() == threads
    assert not singly.requires_grad
    assert qview.fisher(circuit, batch[:0]).shape == (0, 60, 60)


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_small_memory_budget_gives_the_same_matrices(monkeypatch, engine):
    circuit, batch = randomised(qview.TwoAtomTwoQubit(6, 3)), molecules(RING, "CO")
    whole = qview.fisher(circuit, batch)
    monkeypatch.setattr(statevector, "VECTOR_BYTES", 8 * 2**6 * 45)
    torch.testing.assert_close(qview.fisher(circuit, batch, engine=engine), whole, atol=2e-6, rtol=0)


def test_twenty_qubits_agree_with_the_occupied_ones_alone():
    large, small = randomised(qview.TwoAtomTwoQubit(20)), qview.TwoAtomTwoQubit(10)
    small.load_state_dict(
        {
            name: value[:10] if name in ("theta", "readout") else value
            for name, value in large.state_dict().items()
        }
    )
    view = qview.fisher(large, molecules("CC(=O)C"))[0]
    assert (
        view[:60, :60] - qview.fisher(small, molecules("CC(=O)C"), dtype=torch.float64)
    ).abs().max() < 1e-5
    assert view[:60, 60:].abs().max() < 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qview.fisher(qview.TwoAtomTwoQubit(21), molecules("O")), "limited to 20 qubits"),
        (
            lambda: qview.fisher(qview.TwoAtomTwoQubit(), molecules("O"), engine="qulacs"),
            "no engine 'qulacs'",
        ),
        (lambda: qview.fisher(qview.TwoAtomTwoQubit(), ["O"]), "takes Molecules, not list"),
        (lambda: qview.TwoAtomTwoQubit(frame="Canonical"), "use 'canonical' or 'file'"),
        (lambda: qview.TwoAtomTwoQubit(layers=0), "layers is 0"),
        (lambda: qview.TwoAtomTwoQubit(10**9), "between 2 and 256"),
    ],
)
def test_bad_arguments_name_their_cause(call, message):
    with pytest.raises(qview.QviewError, match=message):
        call()


@pytest.mark.slow
def test_the_kernels_run_on_a_processor_without_x86_extensions(tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "any_program or adjoint or budget"]
    assert subprocess.run(command, env=os.environ | settings).returncode == 0


def test_views_stay_exact_where_the_caller_has_lowered_torchs_precision():
    circuit, jets = randomised(qview.OneParticleOneQubit()), sprays(64)
    expected = qview.fisher(circuit, jets, dtype=torch.float64)
    with torch.autocast("cpu"):
        assert (qview.fisher(circuit, jets, differentiable=True) - expected).abs().max() < 1e-5
    torch.set_float32_matmul_precision("medium")
    try:
        assert (qview.fisher(circuit, jets, differentiable=True) - expected).abs().max() < 1e-5
    finally:
        torch.set_float32_matmul_precision("highest")
