"""`qview.fisher(..., differentiable=True)` on one core: its backward pass beside its forward pass."""

import ctypes
import re
from pathlib import Path

import torch

import qview
from benchmarks.timing import best_of, on_cores, shown

HEADER = ["circuit", "forward, per sample", "backward", "ratio", "peak memory of both, over forward's"]


def peak_growth(work):
    """In resident memory, which also counts what Numba and NumPy allocate."""

    def status(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def measured(name, circuit, samples):
    pull = torch.randn(len(samples), circuit.n_rows, circuit.n_rows)

    def forward():
        return qview.fisher(circuit, samples, differentiable=True)

    def both():
        forward().backward(pull)

    first, whole = (seconds / len(samples) for seconds in best_of(forward, both, repeats=5))
    return [
        name,
        shown(first),
        shown(whole - first),
        f"{whole / first - 1:.1f}x",
        f"{peak_growth(both) / peak_growth(forward):.1f}x",
    ]


def rows(molecules, jets):
    with on_cores(1):
        yield measured("2A2Q", qview.TwoAtomTwoQubit(seed=0), molecules[:1000])
        yield measured("bond graph, 29 qubits", qview.BondGraphCircuit(seed=0), molecules[:500])
        yield measured("1P1Q", qview.OneParticleOneQubit(seed=0), jets[:4000])
