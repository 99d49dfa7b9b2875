"""Time TensorCircuit-NG's `qng`, or plain JAX's jacfwd, under jit(vmap) in a process of its own.

Reads a problem from an .npz file and writes the matrices and the best time into it. The peer gets its
best case: one fixed gate layout, angles computed beforehand, and no compile time.
"""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_default_matmul_precision", "highest")
X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]], np.complex64)


class PlainCircuit:
    """A state vector in plain JAX. Neighbouring gates on the same wires are multiplied first."""

    def __init__(self, n):
        self.n, self.gates = n, []
        rotations = {"rx": X, "ry": Y, "rz": Z} | {
            f"r{a}{a}": np.kron(P, P) for a, P in zip("xyz", (X, Y, Z), strict=True)
        }
        for name, pauli in rotations.items():
            setattr(self, name, partial(self._rotate, pauli))

    def _rotate(self, pauli, *wires, theta):
        self._add(jnp.cos(theta / 2) * np.eye(len(pauli)) - 1j * jnp.sin(theta / 2) * pauli, wires)

    def cnot(self, *wires):
        self._add(np.eye(4)[[0, 1, 3, 2]], wires)

    def _add(self, matrix, wires):
        last = next((gate for gate in reversed(self.gates) if set(gate[1]) & set(wires)), None)
        if last and last[1] == wires:
            last[0] = matrix @ last[0]
        else:
            self.gates.append([matrix, wires])

    def state(self):
        state = jnp.zeros((2,) * self.n, jnp.complex64).at[(0,) * self.n].set(1)
        for matrix, wires in self.gates:
            k = len(wires)
            applied = jnp.tensordot(
                jnp.reshape(matrix, (2,) * 2 * k), state, (list(range(k, 2 * k)), list(wires))
            )
            state = jnp.moveaxis(applied, list(range(k)), wires)
        return state.ravel()


def plain_jax():
    def metric(state, theta):
        slopes = jax.jacfwd(state)(theta)
        overlaps = state(theta).conj() @ slopes
        return slopes.conj().T @ slopes - jnp.outer(overlaps.conj(), overlaps)

    return PlainCircuit, metric


def tensorcircuit():
    import tensorcircuit as tc
    from tensorcircuit.experimental import qng

    tc.set_backend("jax")
    return tc.Circuit, lambda state, theta: qng(state, postprocess=None)(theta)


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


def main(peer, name, path):
    circuit_of, metric = tensorcircuit() if peer == "tensorcircuit" else plain_jax()
    problem = dict(np.load(path))
    theta, wires = problem["theta"], problem["wires"].tolist()

    def matrix(angles):
        def state(flat):
            circuit = circuit_of(len(theta))
            globals()[name](circuit, flat.reshape(theta.shape), angles, wires)
            return circuit.state()

        if peer == "jax gradient":  # of <Z> on qubit 0, as in pre-training
            return jax.grad(lambda flat: 2 * (abs(state(flat)[: 2 ** (len(theta) - 1)]) ** 2).sum())(
                theta.ravel()
            )
        return 4 * metric(state, jnp.asarray(theta.ravel())).real

    batched, best = jax.jit(jax.vmap(matrix)), np.inf
    for size in problem["batches"]:
        angles = jnp.asarray(np.resize(problem["angles"], (size, problem["angles"].shape[1])))
        matrices = batched(angles).block_until_ready()
        for _ in range(5):
            started = time.perf_counter()
            batched(angles).block_until_ready()
            best = min(best, (time.perf_counter() - started) / size)
    np.savez(path, seconds=best, first=matrices[0], platform=jax.default_backend())


if __name__ == "__main__":
    main(*sys.argv[1:])
