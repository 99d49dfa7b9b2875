"""Deal samples into splits in a seeded random order, without holding them all in memory."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qview.data.pools import POOLS, SPLITS, WHOLE, pool_of
from qview.errors import QviewError
from qview.samples import Columns, join_padded

BUCKETS = 256


def deal(sizes: dict[str, int | float], available: dict[str, int]) -> dict[str, dict[str, int]]:
    """For each pool, the number of samples that each of its splits takes."""
    dealt: dict[str, dict[str, int]] = {}
    for pool in [WHOLE] if WHOLE in available else POOLS:
        own = {split: sizes[split] for split in SPLITS if split in sizes and pool in (WHOLE, pool_of(split))}
        count = available.get(pool, 0)
        rest = count - sum(size for size in own.values() if isinstance(size, int))
        fractions = sum(size for size in own.values() if isinstance(size, float))
        dealt[pool] = {
            split: int(size if isinstance(size, int) else size * rest + 1e-9) for split, size in own.items()
        }
        if math.isclose(fractions, 1):
            last = [split for split, size in own.items() if isinstance(size, float)][-1]
            dealt[pool][last] += count - sum(dealt[pool].values())
        if sum(dealt[pool].values()) > count or min(dealt[pool].values()) < 1:
            wanted = ", ".join(f"{split}: {size:,}" for split, size in own.items())
            where = "" if pool == WHOLE else f" marked as {pool}"
            raise QviewError(
                f"data.split asks for {wanted}, but there are {count:,} usable samples{where}. Adjust it."
            )
    return dealt


class Pool:
    """Samples on scratch disk. They come back ordered by a random key, one range of keys at a time."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (closed by `drain`)
        self._random = np.random.default_rng(seed)
        self._parts: list[tuple[int, np.dtype, np.ndarray]] = []
        self.size = 0

    def add(self, columns: Columns) -> None:
        keys = self._random.random(len(columns["ids"]))
        columns = columns | {"key": keys}
        records = np.empty(
            len(keys), [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        )
        for name, column in columns.items():
            records[name] = column
        order = np.argsort(keys)
        edges = np.searchsorted(keys[order], np.linspace(0, 1, BUCKETS + 1))
        self._parts.append((self._file.tell(), records.dtype, edges))
        self._file.write(records.take(order).data)
        self.size += len(keys)

    def drain(self) -> Iterator[Columns]:
        # Small pools are read in one piece; the order is the same.
        step = max(1, min(BUCKETS, BUCKETS * (32 << 20) // max(1, self._file.tell())))
        with self._file:
            for first in range(0, BUCKETS, step):
                pieces = []
                for offset, dtype, edges in self._parts:
                    start, stop = edges[first], edges[min(BUCKETS, first + step)]
                    self._file.seek(offset + start * dtype.itemsize)
                    pieces.append(np.frombuffer(self._file.read((stop - start) * dtype.itemsize), dtype))
                columns = {
                    name: join_padded([piece[name] for piece in pieces])
                    for name in pieces[0].dtype.names or ()
                }
                order = np.argsort(columns.pop("key"))
                yield {name: column[order] for name, column in columns.items()}
