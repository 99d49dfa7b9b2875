"""The engines and training steps on a GPU. Stock code has its batch on the device already."""

from dataclasses import replace

import numpy as np
import torch

import qview
from benchmarks.networks import stock_dimenet, stock_part
from benchmarks.timing import best_of, row
from qview.models.attention_fusion import ViewTokens
from qview.models.dimenet import DimeNetPlusPlus
from qview.models.gates import EdgeGate
from qview.models.part import ParticleTransformer
from qview.training.feed import Batch
from qview.training.graphs import GraphedBackward
from qview.training.learner import Learner
from qview.training.objectives import Regression
from qview.training.optimizers import optimizer


def seconds(work, calls=1):
    return best_of(lambda: ([work() and None for _ in range(calls)], torch.cuda.synchronize()))[0] / calls


def own_step(network, circuit, samples, graphs):
    learner = Learner(network.cuda(), Regression())
    batch = Batch(
        replace(samples, labels=np.ones(len(samples))), circuit.place(samples), qview.fisher(circuit, samples)
    )
    adam, graphed = (
        optimizer("adam", list(learner.parameters()), 1e-4),
        GraphedBackward(learner.loss, list(learner.parameters())),
    )

    def work():
        adam.zero_grad()
        tensors = learner.inputs_and_targets(batch)
        graphed(tensors) if graphs else learner.loss(tensors).backward()
        adam.step()

    return work


def rows(molecules, jets):
    many = jets[np.arange(2_000_000) % len(jets)]
    for name, circuit, samples in (
        ("2A2Q", qview.TwoAtomTwoQubit(), molecules),
        ("1P1Q", qview.OneParticleOneQubit(), many),
    ):
        circuit.cuda()
        taken = seconds(lambda circuit=circuit, samples=samples: len(qview.fisher(circuit, samples)))
        yield row(f"{name} on {torch.cuda.get_device_name()}, per sample", taken / len(samples))
    stock = seconds(stock_dimenet(molecules[:128], "cuda"), 50)
    for graphs in (False, True):
        (network := DimeNetPlusPlus()).fusion = EdgeGate()
        own = seconds(own_step(network, qview.TwoAtomTwoQubit(), molecules[:128], graphs), 50)
        yield row(
            f"gated DimeNet++, batch 128{', CUDA graphs' * graphs}", own, "torch_geometric, no gate", stock
        )
    (network := ParticleTransformer()).tokens = ViewTokens()
    stock = seconds(
        stock_part({name: tensor.cuda() for name, tensor in network.tensors(jets[:512]).items()}), 50
    )
    own = seconds(own_step(network, qview.OneParticleOneQubit(), jets[:512], graphs=False), 50)
    yield row("ParT with tokens, batch 512", own, "weaver-core, no tokens", stock)
