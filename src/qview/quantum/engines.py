"""`qview.fisher`: choose an engine, and feed it batches on all of torch's threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor

from qview.errors import QviewError
from qview.quantum import native
from qview.quantum.circuit import Circuit
from qview.quantum.program import Program
from qview.samples import Samples

PENNYLANE_DEVICES = ("default.qubit", "lightning.qubit", "lightning.gpu")
# Entries of the matrices in one batch: enough to hide Python, few enough to stay in cache.
BATCH_ENTRIES = 1 << 22

Engine = Callable[[Program, Tensor], None]


def _engine(name: str) -> Engine:
    if name in PENNYLANE_DEVICES:
        from qview.quantum import pennylane_engine

        return partial(pennylane_engine.fisher, device=name)
    if name in ("native", "torch"):
        return partial(native.fisher, portable=name == "torch")
    raise QviewError(f"There is no engine {name!r}. Use native, torch, {', '.join(PENNYLANE_DEVICES)}.")


def fisher(
    circuit: Circuit,
    samples: Samples,
    *,
    engine: str = "native",
    dtype: torch.dtype | None = None,
    differentiable: bool = False,
) -> Tensor:
    """Each sample's exact quantum Fisher information matrix over `circuit.theta`, as (N, P, P).

    The result has the circuit's device and, unless `dtype` is given, its precision. It is outside
    autograd unless `differentiable`. On the CPU the work is shared among `torch.get_num_threads()` threads.
    """
    run = _engine(engine)
    dtype = dtype or circuit.theta.dtype
    if dtype not in (torch.float32, torch.float64):
        raise QviewError(f"Fisher matrices come in torch.float32 or torch.float64, not {dtype}.")
    if differentiable and engine in PENNYLANE_DEVICES:
        raise QviewError(f"The {engine} engine is not differentiable. Use the native one.")
    tracked = differentiable and torch.is_grad_enabled() and len(samples) > 0
    device, size = circuit.theta.device, circuit.n_rows
    threads = torch.get_num_threads() if device.type == "cpu" and engine not in PENNYLANE_DEVICES else 1
    entries = torch.cuda.mem_get_info(device)[0] // 256 if device.type == "cuda" else BATCH_ENTRIES
    rounds = max(1, -(-len(samples) // (threads * max(32, entries // size**2))))
    batch = max(1, -(-len(samples) // (rounds * threads)))
    out = None if tracked else _empty((len(samples), size, size), dtype, device)

    def fill(start: int) -> Tensor:
        part = slice(start, start + batch)
        with torch.set_grad_enabled(tracked):
            program = circuit.program(circuit.encoded(samples[part], dtype))
            own = _empty((program.n_samples, size, size), dtype, device) if out is None else out[part]
            if program.jacobian is None:
                run(program, own)
                return own
            run(program, of_gates := own.new_empty(len(own), program.n_rows, program.n_rows))
            jacobian = program.jacobian()
            return own.copy_(jacobian.mT @ of_gates @ jacobian)

    parts = _share(fill, range(0, len(samples), batch), threads)
    return out if out is not None else torch.cat(parts) if len(parts) > 1 else parts[0]


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    # NumPy asks for huge pages. For jets, faulting small ones in takes longer than the arithmetic.
    return torch.from_numpy(np.empty(shape, np.float32 if dtype == torch.float32 else np.float64))


def _share(work: Callable[[int], Tensor], starts: range, threads: int) -> list[Tensor]:
    if threads == 1 or len(starts) < 2:
        return list(map(work, starts))
    # Each worker takes whole batches; left alone, each would start a team of torch threads too.
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(work, starts))
    finally:
        torch.set_num_threads(threads)
