"""A network with its objective: all that it takes to turn a batch into a loss or predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from qview.training.feed import Batch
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

    def forward(self, batch: Batch) -> Tensor:
        tensors = self.network.tensors(batch.samples, batch.slots)
        if batch.view is not None:
            tensors["view"] = batch.view
        return self.network(
            **{name: tensor.to(self.device, non_blocking=True) for name, tensor in tensors.items()}
        )

    def loss(self, batch: Batch) -> Tensor:
        targets = self.objective.targets(batch.samples).to(self.device, non_blocking=True)
        losses = self.objective.losses(self(batch), targets)
        if batch.samples.weights is not None:
            losses = losses * torch.from_numpy(batch.samples.weights).to(losses)
        return losses.mean()

    @torch.no_grad()
    def predict(self, batches: Iterable[Batch]) -> Predictions:
        self.eval()
        parts = []
        for batch in batches:
            samples = batch.samples
            values = self.objective.predictions(self(batch).double().cpu().numpy(), samples)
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
