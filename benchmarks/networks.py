"""One training step with its optimiser, on one core. Stock code gets its geometry for free."""

import copy
from functools import partial

import numpy as np
import pennylane as qml
import torch

import qview
from benchmarks import stock
from benchmarks.timing import best_of, on_cores, row
from qview.models.attention_fusion import PairBias, ViewTokens
from qview.models.dimenet import DimeNetPlusPlus
from qview.models.gates import EdgeGate
from qview.models.part import ParticleTransformer
from qview.models.vit import VisionTransformer
from qview.quantum import rbs
from qview.training.optimizers import optimizer

HEADER = ["training step", "qview", "beside", "its time", "ratio"]


def step(forward, *modules):
    adam = optimizer("adam", [parameter for module in modules for parameter in module.parameters()], 1e-4)

    def work():
        adam.zero_grad()
        (forward() - 1).abs().mean().backward()
        adam.step()

    return work


def fused_steps(network, circuit, samples):
    """`quiver` with stored views, and `joint`."""
    slots, stored, live = (
        circuit.place(samples),
        qview.fisher(circuit, samples),
        partial(qview.fisher, circuit, samples, differentiable=True),
    )
    return (
        step(lambda: network(**network.tensors(samples, slots), view=stored), network),
        step(lambda: network(**network.tensors(samples, slots), view=live()), network, circuit),
    )


def stock_step(network, samples):
    return stock.epoch(network, [network.batch(samples)])


def in_bfloat16(network, samples):
    def forward():
        with torch.autocast("cpu"):
            return network(**network.tensors(samples)).float()

    return step(forward, network)


def molecule_rows(molecules):
    own = DimeNetPlusPlus()
    gated = copy.deepcopy(own)
    gated.fusion = EdgeGate()
    plain, peer, reduced, quiver, joint = best_of(
        step(lambda: own(**own.tensors(molecules)), own),
        stock_step(stock.DimeNet(), molecules),
        in_bfloat16(own, molecules),
        *fused_steps(gated, qview.TwoAtomTwoQubit(), molecules),
    )
    yield row("DimeNet++, paper size, batch 128", plain, "torch_geometric", peer)
    yield row("the same in `bfloat16`", reduced, "`float32`", plain)
    yield row("DimeNet++ with the gate", quiver, "the arm `joint`", joint)


def jet_rows(jets):
    own = ParticleTransformer()
    tokens, pair = copy.deepcopy(own), copy.deepcopy(own)
    tokens.tokens, pair.pair_bias = ViewTokens(), PairBias()
    circuit = qview.OneParticleOneQubit()
    plain, peer, peer_with_tokens, reduced, with_pair, with_tokens, joint = best_of(
        step(lambda: own(**own.tensors(jets)), own),
        stock_step(stock.ParT(), jets),
        stock_step(stock.ParT(tokens=True), jets),
        in_bfloat16(own, jets),
        fused_steps(pair, circuit, jets)[0],
        *fused_steps(tokens, circuit, jets),
    )
    yield row("ParT, paper size, batch 512", plain, "weaver-core", peer)
    yield row("the same", plain, "with the `pair` fusion", with_pair)
    yield row("the same in `bfloat16`", reduced, "`float32`", plain)
    yield row("ParT with the paper's tokens", with_tokens, "weaver-core with them", peer_with_tokens)
    yield row("the same", with_tokens, "the arm `joint`", joint)


def image_rows(images):
    for dimension in (64, 8):
        models = [VisionTransformer(quantum, dimension) for quantum in (False, True)]
        classical, quantum = best_of(
            *(step(lambda own=own: own(**own.tensors(images)), own) for own in models), repeats=200
        )
        yield row(f"classical ViT, dimension {dimension}, batch 32", classical, "QViT", quantum)
    node = qml.QNode(rbs.attention_coefficient, qml.device("default.qubit"), diff_method="backprop")
    layer, tokens = models[1].blocks[0].attention.orthogonal, torch.randn(26, 8, requires_grad=True)
    left, right = np.divmod(np.arange(26 * 26), 26)
    (one_image,) = best_of(
        step(lambda: node(tokens[left], tokens[right], layer.angles[0], list(range(8))), layer), repeats=2
    )
    yield row(
        "QViT, dimension 8, batch 32",
        quantum,
        "its attention alone on `default.qubit`, broadcast over an image's 676 pairs, x 32",
        32 * one_image,
    )


def rows(molecules, jets, images):
    with on_cores(1):
        yield from molecule_rows(molecules[:128])
        yield from jet_rows(jets[:512])
        yield from image_rows(images[:32])
