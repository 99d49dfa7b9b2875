"""`qview.fisher`, from samples in to matrices out. Times are per sample, on one core unless stated."""

import time

import numpy as np

import qview
from benchmarks import peer_fisher
from benchmarks.timing import best_of, on_cores, row
from examples.own_circuit import for_jets
from tests.support import oracles

HEADER = ["work, per sample", "qview", "beside", "its time", "ratio"]
PEERS = {"tensorcircuit": "TensorCircuit-NG", "jax": "plain JAX"}


def per_sample(circuit, samples):
    return best_of(lambda: qview.fisher(circuit, samples))[0] / len(samples)


def beside_peers(work, circuit, samples, counts, time_peer):
    """The first peer at each size, and then the other."""
    (first, first_time), other = ((name, time_peer(peer)[0]) for peer, name in PEERS.items())
    for count in counts:
        own = per_sample(circuit, samples[np.arange(count) % len(samples)])
        yield row(work.format(count), own, first, first_time)
    yield row("the same", own, *other)
    return own


def rows(molecules, jets, whole_jets, python):
    def of_jets(name, circuit, batches):
        return lambda peer: peer_fisher.of_jets(python, peer, name, circuit, jets, batches)

    with on_cores(1):
        circuit = qview.TwoAtomTwoQubit(seed=0)
        one = yield from beside_peers(
            "2A2Q, {:,} molecules",
            circuit,
            molecules,
            (1000, 10_000),
            lambda peer: peer_fisher.two_atom(python, peer, molecules, [4, 32]),
        )
        gates, started = (
            oracles.two_atom_gates(circuit, peer_fisher.typical_molecule(molecules)),
            time.perf_counter(),
        )
        oracles.fisher_of(gates, circuit.theta.tolist())
        yield row("the same", one, "PennyLane `metric_tensor`", time.perf_counter() - started)
    with on_cores(2):
        yield row("the same on 2 cores", per_sample(circuit, molecules[:10_000]), "1 core", one)
    with on_cores(1):
        large = qview.TwoAtomTwoQubit(20, seed=0)
        yield row("2A2Q, 20 qubits", best_of(lambda: qview.fisher(large, molecules[:1]), repeats=1)[0])
        yield row("bond graph, 29 qubits", per_sample(qview.BondGraphCircuit(seed=0), molecules[:5000]))
        circuit = qview.OneParticleOneQubit(seed=0)
        peer = of_jets("one_particle", circuit, [8, 128])
        yield from beside_peers("1P1Q, {:,} jets", circuit, jets, (10_000, 100_000), peer)
        yield row("1P1Q, 128 qubits", per_sample(qview.OneParticleOneQubit(128, seed=0), whole_jets[:512]))
        circuit = qview.JetCircuit(for_jets, 10, 3, seed=0)
        peer = of_jets("ansatz", circuit, [4, 32])
        yield from beside_peers("a PennyLane ansatz, 3 layers, {:,} jets", circuit, jets, (2000,), peer)
