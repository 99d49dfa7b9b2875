"""DimeNet's spherical basis."""

from functools import cache

import numpy as np
import torch
from numpy.polynomial import chebyshev, legendre
from torch import Tensor, nn


def spherical_bessel(order: int, x: np.ndarray) -> np.ndarray:
    """As the Fourier transform of a Legendre polynomial, which needs no SciPy and cancels nowhere."""
    nodes, weights = _quadrature(16 * int((x.max() + order) / 16 + 3))
    wave = np.cos(x[..., None] * nodes - order * np.pi / 2)
    return wave @ (weights * legendre.Legendre.basis(order)(nodes)) / 2


_quadrature = cache(legendre.leggauss)


def bessel_zeros(orders: int, count: int) -> np.ndarray:
    zeros = [np.pi * np.arange(1, count + orders)]
    for order in range(1, orders):  # the zeros of one order lie between those of the one before
        low, high = zeros[-1][:-1], zeros[-1][1:]
        sign = spherical_bessel(order, low) > 0
        for _ in range(52):
            middle = (low + high) / 2
            below = (spherical_bessel(order, middle) > 0) == sign
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        zeros.append(low)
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
        zeros = bessel_zeros(spherical, radial)
        nodes = chebyshev.chebpts1(int(zeros.max() / 2) + 26)
        values = np.hstack(
            [
                spherical_bessel(order, own * (nodes[:, None] + 1) / 2)
                * (np.sqrt((2 * order + 1) / (2 * np.pi)) / np.abs(spherical_bessel(order + 1, own)))
                for order, own in enumerate(zeros)
            ]
        )
        series = chebyshev.chebfit(nodes, values, len(nodes) - 1)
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
