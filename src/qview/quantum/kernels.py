"""Numba kernels that run a gate table, one sample at a time so that its vectors stay in cache.

A vector is a row of `vectors`, stored in blocks: LANES real parts, then LANES imaginary parts.
"""

from typing import Any

import numpy as np
from numba import njit

from qview.quantum.simd import LANE_BITS, LANES, load, parity, permute, splat, store, total

BLOCK = 2 * LANES
GATE = 8 * LANES
# Inner products are summed in double precision beyond this many terms.
SPAN = 4096

_lane = np.arange(LANES)
_PARTNER = (_lane[:, None] ^ _lane).astype(np.int32)
_ODD = (np.bitwise_count(_lane[:, None] & _lane) & 1).astype(np.float64)

kernel = njit(nogil=True, cache=True)
inlined = njit(inline="always")


@kernel
def _spread(masks: np.ndarray, entries: np.ndarray, odd_lanes: np.ndarray, spread: np.ndarray) -> None:
    """Each gate's entries lane by lane, for blocks of even and of odd parity."""
    for gate in range(len(masks)):
        odd = load(odd_lanes, (masks[gate, 0] % LANES) * LANES)
        even = splat(spread, 1) - odd
        for part in range(4):
            zero, one = splat(spread, entries[gate, part]), splat(spread, entries[gate, 4 + part])
            store(spread, gate * GATE + part * LANES, zero * even + one * odd)
            store(spread, gate * GATE + (4 + part) * LANES, one * even + zero * odd)


@inlined
def _mix(spread: np.ndarray, at: int, re: Any, im: Any, other_re: Any, other_im: Any) -> tuple[Any, Any]:
    stay_re, stay_im = load(spread, at), load(spread, at + LANES)
    cross_re, cross_im = load(spread, at + 2 * LANES), load(spread, at + 3 * LANES)
    return (
        stay_re * re - stay_im * im + cross_re * other_re - cross_im * other_im,
        stay_re * im + stay_im * re + cross_re * other_im + cross_im * other_re,
    )


