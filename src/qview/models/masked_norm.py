"""Batch statistics over the real rows alone, without a shape that depends on how many there are."""

import torch
from torch import Tensor, nn


def centred(values: Tensor, real: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The values less their mean, the mean and the variance. `real` is a column of ones and zeros."""
    shares = real / real.sum().clamp(min=1)
    mean = (values * shares).sum(dim=0)
    deviations = values - mean
    return deviations, mean, (deviations.square() * shares).sum(dim=0)


def batch_norm(norm: nn.BatchNorm1d, values: Tensor, real: Tensor) -> Tensor:
    """What `norm` would do to the real rows of (rows, features), were they alone."""
    if not norm.training:
        return norm(values)
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    deviations, mean, variance = centred(values, real)
    with torch.no_grad():
        count = real.sum()
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1).clamp(min=1), norm.momentum)
    return torch.addcmul(norm.bias, deviations, norm.weight * (variance + norm.eps).rsqrt())
