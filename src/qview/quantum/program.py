"""The one description of a circuit that every engine reads.

A tensor's first axis runs over samples, and has length 1 where all samples share it.
Rotations are exp(-i t P / 2).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar, cast

from torch import Tensor
from torch.nn.functional import pad

X, Y, Z = range(3)


@dataclass(frozen=True)
class Rotation:
    """One rotation about the same axis on every qubit."""

    axis: int
    angles: Tensor
    """(samples, qubits)"""
    rows: tuple[int, ...] | None = None
    """Each angle's row in the Fisher matrix, or -1 where it has none."""
    used: tuple[int, ...] | None = None
    """The qubits that have a gate here, if not all do. The others' angles are 0."""


@dataclass(frozen=True, eq=False)
class Coupling:
    """IsingXX, IsingYY and IsingZZ, which commute, on each of a sequence of qubit pairs."""

    wires: Tensor
    """(samples, pairs, 2); a pair of equal wires is padding."""
    angles: Tensor
    """(samples, pairs, 3), or (samples, pairs, 1) for ZZ alone."""

    @property
    def only_zz(self) -> bool:
        return self.angles.shape[-1] == 1

    def all_angles(self) -> Tensor:
        return pad(self.angles, (2, 0)) if self.only_zz else self.angles


@dataclass(frozen=True)
class Clifford:
    """A sequence of gates, each a name and wires: H, S, or CNOT with its control first."""

    gates: tuple[tuple[str, tuple[int, ...]], ...]


Step = Rotation | Coupling | Clifford
Stretch = list[Rotation] | Coupling | Clifford
Entangler = TypeVar("Entangler", Coupling, Clifford)


@dataclass(frozen=True)
class Sandwich(Generic[Entangler]):
    before: list[Rotation]
    middle: list[Entangler]
    after: list[Rotation]


@dataclass(frozen=True)
class Program:
    """The steps that act on |0...0>, in order, for a batch of samples."""

    n_qubits: int
    n_samples: int
    steps: list[Step]
    jacobian: Callable[[], Tensor] | None = None
    """Gives (samples, rows, parameters), where the rows are not the parameters themselves."""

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

    def sandwich(self, kind: type[Entangler]) -> Sandwich[Entangler] | None:
        """The program as rotations, steps of one kind, and rotations, if it has that shape."""
        stretches = self.stretches()
        like = next(step.angles for step in self.steps if isinstance(step, Rotation))
        # An idle rotation stands in for a side that has none.
        before, after = (
            cast(list[Rotation], stretches.pop(end))
            if stretches and isinstance(stretches[end], list)
            else [Rotation(Z, like.new_zeros(1, self.n_qubits))]
            for end in (0, -1)
        )
        middle = [step for step in stretches if isinstance(step, kind)]
        return Sandwich(before, middle, after) if len(middle) == len(stretches) else None