@kernel
def _apply(
    masks: np.ndarray, spread: np.ndarray, gate: int, vectors: np.ndarray, source: int, target: int
) -> None:
    select, flip = masks[gate, 0] >> LANE_BITS, masks[gate, 1] >> LANE_BITS
    order = load(_PARTNER, (masks[gate, 1] % LANES) * LANES)
    size = vectors.shape[1]
    source, target = source * size, target * size
    above = -(flip & -flip)
    for count in range(size // BLOCK >> (flip != 0)):
        block = count + (count & above)  # a zero slipped in at flip's lowest bit: each pair comes once
        here, there = block * BLOCK, (block ^ flip) * BLOCK
        re, im = load(vectors, source + here), load(vectors, source + here + LANES)
        far_re, far_im = load(vectors, source + there), load(vectors, source + there + LANES)
        at = gate * GATE + parity(block & select) * 4 * LANES
        new_re, new_im = _mix(spread, at, re, im, permute(far_re, order), permute(far_im, order))
        store(vectors, target + here, new_re)
        store(vectors, target + here + LANES, new_im)
        if flip:
            at = gate * GATE + parity((block ^ flip) & select) * 4 * LANES
            new_re, new_im = _mix(spread, at, far_re, far_im, permute(re, order), permute(im, order))
            store(vectors, target + there, new_re)
            store(vectors, target + there + LANES, new_im)


@kernel
def _evolve(masks: np.ndarray, spread: np.ndarray, rows: np.ndarray, vectors: np.ndarray, state: int) -> None:
    vectors[state] = 0
    vectors[state, 0] = 1
    for gate, row in enumerate(rows):
        if row >= 0:
            _apply(masks, spread, gate, vectors, state, row)
            for later in range(gate + 1, len(rows)):
                if rows[later] < 0 and masks[later, 1]:
                    _apply(masks, spread, later, vectors, row, row)
        elif masks[gate, 1]:
            _apply(masks, spread, gate, vectors, state, state)


@kernel
def _gram(vectors: np.ndarray, gram: np.ndarray) -> None:
    """The lower triangle of vectors @ vectors.T, in 3 x 3 tiles that live in registers."""
    count, size = vectors.shape
    gram[:] = 0
    for start in range(0, size, SPAN):
        for i in range(0, count, 3):
            for j in range(0, i + 1, 3):
                aa = ab = ac = ba = bb = bc = ca = cb = cc = splat(vectors, 0)
                for at in range(start, min(size, start + SPAN), LANES):
                    left, right = i * size + at, j * size + at
                    a, b, c = load(vectors, left), load(vectors, left + size), load(vectors, left + 2 * size)
                    other = load(vectors, right)
                    aa, ba, ca = aa + a * other, ba + b * other, ca + c * other
                    other = load(vectors, right + size)
                    ab, bb, cb = ab + a * other, bb + b * other, cb + c * other
                    other = load(vectors, right + 2 * size)
                    ac, bc, cc = ac + a * other, bc + b * other, cc + c * other
                for row, sums in enumerate(((aa, ab, ac), (ba, bb, bc), (ca, cb, cc))):
                    gram[i + row, j] += total(sums[0])
                    gram[i + row, j + 1] += total(sums[1])
                    gram[i + row, j + 2] += total(sums[2])


@kernel
def covariances(
    masks: np.ndarray,
    entries: np.ndarray,
    rows: np.ndarray,
    spread: np.ndarray,
    vectors: np.ndarray,
    out: np.ndarray,
) -> None:
    """`vectors` holds the derivative vectors, the state, and zeros up to a multiple of 3."""
    state = out.shape[1]
    gram = np.empty((len(vectors), len(vectors)))
    odd_lanes = _ODD.astype(entries.dtype)
    for sample in range(len(out)):
        _spread(masks[sample], entries[sample], odd_lanes, spread)
        _evolve(masks[sample], spread, rows, vectors, state)
        _gram(vectors, gram)
        # Rounding lets the norm drift over a deep circuit, and all vectors drift alike.
        scale = 1 / gram[state, state]
        for i in range(state):
            for j in range(i + 1):
                value = (gram[i, j] - gram[state, i] * gram[state, j] * scale) * scale
                out[sample, i, j] = out[sample, j, i] = value


@kernel
def states(masks: np.ndarray, entries: np.ndarray, spread: np.ndarray, out: np.ndarray) -> None:
    rows = np.full(masks.shape[1], -1)
    odd_lanes = _ODD.astype(entries.dtype)
    for sample in range(len(out)):
        _spread(masks[sample], entries[sample], odd_lanes, spread)
        _evolve(masks[sample], spread, rows, out, sample)


@kernel
def _inverse(masks: np.ndarray, entries: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(entries)
    for gate in range(len(masks)):
        for own in (0, 4):
            partner = own ^ 4 * parity(masks[gate, 0] & masks[gate, 1])
            inverse[gate, own], inverse[gate, own + 1] = entries[gate, own], -entries[gate, own + 1]
            inverse[gate, own + 2], inverse[gate, own + 3] = (
                entries[gate, partner + 2],
                -entries[gate, partner + 3],
            )
    return inverse


@kernel
def _correlate(
    masks: np.ndarray, gate: int, vectors: np.ndarray, before: int, pull: int, sums: np.ndarray
) -> None:
    """Add the gradient of a gate's spread entries, from its input and the pull on its output."""
    select, flip = masks[gate, 0] >> LANE_BITS, masks[gate, 1] >> LANE_BITS
    order = load(_PARTNER, (masks[gate, 1] % LANES) * LANES)
    size = vectors.shape[1]
    lowest = select & -select
    for odd in range(2 if select else 1):
        at = gate * GATE + odd * 4 * LANES
        stay_re, stay_im = load(sums, at), load(sums, at + LANES)
        cross_re, cross_im = load(sums, at + 2 * LANES), load(sums, at + 3 * LANES)
        for count in range(size // BLOCK >> (select != 0)):
            block = count + (count & -lowest)
            block += lowest * (parity(block & select) ^ odd)
            here, there = block * BLOCK, before * size + (block ^ flip) * BLOCK
            pull_re, pull_im = load(vectors, pull * size + here), load(vectors, pull * size + here + LANES)
            re, im = load(vectors, before * size + here), load(vectors, before * size + here + LANES)
            stay_re += pull_re * re + pull_im * im
            stay_im += pull_im * re - pull_re * im
            re, im = permute(load(vectors, there), order), permute(load(vectors, there + LANES), order)
            cross_re += pull_re * re + pull_im * im
            cross_im += pull_im * re - pull_re * im
        for part, value in enumerate((stay_re, stay_im, cross_re, cross_im)):
            store(sums, at + part * LANES, value)


@kernel
def _step_back(
    masks: np.ndarray,
    inverse: np.ndarray,
    gate: int,
    vectors: np.ndarray,
    own: int,
    pull: int,
    sums: np.ndarray,
) -> None:
    _apply(masks, inverse, gate, vectors, own, own)
    _correlate(masks, gate, vectors, own, pull, sums)
    _apply(masks, inverse, gate, vectors, pull, pull)


@kernel
def _collect(masks: np.ndarray, sums: np.ndarray, odd_lanes: np.ndarray, gradient: np.ndarray) -> None:
    """The transpose of `_spread`."""
    for gate in range(len(masks)):
        odd = load(odd_lanes, (masks[gate, 0] % LANES) * LANES)
        even = splat(sums, 1) - odd
        for part in range(4):
            zero, one = load(sums, gate * GATE + part * LANES), load(sums, gate * GATE + (4 + part) * LANES)
            gradient[gate, part] = total(zero * even + one * odd)
            gradient[gate, 4 + part] = total(one * even + zero * odd)


@kernel
def state_gradients(
    masks: np.ndarray, entries: np.ndarray, spread: np.ndarray, pairs: np.ndarray, out: np.ndarray
) -> None:
    """The adjoint method. `pairs` holds each sample's final state and the pull on it, and is used up."""
    odd_lanes = _ODD.astype(entries.dtype)
    sums = np.empty_like(spread)
    for sample in range(len(out)):
        own = masks[sample]
        _spread(own, _inverse(own, entries[sample]), odd_lanes, spread)
        sums[:] = 0
        for gate in range(len(own) - 1, -1, -1):
            if own[gate, 1]:
                _step_back(own, spread, gate, pairs[sample], 0, 1, sums)
        _collect(own, sums, odd_lanes, out[sample])
