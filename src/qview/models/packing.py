"""The inputs of many samples, made once, from which any batch is gathered on the device that holds them.

The host knows every sample's sizes, so it knows a batch's shapes without asking the device.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Packed:
    rows: Tensors
    """One row for each sample."""
    flat: Tensors = field(default_factory=dict)
    """The atoms or edges of all samples, one after another."""
    sizes: np.ndarray | None = None
    """(samples, kinds): how many items of each kind a sample has."""
    expand: Callable[..., Tensors] | None = None
    """Makes further inputs from a batch's rows, `flat`, and the padded number of each kind of item."""

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in (*self.rows.values(), *self.flat.values()))

    def to(self, device: torch.device) -> "Packed":
        rows, flat = ({name: own.to(device) for name, own in part.items()} for part in (self.rows, self.flat))
        return replace(self, rows=rows, flat=flat)

    def batch(self, places: np.ndarray, on_device: Tensor) -> Tensors:
        return self._expanded(
            {name: own.index_select(0, on_device) for name, own in self.rows.items()}, places
        )

    def whole(self) -> Tensors:
        return self._expanded(self.rows, slice(None))

    def _expanded(self, rows: Tensors, places: np.ndarray | slice) -> Tensors:
        if self.expand is None or self.sizes is None:
            return rows
        return self.expand(rows, self.flat, *map(padded_size, self.sizes[places].sum(axis=0).tolist()))


def padded_size(size: int) -> int:
    """Larger by at least 1 and at most 3 %, so that few shapes occur and their kernels are reused."""
    step = 1 << max(0, size.bit_length() - 6)
    return size + step - size % step


def spread(counts: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For each of `size` items, its owner and its rank there. The last owner gets what is left."""
    ends = counts[:-1].cumsum(0)
    starts = torch.cat([ends.new_zeros(1), ends])
    owner = torch.repeat_interleave(starts.diff(append=ends.new_full((1,), size)), output_size=size)
    return owner, torch.arange(size, device=counts.device) - starts.index_select(0, owner)
