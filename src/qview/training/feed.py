"""Batches from one split, in an order that follows from the seed and the row numbers alone."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from qview.samples import Samples
from qview.training.views import Pick, Take, Views

BLOCK = 1024


@dataclass(frozen=True)
class Batch:
    samples: Samples
    slots: np.ndarray | None = None
    """(samples, qubits): the atom or particle on each qubit, or -1."""
    view: Tensor | None = None


@dataclass(frozen=True)
class _Window:
    samples: Samples
    slots: np.ndarray | None
    pick: Pick | None

    def batch(self, places: np.ndarray) -> Batch:
        if self.slots is None or self.pick is None:
            return Batch(self.samples[places])
        return Batch(self.samples[places], self.slots[places], self.pick(places))


class Feed:
    """A split that fits one window stays in memory. A larger one is read a window ahead, each window
    being a random choice of blocks of neighbouring rows, and is shuffled within the window."""

    def __init__(
        self,
        take: Take,
        rows: range,
        batch_size: int,
        window: int = 1 << 16,
        views: Views | None = None,
        place: Callable[[Samples], np.ndarray] | None = None,
        per_epoch: int | None = None,
    ) -> None:
        self.take, self.rows, self.batch_size, self.views, self.place = take, rows, batch_size, views, place
        self.window = batch_size * max(1, window // batch_size)
        self.per_epoch = per_epoch or len(rows)
        self.steps = -(-self.per_epoch // batch_size)
        self._resident: _Window | None = None

    def _load(self, places: np.ndarray) -> _Window:
        rows = self.rows.start + places
        samples = self.take(rows)
        return _Window(
            samples,
            self.place(samples) if self.place else None,
            self.views(rows, samples) if self.views else None,
        )

    def order(self, seed: int, epoch: int) -> np.ndarray:
        random = np.random.default_rng([seed, epoch])
        if len(self.rows) <= self.window:
            return random.permutation(len(self.rows))[: self.per_epoch]
        block = max(1, min(BLOCK, self.window // 32))
        order = (random.permutation(-(-len(self.rows) // block))[:, None] * block + np.arange(block)).ravel()
        order = order[order < len(self.rows)][: self.per_epoch]
        for start in range(0, len(order), self.window):
            random.shuffle(order[start : start + self.window])
        return order

    def batches(self, order: np.ndarray | None = None) -> Iterator[Batch]:
        """By default, the whole split in its stored order."""
        order = np.arange(len(self.rows)) if order is None else order
        if len(self.rows) <= self.window:
            self._resident = self._resident or self._load(np.arange(len(self.rows)))
            yield from map(self._resident.batch, _pieces(order, self.batch_size))
            return
        windows = _pieces(order, self.window)
        with ThreadPoolExecutor(1) as reader:
            ahead = [reader.submit(self._load, places) for places in windows[:1]]
            for following in range(1, len(windows) + 1):
                window = ahead.pop().result()
                ahead += [reader.submit(self._load, places) for places in windows[following : following + 1]]
                yield from map(window.batch, _pieces(np.arange(len(window.samples)), self.batch_size))


def _pieces(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[start : start + size] for start in range(0, len(order), size)]
