"""The Particle Transformer's four features of a pair of particles, without float32's rounding noise.

weaver takes the logarithms of a pair's angle and of E² - p². For a massless particle with itself, and for
two particles in one calorimeter tower, those are zero but for rounding, and their logarithms then jump by
up to 15 when the same jet is written another way. Here what float32 cannot resolve counts as zero, which
is what weaver's formulas give in exact arithmetic.
"""

import math

import torch
from torch import Tensor

# weaver's floor under every logarithm.
EPSILON = 1e-8
# Each pair of bounds runs from what may be rounding alone to what is taken as it is. In float32, m² / E²
# is uncertain by a few times 1e-7, and so is an angle in radians.
MASS_BOUNDS = (1e-6, 1e-5)
ANGLE_BOUNDS = (2e-6, 2e-5)


def _resolved(size: Tensor, bounds: tuple[float, float]) -> Tensor:
    """0 up to the first bound, 1 from the second. At a sudden step, rounding would decide the result."""
    low, high = bounds
    share = ((size - low) / (high - low)).clamp(0, 1)
    return torch.exp((1 - share) * math.log(EPSILON)) * (share > 0)


def particle_coordinates(vectors: Tensor, mass2: Tensor) -> Tensor:
    """From (jets, 4, n) px, py, pz, E and (jets, n) m² to (jets, 5, n) pT, mT, rapidity, phi and m²."""
    px, py, pz, energy = vectors.unbind(dim=1)
    mass2 = mass2 * _resolved(mass2 / energy.square().clamp(min=EPSILON), MASS_BOUNDS)
    pt = torch.hypot(px, py).clamp(min=EPSILON)
    mt = (pt.square() + mass2).sqrt()
    return torch.stack([pt, mt, torch.asinh(pz / mt), torch.atan2(py, px), mass2], dim=1)


def pair_features(first: Tensor, second: Tensor) -> Tensor:
    """ln kT, ln z, ln Δ and ln m² as (pairs, 4), from two (pairs, 5) of `particle_coordinates`."""
    (pt1, mt1, y1, phi1, mass1), (pt2, mt2, y2, phi2, mass2) = first.unbind(dim=1), second.unbind(dim=1)
    dy, dphi = y1 - y2, phi1 - phi2
    dphi = dphi - 2 * math.pi * torch.round(dphi / (2 * math.pi))
    delta = torch.hypot(dy, dphi)
    resolved = _resolved(delta, ANGLE_BOUNDS)
    dy, dphi, delta = dy * resolved, dphi * resolved, delta * resolved
    # m² = m1² + m2² + 2 (mT1 mT2 cosh dy - pT1 pT2 cos dphi), rearranged so that no two terms cancel.
    from_masses = mass1 + mass2 + 2 * (mass1 * mt2.square() + mass2 * pt1.square()) / (mt1 * mt2 + pt1 * pt2)
    from_angles = 4 * (mt1 * mt2 * torch.sinh(dy / 2).square() + pt1 * pt2 * torch.sin(dphi / 2).square())
    softer = torch.minimum(pt1, pt2)
    features = [softer * delta, softer / (pt1 + pt2), delta, from_masses + from_angles]
    return torch.stack(features, dim=1).clamp(min=EPSILON).log()
