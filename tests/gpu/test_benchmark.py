"""The GPU benchmark at a tiny size, so that its first minutes on a GPU are not spent on its own faults."""

import pytest
import torch

from tests.support import cuda_graphs
from tests.support.made_up import tangles


@pytest.mark.slow
def test_it_gives_a_ratio_for_every_variant(monkeypatch):
    from benchmarks import gpu

    cuda_graphs.emulate(monkeypatch)
    monkeypatch.setattr(gpu.peer_fisher, "seconds", lambda *_: (1.0, "cpu"))  # JAX is not installed here
    cpu, molecules, variants = torch.device("cpu"), tangles(24), [gpu.VARIANTS[0], gpu.VARIANTS[2]]
    rows = [
        *gpu.view_rows(molecules, cpu, None, jets=100),
        *gpu.molecule_rows(molecules, cpu, variants, train=16, held_out=8),
        *gpu.jet_rows(cpu, variants, train=8, held_out=8),
    ]
    assert [cells[-1].endswith("x") for cells in rows] == [True, True, False, *[True] * 8]
