"""A network's forward and backward passes: in the recipe's precision, and compiled or replayed if asked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from qview.models.packing import Tensors
from qview.training.graphs import Replayed, Results
from qview.training.learner import Learner, network_inputs


@dataclass(frozen=True)
class Shortcuts:
    """Ways to the same result, up to rounding and the stream of dropout's random numbers."""

    resident: bool = False
    """Inputs are made once for each window of samples, and kept on the device."""
    cuda_graphs: bool = False
    compile: bool = False


@contextmanager
def tensor_cores(device: torch.device, allowed: bool) -> Iterator[None]:
    """TF32 on or off. Left alone, torch has it on for convolutions."""
    switches: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn] if device.type == "cuda" else []
    before = [switch.allow_tf32 for switch in switches]
    for switch in switches:
        switch.allow_tf32 = allowed
    try:
        yield
    finally:
        for switch, value in zip(switches, before, strict=True):
            switch.allow_tf32 = value


class Passes:
    def __init__(self, learner: Learner, precision: str, shortcuts: Shortcuts) -> None:
        self.learner, self.precision, self.compiled = learner, precision, shortcuts.compile
        self.parameters = [parameter for parameter in learner.parameters() if parameter.requires_grad]
        self._network = torch.compile(learner.network) if shortcuts.compile else learner.network
        self._train: Callable[[Tensors], Results] = self._loss_and_gradients
        self._evaluate: Callable[[Tensors], Results] = lambda tensors: [learner.network(**tensors)]
        if shortcuts.cuda_graphs:
            self._train, self._evaluate = Replayed(self._train), Replayed(self._evaluate)

    def backward(self, tensors: Tensors) -> Tensor:
        """Set the parameters' gradients, and return the loss."""
        view = tensors.get("view")
        # A circuit that trains with the network runs outside the network's graph and precision.
        live = {"view": view.detach().requires_grad_()} if view is not None and view.requires_grad else {}
        with tensor_cores(self.learner.device, self.precision != "float32"):
            loss, *gradients = self._train(tensors | live)
        for parameter, gradient in zip(self.parameters, gradients, strict=False):
            parameter.grad = gradient
        if live and gradients[-1] is not None:
            tensors["view"].backward(gradients[-1])
        assert loss is not None
        return loss

    def outputs(self, tensors: Tensors) -> Tensor:
        """Always in float32, so that a saved model predicts anywhere what it did in its test."""
        with tensor_cores(self.learner.device, False):
            (outputs,) = self._evaluate(tensors)
        assert outputs is not None
        return outputs.clone()

    def _loss_and_gradients(self, tensors: Tensors) -> Results:
        inputs = network_inputs(tensors)
        for tensor in inputs.values() if self.compiled else ():
            torch._dynamo.maybe_mark_dynamic(tensor, 0)  # one compilation for batches of all sizes
        reduced = self.precision == "bfloat16"
        with torch.autocast(self.learner.device.type, torch.bfloat16, enabled=reduced, cache_enabled=False):
            outputs = self._network(**inputs)
        losses = self.learner.objective.losses(outputs.float() if reduced else outputs, tensors["_targets"])
        loss = (losses * tensors.get("_weights", 1)).mean()
        leaves = [*self.parameters, *(tensor for tensor in inputs.values() if tensor.requires_grad)]
        gradients = torch.autograd.grad(loss, leaves, allow_unused=True)
        # Fused optimisers need a gradient laid out as its parameter is.
        return [loss.detach(), *(None if own is None else own.contiguous() for own in gradients)]
