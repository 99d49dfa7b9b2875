"""The one description of a circuit that every engine reads.

A tensor's first axis runs over samples, and has length 1 where all samples share it.
Rotations are exp(-i t P / 2).
"""

from dataclasses import dataclass
from itertools import groupby

from torch import Tensor

X, Y, Z = range(3)


@dataclass(frozen=True)
class Rotation:
    """One rotation about the same axis on every qubit."""

    axis: int
    angles: Tensor
    """(samples, qubits)"""
    rows: tuple[int, ...] | None = None
    """Each angle's row in the Fisher matrix, or -1 where it has none."""


@dataclass(frozen=True)
class Coupling:
    """IsingXX, IsingYY and IsingZZ, which commute, on each of a sequence of qubit pairs."""

    wires: Tensor
    """(samples, pairs, 2); a pair of equal wires is padding."""
    angles: Tensor
    """(samples, pairs, 3)"""


@dataclass(frozen=True)
class Cnot:
    """A sequence of CNOTs, each as (control, target)."""

    pairs: tuple[tuple[int, int], ...]


Step = Rotation | Coupling | Cnot
Stretch = list[Rotation] | Coupling | Cnot


@dataclass(frozen=True)
class Program:
    """The steps that act on |0...0>, in order, for a batch of samples."""

    n_qubits: int
    n_samples: int
    steps: list[Step]

    @property
    def n_rows(self) -> int:
        return 1 + max(max(step.rows) for step in self.steps if isinstance(step, Rotation) and step.rows)

    def stretches(self) -> list[Stretch]:
        """The steps, with neighbouring rotations gathered into lists."""
        stretches: list[Stretch] = []
        for local, group in groupby(self.steps, key=lambda step: isinstance(step, Rotation)):
            steps: list = list(group)
            stretches += [steps] if local else steps
        return stretches
