"""Replay a function as a CUDA graph: one launch instead of a thousand."""

import gc
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from qview.models.packing import Tensors

MOST_GRAPHS = 256
Results = list[Tensor | None]


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: Tensors
    results: Results


class Replayed:
    """Batches are padded to a few shapes. Each runs eagerly once, and is recorded when it recurs.

    Results are valid until the next call.
    """

    def __init__(self, function: Callable[[Tensors], Results]) -> None:
        # Destroying a graph frees its stream's cuBLAS workspace, so an earlier run's must go first.
        gc.collect()
        self.function = function
        self._recordings: dict[tuple, _Recording | None] = {}
        self._pool = torch.cuda.graph_pool_handle()
        # Graphs that are recorded on one stream share its cuBLAS workspace, so a run keeps to its own.
        current = torch.cuda.current_stream()
        self._stream = torch.cuda.Stream() if current == torch.cuda.default_stream() else current

    def __call__(self, tensors: Tensors) -> Results:
        shapes = tuple(tensor.shape for tensor in tensors.values())
        if shapes not in self._recordings:
            if len(self._recordings) < MOST_GRAPHS:
                self._recordings[shapes] = None
            return self._eagerly(tensors)
        recording = self._recordings[shapes] = self._recordings[shapes] or self._record(tensors)
        with torch.no_grad():
            for name, tensor in tensors.items():
                recording.inputs[name].copy_(tensor)
        recording.graph.replay()
        return recording.results

    def _eagerly(self, tensors: Tensors) -> Results:
        """On the stream of the recording, so that libraries have set themselves up there before it."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            results = self.function(tensors)
        torch.cuda.current_stream().wait_stream(self._stream)
        return results

    def _record(self, tensors: Tensors) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        inputs = {
            name: own.detach().clone().requires_grad_(own.requires_grad) for name, own in tensors.items()
        }
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            results = self.function(inputs)
        return _Recording(graph, inputs, results)
