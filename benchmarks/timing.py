"""Clocks, and the rows of the table."""

import os
import time
from contextlib import contextmanager

import torch

CORES = sorted(os.sched_getaffinity(0))


@contextmanager
def on_cores(count):
    """Child processes inherit the pinning."""
    os.sched_setaffinity(0, CORES[:count])
    torch.set_num_threads(count)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def best_of(*works, repeats=3):
    """The best seconds of each, taken in turns after one warm-up."""
    best = [float("inf")] * len(works)
    for repeat in range(1 + repeats):
        for place, work in enumerate(works):
            started = time.perf_counter()
            work()
            if repeat:
                best[place] = min(best[place], time.perf_counter() - started)
    return best


def shown(seconds):
    scale, unit = next(
        (s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= s or s == 1e-6
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def row(work, seconds, peer="", peer_seconds=None):
    """The last column is the other's time over qview's."""
    ratio = peer_seconds and peer_seconds / seconds
    other = [shown(peer_seconds), f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"] if ratio else ["", ""]
    return [work, shown(seconds), peer, *other]
