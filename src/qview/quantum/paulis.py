"""Pauli strings: pulled back through Clifford gates, multiplied, and averaged on a product state.

A string is a row of codes, one for each qubit: 0 for the identity, then X, Y, Z. The product of two
codes is their exclusive or, up to a phase.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from qview.quantum.program import Clifford

# The power of i in the product of two Paulis.
_PHASE = np.array([[0, 0, 0, 0], [0, 0, 1, 3], [0, 3, 0, 1], [0, 1, 3, 0]], np.uint8)


def pulled_back(clifford: Clifford, n_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """C^-1 P C, as codes and signs, for P = X, Y, Z on qubit 0, then on qubit 1, and so on."""
    x, z = (np.kron(np.eye(n_qubits, dtype=bool), np.array(bits, bool)) for bits in ([1, 1, 0], [0, 1, 1]))
    negative = np.zeros(3 * n_qubits, bool)
    for name, (a, *other) in reversed(clifford.gates):
        if name == "H":
            negative ^= x[a] & z[a]
            x[a], z[a] = z[a].copy(), x[a].copy()
        elif name == "S":
            negative ^= x[a] & ~z[a]
            z[a] ^= x[a]
        else:
            (b,) = other
            negative ^= x[a] & z[b] & (x[b] == z[a])
            x[b] ^= x[a]
            z[a] ^= z[b]
    return (x.T ^ 3 * z.T).astype(np.uint8), 1 - 2 * negative.astype(np.int8)


@dataclass(frozen=True, eq=False)
class Products:
    """A recipe for the means of many strings, which shares their common beginnings.

    Node 0 is 1. Node k is node `parents[k]` times Bloch component `factors[k]` (3 * qubit + axis).
    """

    parents: np.ndarray
    factors: np.ndarray
    levels: list[int]
    """Where the nodes with 0, 1, 2, ... factors end. A node's parent lies one level up."""
    nodes: np.ndarray
    """For each string, its node."""
    signs: np.ndarray


@lru_cache(maxsize=8)
def on_device(recipe: Products, device: torch.device) -> list[Tensor]:
    """Its parents, factors, nodes and signs."""
    arrays = recipe.parents, recipe.factors, recipe.nodes, recipe.signs
    with torch.inference_mode(False):
        return [torch.from_numpy(array).to(device) for array in arrays]


def products(codes: np.ndarray, signs: np.ndarray) -> Products:
    width = 3 * codes.shape[1]
    lengths = np.count_nonzero(codes, axis=1)
    qubits = np.argsort(codes == 0, axis=1, kind="stable").astype(np.int16)
    nodes = np.zeros(len(codes), np.int64)
    keys, levels = [np.zeros(1, np.int64)], [1]
    for depth in range(lengths.max()):
        longer = np.flatnonzero(lengths > depth)
        qubit = qubits[longer, depth]
        unique, place = np.unique(
            nodes[longer] * width + 3 * qubit + codes[longer, qubit] - 1, return_inverse=True
        )
        nodes[longer] = levels[-1] + place
        keys.append(unique)
        levels.append(levels[-1] + len(unique))
    parents, factors = np.divmod(np.concatenate(keys), width)
    return Products(parents, factors, levels, nodes, signs)


@lru_cache(maxsize=8)
def mean_recipe(clifford: Clifford, n_qubits: int) -> Products:
    """<X>, <Y>, <Z> of each qubit after the gates."""
    return products(*pulled_back(clifford, n_qubits))


@lru_cache(maxsize=8)
def moment_recipe(clifford: Clifford, n_qubits: int, before: bool) -> Products:
    """Re <P_a P_b> as a square table, whose last row and column are for the identity.

    The P are each qubit's X, Y, Z after the gates and then, if asked for, before them.
    """
    parts = [pulled_back(own, n_qubits) for own in (clifford, Clifford(()))[: 1 + before]]
    codes = np.concatenate([*(part[0] for part in parts), np.zeros((1, n_qubits), np.uint8)])
    signs = np.concatenate([*(part[1] for part in parts), np.ones(1, np.int8)])
    a, b = np.tril_indices(len(codes))
    power = _PHASE.ravel()[4 * codes[a] + codes[b]].sum(axis=1) % 4
    real = np.array([1, 0, -1, 0], np.int8)[power]
    lower = products((codes[a] ^ codes[b]) * (real != 0)[:, None], signs[a] * signs[b] * real)
    place = np.empty((len(codes), len(codes)), np.int64)
    place[a, b] = place[b, a] = np.arange(len(a))
    return Products(
        lower.parents, lower.factors, lower.levels, lower.nodes[place].astype(np.int32), lower.signs[place]
    )
