"""Several runs in one process, taking steps in turn.

One run's small kernels leave most of a large GPU idle, and separate processes only take turns on it. Each
lane has a CUDA stream, so that its kernels overlap the others', and random numbers of its own.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch

from qview.training.loop import Paused

# torch has 32 streams to hand out, and no two lanes may share one.
MOST_LANES = 32
_ENDED = object()


class _Lane:
    def __init__(self, device: torch.device) -> None:
        self.random, self.stream = torch.get_rng_state(), None
        if device.type == "cuda":
            self.stream, self.generator = (
                torch.cuda.Stream(device),
                torch.cuda.default_generators[device.index],
            )
            self.cuda_random = self.generator.clone_state()

    @contextmanager
    def turn(self) -> Iterator[None]:
        torch.set_rng_state(self.random)
        if self.stream is None:
            yield
        else:
            self.generator.graphsafe_set_state(self.cuda_random)
            with torch.cuda.stream(self.stream):
                yield
        self.random = torch.get_rng_state()


def side_by_side(runs: Iterable[Iterator[None]], lanes: int, device: torch.device) -> None:
    """Step the runs to their ends. Once one has paused none is started, and all others get to pause too."""
    waiting, paused = iter(runs), False
    busy: dict[_Lane, Iterator[None] | None] = {_Lane(device): next(waiting, None) for _ in range(lanes)}
    while turns := [(lane, run) for lane, run in busy.items() if run is not None]:
        for lane, run in turns:
            with lane.turn():
                try:
                    if next(run, _ENDED) is _ENDED:
                        busy[lane] = None if paused else next(waiting, None)
                except Paused:
                    busy[lane], paused = None, True
    if paused:
        raise Paused
