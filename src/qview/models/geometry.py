"""A batch of molecules as a radius graph, and DimeNet's spherical basis on it."""

import numpy as np
import torch
from numpy.polynomial import chebyshev
from scipy.optimize import brentq
from scipy.special import spherical_jn
from torch import Tensor, nn

from qview.models.blocks import qubits_of
from qview.samples import Molecules


def radius_graph(
    molecules: Molecules, slots: np.ndarray | None, cutoff: float, hydrogens: bool
) -> dict[str, Tensor]:
    """Atoms, and edges source -> target in order of target. `qubit` is each atom's qubit, or -1."""
    kept = molecules.numbers > (0 if hydrogens else 1)
    molecule, atom = np.nonzero(kept)
    positions = molecules.positions[molecule, atom]
    counts = kept.sum(axis=1)
    target, source = _ranges((np.cumsum(counts) - counts)[molecule], counts[molecule])
    offsets = positions[target] - positions[source]
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    near = (lengths < cutoff) & (source != target)
    graph = {
        "numbers": molecules.numbers[molecule, atom].astype(np.int64),
        "molecule": molecule,
        "counts": counts,
        "source": source[near],
        "target": target[near],
        "lengths": lengths[near],
        "directions": offsets[near] / lengths[near, None],
    }
    tensors = {name: torch.from_numpy(values) for name, values in graph.items()}
    if slots is not None:
        tensors["qubit"] = qubits_of(slots, kept.shape[1])[molecule, atom]
    return tensors


def triplets(graph: dict[str, Tensor]) -> dict[str, Tensor]:
    """For each path k -> j -> i with k != i: its two edges, and the cosine between them."""
    source, target = graph["source"].numpy(), graph["target"].numpy()
    degree = np.bincount(target, minlength=len(graph["numbers"]))
    outgoing, incoming = _ranges((np.cumsum(degree) - degree)[source], degree[source])
    onward = source[incoming] != target[outgoing]
    edges = {"incoming": torch.from_numpy(incoming[onward]), "outgoing": torch.from_numpy(outgoing[onward])}
    first, second = (graph["directions"].numpy()[edge.numpy()] for edge in edges.values())
    return edges | {"cosines": torch.from_numpy(np.einsum("ij,ij->i", first, second))}


def padded(graph: dict[str, Tensor], cutoff: float) -> dict[str, Tensor]:
    """Round each size up by at most 3 %, so that few shapes occur and their compiled kernels are reused.

    The added atoms, edges and triplets touch only each other, and belong to one added molecule.
    """
    atoms, edges = len(graph["numbers"]), len(graph["lengths"])
    fill = {"molecule": len(graph["counts"]), "qubit": -1, "lengths": cutoff}
    fill |= {"source": atoms, "target": atoms, "incoming": edges, "outgoing": edges}

    def pad(name: str, values: Tensor) -> Tensor:
        step = 1 << max(0, len(values).bit_length() - 6)
        return torch.cat([values, values.new_full((step - len(values) % step,), fill.get(name, 0))])

    return {name: values if name == "counts" else pad(name, values) for name, values in graph.items()}


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The concatenated ranges start..start+length, and beside each value the number of its range."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner]


def _bessel_zeros(orders: int, count: int) -> np.ndarray:
    zeros = [np.pi * np.arange(1, count + orders)]
    for order in range(1, orders):  # the zeros of one order lie between those of the one before
        brackets = zip(zeros[-1][:-1], zeros[-1][1:], strict=True)
        zeros.append(
            np.array([brentq(lambda x, n=order: spherical_jn(n, x), *bracket) for bracket in brackets])
        )
    return np.array([row[:count] for row in zeros])


class SphericalBasis(nn.Module):
    """Spherical Bessel functions of length times spherical harmonics of angle.

    The Bessel functions are Chebyshev series, exact to rounding. Their closed forms take seconds to
    derive and lose half their digits at bond lengths.
    """

    series: Tensor

    def __init__(self, spherical: int, radial: int) -> None:
        super().__init__()
        self.spherical, self.radial = spherical, radial
        zeros, order = _bessel_zeros(spherical, radial), np.arange(spherical)[:, None]
        norm = np.sqrt(2 * (2 * order + 1) / (4 * np.pi)) / np.abs(spherical_jn(order + 1, zeros))
        nodes = chebyshev.chebpts1(int(zeros.max() / 2) + 26)
        values = norm * spherical_jn(order, zeros * (nodes[:, None, None] + 1) / 2)
        series = chebyshev.chebfit(nodes, values.reshape(len(nodes), -1), len(nodes) - 1)
        self.register_buffer("series", torch.from_numpy(series), persistent=False)

    def of_length(self, scaled: Tensor) -> Tensor:
        """(edges, spherical, radial), for lengths as a share of the cutoff."""
        terms = (2 * scaled.double() - 1).acos()[:, None] * torch.arange(
            len(self.series), device=scaled.device
        )
        return (
            (terms.cos() @ self.series.double()).to(scaled.dtype).unflatten(1, (self.spherical, self.radial))
        )

    def of_angle(self, cosines: Tensor) -> Tensor:
        """(..., spherical) Legendre polynomials."""
        values = [torch.ones_like(cosines), cosines]
        for n in range(1, self.spherical - 1):
            values.append(((2 * n + 1) * cosines * values[n] - n * values[n - 1]) / (n + 1))
        return torch.stack(values[: self.spherical], dim=-1)
