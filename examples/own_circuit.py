"""Circuits of your own. In a config: `circuit: {function: "examples.own_circuit:for_jets"}`."""

import pennylane as qml
import torch


def for_jets(inputs: torch.Tensor, theta: torch.Tensor) -> None:
    """`inputs` is (qubits, 3): pT over the jet's, deta, dphi. `theta` is (qubits, layers, 3)."""
    wires = range(len(inputs))
    z, deta, dphi = inputs.T
    qml.AngleEmbedding(10 * z * deta, wires, rotation="Y")
    qml.AngleEmbedding(10 * z * dphi, wires, rotation="X")
    qml.StronglyEntanglingLayers(theta.transpose(0, 1), wires)


def for_molecules(inputs: torch.Tensor, theta: torch.Tensor) -> None:
    """`inputs` is (qubits, 4 + qubits): atomic number, x, y, z, and the bond order to each qubit's atom."""
    n_qubits, layers, _ = theta.shape
    for layer in range(layers):
        for i in range(n_qubits):
            qml.RY(inputs[i, 0] / 4, i)
        for i in range(n_qubits):
            for j in range(i):
                qml.IsingZZ(inputs[i, 4 + j] / 2, (j, i))  # no bond, no turn
        for i in range(n_qubits):
            qml.Rot(*theta[i, layer], wires=i)
