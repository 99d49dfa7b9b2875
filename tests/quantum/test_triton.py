"""The GPU kernels without a GPU: run in Triton's interpreter, and compiled for an H100."""

import os
import subprocess
import sys

import pytest

triton = pytest.importorskip("triton")

INTERPRETED = """
import torch, qview
from qview.quantum import statevector, table, triton_backend
from tests.quantum.test_engines import random_program
from tests.support.chemistry import RING, molecules
from tests.support.oracles import randomised

circuit = randomised(qview.TwoAtomTwoQubit())
with torch.no_grad():
    cases = [(circuit.program(circuit.encoded(molecules(RING))), torch.float32, 1e-5)]
    cases += [(random_program(n, [0, 3, 7, 5, 6, 1, 4, 7], n), torch.float64, 1e-12) for n in (2, 5)]
    for program, dtype, tolerance in cases:
        found, expected = torch.zeros(2, program.n_samples, program.n_rows, program.n_rows, dtype=dtype)
        triton_backend.covariances(table.plan(program, dtype, derivatives=True), found)
        statevector.fisher(program, expected)
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
"""


def test_the_kernels_give_the_cpus_matrices():
    subprocess.run(
        [sys.executable, "-c", INTERPRETED], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True
    )


@pytest.mark.parametrize("state", [True, False])
def test_the_kernels_compile(state, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from qview.quantum.triton_backend import _evolve

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = ["*i64", "*fp32", "*i32", "*i32", "*fp32", "i32", "i32", "constexpr", "constexpr"]
    source = ASTSource(
        _evolve, dict(zip(_evolve.arg_names, types, strict=True)), {"SIZE": 1024, "STATE": state}
    )
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
