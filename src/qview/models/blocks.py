"""Find the part of a view that belongs to two atoms or particles."""

from torch import Tensor


def as_blocks(view: Tensor, side: int) -> Tensor:
    """(samples, P, P) as (samples, qubits, qubits, side, side), without a copy."""
    return view.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)
