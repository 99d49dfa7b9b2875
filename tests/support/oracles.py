"""The published circuits, written gate by gate in PennyLane from their definitions."""

import numpy as np
import pennylane as qml
import torch


def fisher_of(gates, theta):
    """4 x PennyLane's metric tensor over theta. `gates(theta)` queues the circuit."""
    with qml.queuing.AnnotatedQueue() as queue:
        gates(qml.numpy.array(theta, requires_grad=True))
    tape = qml.tape.QuantumScript.from_queue(queue)
    values = tape.get_parameters(trainable_only=False)
    tape.trainable_params = [
        place for place, value in enumerate(values) if getattr(value, "requires_grad", False)
    ]
    tapes, finish = qml.metric_tensor(tape, aux_wire=len(theta))
    metric = finish(qml.execute(tapes, qml.device("lightning.qubit", wires=len(theta) + 1), diff_method=None))
    flat = np.ravel(theta).tolist()
    order = np.argsort([flat.index(float(value)) for value in tape.get_parameters()])
    return torch.from_numpy(4 * np.array(metric)[np.ix_(order, order)])


def two_atom_gates(circuit, molecule):
    """2A2Q in the file frame, for H, C, N, O and F."""
    atom, bond, distance = (getattr(circuit, name).tolist() for name in ("atom", "bond", "distance"))
    numbers = [int(z) for z in molecule.numbers[0] if z]
    atoms = sorted(range(len(numbers)), key=lambda index: -numbers[index])[: circuit.n_qubits]
    types = {frozenset((i, j)): kind - 1 for i, j, kind in molecule.bonds[0].tolist() if kind}

    def gates(theta):
        for layer in range(circuit.layers):
            for qubit, index in enumerate(atoms):
                qml.RY(atom[numbers[index]], qubit)
            for i in range(len(atoms)):
                for j in range(i + 1, len(atoms)):
                    r = molecule.positions[0, atoms[j]] - molecule.positions[0, atoms[i]]
                    d, pair = np.linalg.norm(r), frozenset((atoms[i], atoms[j]))
                    if pair in types and d < 1.7:
                        qml.IsingXX(distance[0] * (1 - d / 1.7) * r[2] / d, (i, j))
                        qml.IsingZZ(np.pi * bond[types[pair]], (i, j))
                        qml.IsingYY(distance[1] * (1 - d / 1.7) * np.cos(np.arctan2(r[1], r[0])), (i, j))
            for qubit in range(circuit.n_qubits):
                for place, gate in enumerate((qml.RZ, qml.RY, qml.RZ)):
                    gate(theta[qubit, layer, place], qubit)

    return gates


def z_of(gates, theta):
    @qml.qnode(qml.device("default.qubit", wires=len(theta)))
    def node():
        gates(theta)
        return [qml.expval(qml.Z(qubit)) for qubit in range(len(theta))]

    return torch.tensor(np.array(node()))


def one_particle_angles(circuit, jet):
    stretch = 1 + 2 * np.pi / (1 + np.exp(-circuit.scale.item()))
    angles = [stretch * z * np.pi * np.array([deta, dphi]) / 0.8 for z, deta, dphi in jet.points[0].tolist()]
    return [*angles, *[(0.0, 0.0)] * circuit.n_qubits][: circuit.n_qubits]


def one_particle_gates(circuit, jet):
    def gates(theta):
        for layer in range(circuit.layers):
            for qubit, (first, second) in enumerate(one_particle_angles(circuit, jet)):
                qml.RY(first, qubit)
                qml.RX(second, qubit)
            for qubit in range(circuit.n_qubits):
                qml.CNOT((qubit, (qubit + 1) % circuit.n_qubits))
            for qubit in range(circuit.n_qubits):
                for place, gate in enumerate((qml.RY, qml.RZ, qml.RX)):
                    gate(theta[qubit, layer, place], qubit)

    return gates
