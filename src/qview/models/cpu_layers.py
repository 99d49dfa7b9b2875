"""Faster stand-ins, on the CPU, for the two layers in which the backbones spend their time."""

from typing import Any

import torch
from torch import Tensor, nn

# Below this many multiplications, the call's overhead outweighs the gain.
SMALLEST_PRODUCT = 1 << 21


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left @ right.T + bias through oneDNN. MKL, torch's default, leaves AVX-512 unused on AMD."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


class _LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, pull: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        flat_pull, flat = pull.flatten(0, -2).contiguous(), inputs.flatten(0, -2).contiguous()
        # oneDNN copies its left operand, so that is the narrower one.
        narrow = flat_pull.shape[1] <= flat.shape[1]
        return (
            _product(flat_pull, weight.T).view(inputs.shape) if needed[0] else None,
            _product(flat_pull.T, flat.T) if narrow else _product(flat.T, flat_pull.T).T,
            flat_pull.sum(dim=0) if needed[2] else None,
        )


def by_hand(inputs: Tensor) -> bool:
    """The compiler has its own ways."""
    return inputs.is_cpu and not torch.compiler.is_compiling()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    single = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    suited = by_hand(inputs) and single and torch.backends.mkldnn.is_available()
    if suited and inputs.dim() > 1 and inputs.numel() * len(weight) >= SMALLEST_PRODUCT:
        return _LinearFunction.apply(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def dropout(inputs: Tensor, rate: float, training: bool) -> Tensor:
    """Takes four decisions from each 64 random bits. The rate is rounded to a multiple of 2^-16."""
    dropped = round(rate * 2**16)
    if not (training and by_hand(inputs) and 0 < dropped < 2**16):
        return nn.functional.dropout(inputs, rate, training)
    bits = torch.empty(-(-inputs.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: inputs.numel()].view(inputs.shape).float()
    return (inputs * draws.ge_(dropped - 2**15).mul_(2**16 / (2**16 - dropped))).to(inputs.dtype)


class Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        return dropout(inputs, self.p, self.training)


def speed_up(network: nn.Module) -> None:
    """In place; parameters and their names stay as they are."""
    stand_ins: dict[type, type] = {nn.Dropout: Dropout, nn.Linear: Linear}
    for module in network.modules():
        module.__class__ = stand_ins.get(type(module), type(module))
