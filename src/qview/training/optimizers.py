"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

LOOKAHEAD_STEPS = 6
RANGER_EPSILON = 1e-5


class Ranger(torch.optim.Adam):
    """RAdam inside Lookahead. The slow weights are optimiser state, so checkpoints hold them.

    RAdam is Adam with a rate and an epsilon that follow the step, and only Adam has a fused kernel.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(parameters, lr, betas=(0.95, 0.999), eps=RANGER_EPSILON, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        fast, rate, (first, second) = group["params"], group["lr"], group["betas"]
        if "slow" not in group:
            group.update(slow=[own.clone() for own in fast], taken=0)
        taken = group["taken"] = group["taken"] + 1
        trust = _rectifier(second, taken)
        group.update(lr=rate * trust, eps=RANGER_EPSILON / math.sqrt(1 - second**taken))
        super().step()
        group["lr"] = rate
        if not trust:  # the first steps use momentum alone
            moved = [own for own in fast if own.grad is not None]
            momenta = [self.state[own]["exp_avg"] for own in moved]
            torch._foreach_add_(moved, momenta, alpha=-rate / (1 - first**taken))
        if taken % LOOKAHEAD_STEPS == 0:
            group["slow"] = [slow.to(own.device) for slow, own in zip(group["slow"], fast, strict=True)]
            torch._foreach_lerp_(group["slow"], fast, 0.5)
            torch._foreach_copy_(fast, group["slow"])


def _rectifier(beta: float, step: int) -> float:
    longest = 2 / (1 - beta) - 1
    length = longest - 2 * step * beta**step / (1 - beta**step)
    if length <= 5:
        return 0
    return math.sqrt((length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length))


def optimizer(name: str, parameters: list[nn.Parameter], rate: float) -> torch.optim.Optimizer:
    return Ranger(parameters, rate) if name == "ranger" else torch.optim.Adam(parameters, rate, fused=True)


def rate_factor(schedule: str, step: int, steps_per_epoch: int, epochs: int) -> float:
    """The share of the peak rate. A pure function of the step, so there is no state to restore."""
    if schedule == "flat_decay":
        decaying = max(1, round(0.3 * epochs))
        return (
            0.01 ** (max(0, step // steps_per_epoch + 1 - (epochs - decaying)) / decaying)
            if epochs > 1
            else 1
        )
    if schedule == "one_cycle":
        done = step / (steps_per_epoch * epochs)
        if done < 0.3:
            return 0.04 + 0.96 * math.sin(math.pi / 2 * done / 0.3) ** 2
        return math.cos(math.pi / 2 * (done - 0.3) / 0.7) ** 2
    return 1
