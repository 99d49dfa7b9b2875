"""The closed form for a product state, Clifford gates and local rotations.

Each derivative inserts a Pauli operator. Pulled back through the Clifford gates it is a signed string,
whose mean on the product state is a product of Bloch components. No state vector is needed.
"""

import threading
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from qview.quantum.local import bloch_vectors, fuse, join_samples, measured_directions
from qview.quantum.paulis import Products, mean_recipe, moment_recipe
from qview.quantum.program import Clifford, Program, Sandwich
from qview.quantum.simd import LANES, load, splat, store, transpose

_planning = threading.Lock()


def sandwich(program: Program) -> Sandwich[Clifford] | None:
    """The program as rotations, Clifford gates and rotations, if it has that shape."""
    found = program.sandwich(Clifford)
    return found and Sandwich(
        found.before, [Clifford(sum((step.gates for step in found.middle), ()))], found.after
    )


def _means(recipe: Products, bloch: Tensor) -> Tensor:
    parents, factors, nodes, signs = (
        torch.from_numpy(array).to(bloch.device)
        for array in (recipe.parents, recipe.factors, recipe.nodes, recipe.signs)
    )
    components = bloch.flatten(1).T.contiguous()
    levels = [torch.ones_like(components[:1])]
    for above, start, stop in zip([0, *recipe.levels], recipe.levels, recipe.levels[1:], strict=False):
        levels.append(
            levels[-1].index_select(0, parents[start:stop] - above)
            * components.index_select(0, factors[start:stop])
        )
    return torch.cat(levels).index_select(0, nodes.flatten()).T.unflatten(1, nodes.shape) * signs


def z_expectations(form: Sandwich[Clifford], n_qubits: int) -> Tensor:
    means = _means(mean_recipe(form.middle[0], n_qubits), bloch_vectors(form.before))
    return (means.unflatten(1, (-1, 3)) * measured_directions(form.after)).sum(dim=-1)


def _derivatives(form: Sandwich[Clifford], n_qubits: int) -> tuple[Products, np.ndarray, Tensor]:
    """The recipe, and for each row where its X, Y, Z start in the recipe's table, and its direction."""
    after = fuse(form.after)
    rows, sites, directions = after.rows, after.qubits, [after.directions]
    if before := any(rotation.rows for rotation in form.before):
        early = fuse(form.before)
        rows, sites = rows + early.rows, sites + [n_qubits + qubit for qubit in early.qubits]
        directions.append(early.directions_after())
    order = np.argsort(rows)
    with _planning:  # or every thread would work out the same recipe
        recipe = moment_recipe(form.middle[0], n_qubits, before)
    return recipe, 3 * np.array(sites)[order], join_samples(directions)[:, order]


def portable_fill(form: Sandwich[Clifford], n_qubits: int, out: Tensor) -> None:
    """In plain torch, with autograd."""
    recipe, sites, directions = _derivatives(form, n_qubits)
    moments = _means(recipe, bloch_vectors(form.before))
    covariance = moments[:, :-1, :-1] - moments[:, :-1, -1:] * moments[:, -1:, :-1]
    places = torch.from_numpy(sites[:, None] + np.arange(3)).to(directions.device).expand_as(directions)
    mixing = directions.new_zeros(*directions.shape[:2], covariance.shape[1]).scatter(2, places, directions)
    mixing = mixing.squeeze(0)  # one matrix product for the whole batch, where it is shared
    out.copy_((covariance @ mixing.mT).mT @ mixing.mT)


def fill(form: Sandwich[Clifford], n_qubits: int, out: Tensor) -> None:
    recipe, sites, directions = _derivatives(form, n_qubits)
    bloch = bloch_vectors(form.before).flatten(1).numpy()
    recipe_arrays = recipe.parents, recipe.factors, recipe.nodes, recipe.signs.astype(bloch.dtype)
    _kernel(bloch, directions.flatten(1).contiguous().numpy(), sites, *recipe_arrays, out.numpy())


@njit(inline="always")
def _side_by_side(values: np.ndarray, first: int, lanes: np.ndarray) -> None:
    for lane in range(LANES):
        sample = min(first + lane, len(values) - 1)
        for place in range(values.shape[1]):
            lanes[place, lane] = values[sample, place]


@njit(inline="always")
def _along(
    direction: np.ndarray, row: int, values: np.ndarray, nodes: np.ndarray, signs: np.ndarray, i: int, j: int
) -> Any:
    """The mean of (Pauli i) times (the row's n.sigma, whose X is Pauli j)."""
    total = splat(values, 0)
    for axis in range(3):
        signed = load(values, nodes[i, j + axis] * LANES) * splat(values, signs[i, j + axis])
        total += signed * load(direction, (3 * row + axis) * LANES)
    return total


@njit(nogil=True, cache=True)
def _kernel(
    bloch: np.ndarray,
    directions: np.ndarray,
    sites: np.ndarray,
    parents: np.ndarray,
    factors: np.ndarray,
    nodes: np.ndarray,
    signs: np.ndarray,
    out: np.ndarray,
) -> None:
    """One sample in each SIMD lane."""
    size = len(sites)
    components, direction = (
        np.empty((bloch.shape[1], LANES), out.dtype),
        np.empty((3 * size, LANES), out.dtype),
    )
    values = np.ones((len(parents), LANES), out.dtype)
    means, flat = np.empty((size, LANES), out.dtype), out.reshape(len(out), -1)
    lower = np.empty((size * (size + 1) // 2, LANES), out.dtype)
    places = np.array(
        [(max(a, b) * (max(a, b) + 1) // 2 + min(a, b)) * LANES for a in range(size) for b in range(size)]
    )
    for first in range(0, len(out), LANES):
        _side_by_side(bloch, first, components)
        if first == 0 or len(directions) > 1:
            _side_by_side(directions, first, direction)
        for node in range(1, len(parents)):
            store(
                values,
                node * LANES,
                load(values, parents[node] * LANES) * load(components, factors[node] * LANES),
            )
        for a in range(size):
            mean = _along(direction, a, values, nodes, signs, len(nodes) - 1, sites[a])
            store(means, a * LANES, mean)
            x = y = z = mean
            for b in range(a + 1):
                if b == 0 or sites[b] != sites[b - 1]:
                    x = _along(direction, a, values, nodes, signs, sites[b], sites[a])
                    y = _along(direction, a, values, nodes, signs, sites[b] + 1, sites[a])
                    z = _along(direction, a, values, nodes, signs, sites[b] + 2, sites[a])
                at = 3 * b * LANES
                moment = (
                    x * load(direction, at)
                    + y * load(direction, at + LANES)
                    + z * load(direction, at + 2 * LANES)
                )
                store(lower, (a * (a + 1) // 2 + b) * LANES, moment - mean * load(means, b * LANES))
        whole = size * size // LANES * LANES if first + LANES <= len(out) else 0
        for entry in range(0, whole, LANES):
            transpose(lower, places, entry, flat, first * size * size + entry, size * size)
        for lane in range(min(LANES, len(out) - first)):
            for entry in range(whole, size * size):
                flat[first + lane, entry] = lower[places[entry] // LANES, lane]
