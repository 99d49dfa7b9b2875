"""The state-vector engine: any program, up to the qubit limit, in bounded memory."""

from dataclasses import replace
from itertools import combinations
from types import ModuleType

import torch
from torch import Tensor

from qview.quantum import numba_backend, torch_backend
from qview.quantum.program import Program
from qview.quantum.table import GateTable, plan

# What one thread may hold in derivative vectors.
VECTOR_BYTES = 1 << 29


def _backend(table: GateTable, portable: bool) -> ModuleType:
    if table.entries.is_cuda and table.n_rows and not (portable or table.entries.requires_grad):
        from qview.quantum import triton_backend

        if table.n_qubits <= triton_backend.MOST_QUBITS:
            return triton_backend
    return numba_backend if table.entries.is_cpu and not portable else torch_backend


def fisher(program: Program, out: Tensor, portable: bool = False) -> None:
    table = plan(program, out.dtype, derivatives=True)
    backend = _backend(table, portable)
    budget = torch.cuda.mem_get_info(out.device)[0] // 4 if out.is_cuda else VECTOR_BYTES
    vectors = budget // (out.element_size() * 2 << table.n_qubits)
    if backend is torch_backend:
        vectors = max(2, vectors // 4)  # it makes several temporary copies
    # Only the Numba kernels take one sample at a time.
    together = program.n_samples if backend is numba_backend else max(1, vectors // table.n_rows)
    for start in range(0, program.n_samples, together):
        part = slice(start, start + together)
        _in_tiles(
            backend, replace(table, masks=table.masks[part], entries=table.entries[part]), out[part], vectors
        )


def _in_tiles(backend: ModuleType, table: GateTable, out: Tensor, vectors: int) -> None:
    """Where the derivative vectors do not fit together, make them again for each pair of tiles."""
    if table.n_rows <= vectors:
        backend.covariances(table, out)
        return
    tiles = torch.arange(table.n_rows).split(vectors // 2)
    for pair in combinations(tiles, 2):
        rows = torch.cat(pair)
        block = out.new_empty(len(out), len(rows), len(rows))
        backend.covariances(table.restricted(rows.tolist()), block)
        out[:, rows[:, None], rows] = block


def z_expectations(program: Program, dtype: torch.dtype, portable: bool = False) -> Tensor:
    """(samples, qubits) <Z> of each qubit, differentiable."""
    table = plan(program, dtype, derivatives=False)
    probabilities = _backend(table, portable).probabilities(table)
    index = torch.arange(probabilities.shape[1], device=probabilities.device)
    bits = index[:, None] >> torch.arange(program.n_qubits, device=index.device) & 1
    return probabilities @ (1 - 2 * bits).to(dtype)
