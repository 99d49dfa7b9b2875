"""Find the part of a view that belongs to two atoms or particles."""

import numpy as np
import torch
from torch import Tensor


def qubits_of(slots: np.ndarray, items: int) -> Tensor:
    """Invert (samples, qubits) -> item into (samples, items) -> qubit. Both use -1 for none."""
    qubits = np.full((len(slots), items + 1), -1)
    np.put_along_axis(qubits, np.where(slots < items, slots, -1), np.arange(slots.shape[1]), axis=1)
    return torch.from_numpy(qubits[:, :items])


def as_blocks(view: Tensor, side: int) -> Tensor:
    """(samples, P, P) as (samples, qubits, qubits, side, side), without a copy."""
    return view.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)
