"""What the engines need to know of the device that a tensor is on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

Kernels = Literal["numba", "triton", "torch"]


def kernels_for(device: torch.device) -> Kernels:
    return "numba" if device.type == "cpu" else "triton" if device.type == "cuda" else "torch"


def free_bytes(device: torch.device) -> int | None:
    """A GPU's free memory, with what torch has cached and does not use."""
    if device.type != "cuda":
        return None
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


@lru_cache(maxsize=1024)
def constant(values: tuple, device: torch.device, dtype: torch.dtype = torch.int64) -> Tensor:
    """Made once, since each copy to a GPU waits for all the work before it. Never write to it."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=dtype, device=device)


def chosen(values: Tensor, axis: int, places: Sequence[int]) -> Tensor:
    """Indexing with a list, without the copy to the device."""
    return values.index_select(axis, constant(tuple(places), values.device))


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right in full precision, also where the caller has turned on TF32 or autocast."""
    library = torch.backends.cuda if left.is_cuda else torch.backends.mkldnn
    autocast = torch.is_autocast_enabled("cuda" if left.is_cuda else "cpu")
    if autocast or library.matmul.fp32_precision not in ("none", "ieee"):
        return (left.double() @ right.double()).to(left.dtype)
    return left @ right
