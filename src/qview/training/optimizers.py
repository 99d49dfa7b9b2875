"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

LOOKAHEAD_STEPS = 6


class Ranger(torch.optim.RAdam):
    """RAdam inside Lookahead. The slow weights are optimiser state, so checkpoints hold them."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(parameters, lr, betas=(0.95, 0.999), eps=1e-5, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if "slow" not in group:
                group.update(slow=[fast.clone() for fast in group["params"]], taken=0)
        super().step()
        for group in self.param_groups:
            group["taken"] += 1
            if group["taken"] % LOOKAHEAD_STEPS == 0:
                group["slow"] = [
                    slow.to(fast.device) for slow, fast in zip(group["slow"], group["params"], strict=True)
                ]
                torch._foreach_lerp_(group["slow"], group["params"], 0.5)
                torch._foreach_copy_(group["params"], group["slow"])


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
