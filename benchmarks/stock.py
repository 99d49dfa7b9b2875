"""The peers of qview's networks, as their libraries ship them. Their batches are made beforehand."""

import torch
from torch.nn.functional import pad
from torch_geometric.nn.models import dimenet
from weaver.nn.model import ParticleTransformer as weaver

from qview.models.geometry import packed_graphs
from qview.models.jet_features import particle_features


class DimeNet(dimenet.DimeNetPlusPlus):
    """Its own search for edges and triplets needs libraries that do not install plainly, so that is free."""

    def __init__(self, hidden=128, blocks=4, interaction=64, output=256, output_layers=3):
        super().__init__(hidden, 1, blocks, interaction, 8, output, 7, 6, num_output_layers=output_layers)

    def batch(self, molecules):
        packed = packed_graphs(molecules, None, self.cutoff, False, torch.float32)
        graph, (atoms, edges, triplets) = packed.whole(), packed.sizes.sum(axis=0)
        j, i = graph["source"][:edges], graph["target"][:edges]
        kj, ji = graph["incoming"][:triplets], graph["outgoing"][:triplets]
        positions = torch.tensor(molecules.positions[molecules.numbers > 1]).float()
        return (
            graph["numbers"][:atoms],
            positions,
            graph["molecule"][:atoms],
            i,
            j,
            i[ji],
            j[ji],
            j[kj],
            kj,
            ji,
        )

    def forward(self, numbers, positions, molecule, *triplets):
        dimenet.radius_graph, dimenet.triplets = lambda *_, **__: None, lambda *_, **__: triplets
        return super().forward(numbers, positions, molecule)


class ParT(weaver.ParticleTransformer):
    """With `tokens`, QUIVER's tokens go through the same stock blocks."""

    def __init__(self, tokens=False, **sizes):
        super().__init__(3, 2, trim=False, use_pre_activation_pair=False, **sizes)
        self.tokens = weaver.Embed(90, (128, 512, 128)) if tokens else None

    def batch(self, jets):
        arrays = particle_features(jets, "kin"), jets.vectors.mT.copy(), jets.points[:, None, :, 0] > 0
        rows = [torch.randn(len(jets), 90, 10)] if self.tokens else []
        return *map(torch.from_numpy, arrays), *rows

    def forward(self, features, vectors, real, rows=None):
        if rows is None:
            return super().forward(features, vectors, real)
        absent, bias = ~real[:, 0].repeat(1, 2), pad(self.pair_embed(vectors, mask=real), (0, 10, 0, 10))
        tokens = torch.cat([self.embed(features), self.tokens(rows)], dim=1).masked_fill(absent[..., None], 0)
        for block in self.blocks:
            tokens = block(tokens, padding_mask=absent, attn_mask=bias)
        return self.fc(self._forward_aggregator(tokens, absent))


def batches(network, samples, size):
    device = next(network.parameters()).device
    made = (network.batch(samples[start : start + size]) for start in range(0, len(samples), size))
    return [[tensor.to(device) for tensor in own] for own in made]


def epoch(network, train, validation=(), optimizer=None):
    """A function that takes a step on each batch of `train`, and predicts those of `validation`."""
    optimizer = optimizer or torch.optim.Adam(network.parameters(), 1e-4, fused=True)

    def work():
        network.train()
        for batch in train:
            optimizer.zero_grad()
            (network(*batch) - 1).abs().mean().backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            return [network(*batch) for batch in validation]

    return work
