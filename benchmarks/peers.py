"""Time TensorCircuit-NG's `qng` under JAX's jit(vmap), in an environment of its own.

Reads a problem from an .npz file and writes the matrices and the best time into it. The peer gets its
best case: one fixed gate layout, angles computed beforehand, and no compile time.
"""

import sys
import time

import jax
import numpy as np
import tensorcircuit as tc
from tensorcircuit.experimental import qng

tc.set_backend("jax")


def two_atom(circuit, theta, angles, wires):
    n = len(theta)
    for layer in range(theta.shape[1]):
        for qubit in range(n):
            circuit.ry(qubit, theta=angles[qubit])
        for bond, (i, j) in enumerate(wires):
            for axis, gate in enumerate((circuit.rxx, circuit.ryy, circuit.rzz)):
                gate(i, j, theta=angles[n + 3 * bond + axis])
        for qubit in range(n):
            for place, gate in enumerate((circuit.rz, circuit.ry, circuit.rz)):
                gate(qubit, theta=theta[qubit, layer, place])


def load_jet(circuit, angles, n):
    for qubit in range(n):
        circuit.ry(qubit, theta=angles[qubit])
        circuit.rx(qubit, theta=angles[n + qubit])


def one_particle(circuit, theta, angles, wires):
    load_jet(circuit, angles, n := len(theta))
    for qubit in range(n):
        circuit.cnot(qubit, (qubit + 1) % n)
    for qubit in range(n):
        for place, gate in enumerate((circuit.ry, circuit.rz, circuit.rx)):
            gate(qubit, theta=theta[qubit, 0, place])


def ansatz(circuit, theta, angles, wires):
    load_jet(circuit, angles, n := len(theta))
    for layer in range(theta.shape[1]):
        for qubit in range(n):
            for place, gate in enumerate((circuit.rz, circuit.ry, circuit.rz)):
                gate(qubit, theta=theta[qubit, layer, place])
        for qubit in range(n):
            circuit.cnot(qubit, (qubit + 1 + layer) % n)


def main(name, path):
    problem = dict(np.load(path))
    theta, wires = problem["theta"], problem["wires"].tolist()

    def matrix(angles):
        def state(flat):
            circuit = tc.Circuit(len(theta))
            globals()[name](circuit, flat.reshape(theta.shape), angles, wires)
            return circuit.state()

        return 4 * qng(state, postprocess=None)(jax.numpy.asarray(theta.ravel())).real

    batched, best = jax.jit(jax.vmap(matrix)), np.inf
    for size in problem["batches"]:
        angles = np.resize(problem["angles"], (size, problem["angles"].shape[1]))
        matrices = batched(angles).block_until_ready()
        for _ in range(5):
            started = time.perf_counter()
            batched(angles).block_until_ready()
            best = min(best, (time.perf_counter() - started) / size)
    np.savez(path, seconds=best, first=matrices[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
