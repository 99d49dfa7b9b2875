"""`qview.fisher`, from samples in to matrices out. Times are per sample, on one core unless stated."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import qview
from benchmarks.timing import best_of, on_cores, row
from examples.own_circuit import for_jets
from tests.support import oracles

HEADER = ["work, per sample", "qview", "beside", "its time", "ratio"]


def tensorcircuit(python, name, circuit, sample, angles, batches, wires=()):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem.npz")
        np.savez(
            path, theta=circuit.theta.detach(), angles=angles.detach(), wires=np.array(wires), batches=batches
        )
        subprocess.run(
            [python, Path(__file__).with_name("peers.py"), name, path], check=True, stderr=subprocess.DEVNULL
        )
        answer = dict(np.load(path))
    assert np.abs(answer["first"] - qview.fisher(circuit, sample)[0].numpy()).max() < 1e-4, (
        "the peer computes something else"
    )
    return float(answer["seconds"])


def per_sample(circuit, samples):
    return best_of(lambda: qview.fisher(circuit, samples))[0] / len(samples)


def rows(molecules, jets, whole_jets, python):
    with on_cores(1):
        circuit = qview.TwoAtomTwoQubit(frame="file", seed=0)
        typical = molecules[
            int(np.argmax((circuit.encode(molecules[:99])["wires"][..., 1] > 0).sum(dim=1).numpy() == 10))
        ]
        embedding, bonds = circuit.program(circuit.encoded(typical)).steps[:2]
        angles = torch.cat([embedding.angles, bonds.angles.flatten(1)], dim=1)
        peer = tensorcircuit(python, "two_atom", circuit, typical, angles, [4, 32], bonds.wires[0].tolist())
        started = time.perf_counter()
        oracles.fisher_of(oracles.two_atom_gates(circuit, typical), circuit.theta.tolist())
        pennylane = time.perf_counter() - started
        circuit = qview.TwoAtomTwoQubit(seed=0)
        for count in (1000, 10_000):
            yield row(
                f"2A2Q, {count:,} molecules",
                one := per_sample(circuit, molecules[:count]),
                "TensorCircuit-NG",
                peer,
            )
        yield row("the same", one, "PennyLane `metric_tensor`", pennylane)
    with on_cores(2):
        yield row("the same on 2 cores", per_sample(circuit, molecules[:10_000]), "1 core", one)
    with on_cores(1):
        large = qview.TwoAtomTwoQubit(20, seed=0)
        yield row("2A2Q, 20 qubits", best_of(lambda: qview.fisher(large, molecules[:1]), repeats=1)[0])
        yield row("bond graph, 29 qubits", per_sample(qview.BondGraphCircuit(seed=0), molecules[:5000]))
        circuit = qview.OneParticleOneQubit(seed=0)
        angles = torch.cat(
            [step.angles for step in circuit.program(circuit.encoded(jets[:256])).steps[:2]], dim=1
        )
        peer = tensorcircuit(python, "one_particle", circuit, jets[:1], angles, [8, 128])
        for count in (10_000, 100_000):
            many = jets[np.arange(count) % len(jets)]
            yield row(f"1P1Q, {count:,} jets", per_sample(circuit, many), "TensorCircuit-NG", peer)
        yield row("1P1Q, 128 qubits", per_sample(qview.OneParticleOneQubit(128, seed=0), whole_jets[:512]))
        circuit = qview.JetCircuit(for_jets, 10, 3, seed=0)
        angles = torch.cat(
            [step.angles for step in circuit.program(circuit.encoded(jets[:32])).steps[:2]], dim=1
        )
        peer = tensorcircuit(python, "ansatz", circuit, jets[:1], angles, [4, 32])
        yield row(
            "a PennyLane ansatz, 10 qubits, 3 layers",
            per_sample(circuit, jets[:2000]),
            "TensorCircuit-NG",
            peer,
        )
