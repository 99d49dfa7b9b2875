"""A network with its objective: all that it takes to turn a batch into a loss or predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qview.training.feed import Batch
from qview.training.graphs import Tensors
from qview.training.objectives import Objective


@dataclass(frozen=True)
class Predictions:
    ids: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class Learner(nn.Module):
    """`network.tensors(samples, slots)` makes the keyword arguments of `network.forward`, without
    parameters and on the CPU. A view, where there is one, is passed as `view`."""

    def __init__(self, network: Any, objective: Objective, circuit: nn.Module | None = None) -> None:
        super().__init__()
        self.network, self.objective, self.circuit = network, objective, circuit

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _on_device(self, tensors: Tensors) -> Tensors:
        device = self.device
        if device.type == "cpu":
            return tensors
        # From pinned memory a copy does not wait for the work before it.
        return {
            name: (own.pin_memory() if own.is_cpu and not own.requires_grad else own).to(
                device, non_blocking=True
            )
            for name, own in tensors.items()
        }

    def inputs(self, batch: Batch) -> Tensors:
        view = {} if batch.view is None else {"view": batch.view}
        return self._on_device(self.network.tensors(batch.samples, batch.slots) | view)

    def inputs_and_targets(self, batch: Batch) -> Tensors:
        weights = (
            {}
            if batch.samples.weights is None
            else {"_weights": torch.from_numpy(batch.samples.weights).float()}
        )
        return self.inputs(batch) | self._on_device(
            {"_targets": self.objective.targets(batch.samples)} | weights
        )

    def loss(self, tensors: Tensors) -> Tensor:
        outputs = self.network(
            **{name: tensor for name, tensor in tensors.items() if not name.startswith("_")}
        )
        return (self.objective.losses(outputs, tensors["_targets"]) * tensors.get("_weights", 1)).mean()

    @torch.no_grad()
    def predict(self, batches: Iterable[Batch]) -> Predictions:
        self.eval()
        parts = []
        for batch in batches:
            samples = batch.samples
            values = self.objective.predictions(
                self.network(**self.inputs(batch)).double().cpu().numpy(), samples
            )
            labels = np.full(len(samples), np.nan) if samples.labels is None else samples.labels
            parts.append(
                (
                    samples.ids,
                    values,
                    labels,
                    np.ones(len(samples)) if samples.weights is None else samples.weights,
                )
            )
        return Predictions(*map(np.concatenate, zip(*parts, strict=True)))

    def alpha(self) -> float | None:
        """The strength of the fusion's gate, where it has one."""
        alphas = [value for name, value in self.network.named_parameters() if name.endswith(".alpha")]
        return alphas[0].mean().item() if alphas else None
