"""Run gate tables on a GPU. One Triton program keeps one vector in registers through all its gates."""

# Triton reads annotations as its own types, so the kernels have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from qview.quantum.table import ORDINARY, GateTable
from qview.quantum.torch_backend import covariance_of

# A longer vector no longer fits a block's registers; the plain torch back end takes over.
MOST_QUBITS = 12


@triton.jit
def _gate(masks, entries, index, re, im):
    select, flip = tl.load(masks).to(tl.int32), tl.load(masks + 1).to(tl.int32)
    bits = index & select
    for shift in tl.static_range(4):
        bits ^= bits >> (8 >> shift)
    odd = (bits & 1) == 1
    stay_re = tl.where(odd, tl.load(entries + 4), tl.load(entries))
    stay_im = tl.where(odd, tl.load(entries + 5), tl.load(entries + 1))
    cross_re = tl.where(odd, tl.load(entries + 6), tl.load(entries + 2))
    cross_im = tl.where(odd, tl.load(entries + 7), tl.load(entries + 3))
    far_re, far_im = tl.gather(re, index ^ flip, 0), tl.gather(im, index ^ flip, 0)
    new_re = stay_re * re - stay_im * im + cross_re * far_re - cross_im * far_im
    new_im = stay_re * im + stay_im * re + cross_re * far_im + cross_im * far_re
    return new_re, new_im


@triton.jit
def _evolve(
    masks, entries, rows, starts, vectors, n_gates, n_vectors, SIZE: tl.constexpr, STATE: tl.constexpr
):
    """With STATE: evolve the state, and make each derivative vector. Without: finish one of these."""
    sample, index = tl.program_id(0).to(tl.int64), tl.arange(0, SIZE)
    masks += sample * n_gates * 2
    entries += sample * n_gates * 8
    vectors += sample * n_vectors * 2 * SIZE
    if STATE:
        own, gate = vectors + index, tl.program_id(1)
        re = (index == 0).to(vectors.dtype.element_ty)
        im = tl.zeros_like(re)
    else:
        own, gate = vectors + (1 + tl.program_id(1)) * 2 * SIZE + index, tl.load(starts + tl.program_id(1))
        re, im = tl.load(own), tl.load(own + SIZE)
    while gate < n_gates:
        row = tl.load(rows + gate)
        if row < 0:
            if tl.load(masks + 2 * gate + 1) != 0:
                re, im = _gate(masks + 2 * gate, entries + 8 * gate, index, re, im)
        elif STATE:
            made_re, made_im = _gate(masks + 2 * gate, entries + 8 * gate, index, re, im)
            tl.store(own + (1 + row) * 2 * SIZE, made_re)
            tl.store(own + (1 + row) * 2 * SIZE + SIZE, made_im)
        gate += 1
    tl.store(own, re)
    tl.store(own + SIZE, im)


def covariances(table: GateTable, out: Tensor) -> None:
    size, n_rows = 1 << table.n_qubits, table.n_rows
    vectors = out.new_empty(len(out), 1 + n_rows, 2 * size)
    made_at = sorted((row, gate) for gate, row in enumerate(table.rows) if row != ORDINARY)
    rows, starts = (
        torch.tensor(own, dtype=torch.int32, device=out.device)
        for own in (table.rows, [g for _, g in made_at])
    )
    arguments = (
        table.masks.contiguous(),
        table.entries.contiguous(),
        rows,
        starts,
        vectors,
        len(rows),
        1 + n_rows,
        size,
    )
    warps = min(16, max(1, size // 256))
    _evolve[(len(out), 1)](*arguments, True, num_warps=warps)
    _evolve[(len(out), n_rows)](*arguments, False, num_warps=warps)
    out.copy_(covariance_of(vectors))
