"""Replay the forward and backward pass as one CUDA graph: one launch instead of a thousand."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]
MOST_GRAPHS = 256


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Tensors
    loss: Tensor
    gradients: tuple[Tensor, ...]


class GraphedBackward:
    """Batches are padded to a few shapes. Each runs eagerly once, and is recorded when it recurs."""

    def __init__(self, loss: Callable[[Tensors], Tensor], parameters: list[nn.Parameter]) -> None:
        self.loss, self.parameters = loss, parameters
        self._recordings: dict[tuple, _Recording | None] = {}
        # One pool serves all graphs, since each one's results are used before the next is replayed.
        self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def __call__(self, tensors: Tensors) -> Tensor:
        """Set the parameters' gradients, and return the loss."""
        shapes = tuple(tensor.shape for tensor in tensors.values())
        recording = self._recordings.get(shapes)
        if recording is None and shapes in self._recordings:
            recording = self._recordings[shapes] = self._record(tensors)
        if recording is None:
            if len(self._recordings) < MOST_GRAPHS:
                self._recordings[shapes] = None
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                loss, gradients = self._passes(tensors)
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            torch._foreach_copy_(list(recording.inputs.values()), list(tensors.values()))
            recording.graph.replay()
            loss, gradients = recording.loss, recording.gradients
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        return loss

    def _passes(self, tensors: Tensors) -> tuple[Tensor, tuple[Tensor, ...]]:
        loss = self.loss(tensors)
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return loss.detach(), tuple(gradient.contiguous() for gradient in gradients)

    def _record(self, tensors: Tensors) -> _Recording:
        graph, inputs = torch.cuda.CUDAGraph(), {name: tensor.clone() for name, tensor in tensors.items()}
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            loss, gradients = self._passes(inputs)
        return _Recording(graph, inputs, loss, gradients)
