"""The quantum attention circuits at gate level, as PennyLane quantum functions.

Angles and vectors may be NumPy arrays or torch tensors, with a leading batch axis for broadcasting.
"""

from collections.abc import Sequence
from typing import Any

import pennylane as qml

from qview.models.orthogonal import pyramid_wires


def rbs(angle: Any, wires: Sequence[Any]) -> None:
    """The reconfigurable beam splitter: |10> -> cos |10> + sin |01>, and |01> -> cos |01> - sin |10>."""
    for wire in wires:
        qml.Hadamard(wire)
    qml.CZ(wires)
    qml.RY(angle, wires[0])
    qml.RY(-angle, wires[1])
    qml.CZ(wires)
    for wire in wires:
        qml.Hadamard(wire)


def loader_angles(vector: Any) -> list[Any]:
    """Each from an arctangent: an arccosine loses the last sign, and divides by zero on sparse vectors."""
    angles, rest = [], vector[..., -1]
    for place in reversed(range(qml.math.shape(vector)[-1] - 1)):
        angles.append(qml.math.arctan2(rest, vector[..., place]))
        rest = qml.math.sqrt(rest**2 + vector[..., place] ** 2)
    return angles[::-1]


def load(vector: Any, wires: Sequence[Any]) -> None:
    """From |0...0>, the state with amplitude x_k / |x| on wire k alone being excited."""
    qml.PauliX(wires[0])
    for place, angle in enumerate(loader_angles(vector)):
        rbs(angle, wires[place : place + 2])


def pyramid(angles: Any, wires: Sequence[Any]) -> None:
    """The gates of an `OrthogonalLayer` with these angles."""
    for angle, place in zip(angles, pyramid_wires(len(wires)).tolist(), strict=True):
        rbs(angle, wires[place : place + 2])


def attention_coefficient(left: Any, right: Any, angles: Any, wires: Sequence[Any]) -> Any:
    """Measures the first wire, which is excited with probability (left . W right)^2 for unit vectors."""
    load(right, wires)
    pyramid(angles, wires)
    for place, angle in reversed(list(enumerate(loader_angles(left)))):
        rbs(-angle, wires[place : place + 2])
    return qml.expval(qml.Projector([1], wires[0]))
