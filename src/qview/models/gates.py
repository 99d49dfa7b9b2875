"""Fusion for graph networks: the view rescales each edge's state.

Both modules are called as `factor, atoms = fusion(view, sample, qubit, source, target, atoms)`:
`sample` and `qubit` give each atom's row in the batch and its qubit (or -1), `source` and `target`
give each edge's atoms, and `atoms` holds the atoms' embeddings. An atom without a qubit is left as it
is, and so are its edges. `side` is the number of rows that a qubit has in the view.
"""

import torch
from torch import Tensor, nn

from qview.models.blocks import as_blocks
from qview.models.cpu_layers import speed_up
from qview.models.masked_norm import centred


class EdgeGate(nn.Module):
    """QUIVER's gate: a small convolutional network makes one factor, 1 + alpha * g, of an edge's block.

    alpha starts at 0, so that a gated network starts as its backbone.
    """

    def __init__(self, side: int = 6) -> None:
        super().__init__()
        self.side = side
        self.alpha = nn.Parameter(torch.zeros(()))
        self.convolutions = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.LayerNorm([16, side, side]),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=1),
            nn.LayerNorm([16, side, side]),
            nn.ReLU(),
        )
        self.head = nn.Sequential(
            nn.Linear(16, 8), nn.LayerNorm(8), nn.Linear(8, 8), nn.SiLU(), nn.Linear(8, 1), nn.Tanh()
        )

    def forward(
        self, view: Tensor, sample: Tensor, qubit: Tensor, source: Tensor, target: Tensor, atoms: Tensor
    ) -> tuple[Tensor, Tensor]:
        blocks, seen = _blocks(view, self.side, sample[target], qubit[source], qubit[target])
        gate = self.head(self.convolutions(blocks[:, None]).mean(dim=(2, 3)))
        return 1 + self.alpha * gate * seen, atoms


class ChannelGate(nn.Module):
    """A factor for each channel of an edge, and each atom's own block added to its embedding.

    Both start at zero effect. Entries are standardised with running training statistics, since those
    off the diagonal are small.
    """

    def __init__(self, side: int, channels: int, hidden: int = 32) -> None:
        super().__init__()
        self.side = side
        self.edge_scaler, self.atom_scaler = _Standardise(side * side), _Standardise(side * side)
        self.edge, self.atom = (
            nn.Sequential(nn.Linear(side * side, hidden), nn.SiLU(), nn.Linear(hidden, channels, bias=False))
            for _ in range(2)
        )
        for layers in (self.edge, self.atom):
            nn.init.zeros_(layers.get_parameter("2.weight"))
        speed_up(self)

    def forward(
        self, view: Tensor, sample: Tensor, qubit: Tensor, source: Tensor, target: Tensor, atoms: Tensor
    ) -> tuple[Tensor, Tensor]:
        blocks, seen = _blocks(view, self.side, sample[target], qubit[source], qubit[target])
        factor = 1 + self.edge(self.edge_scaler(blocks.flatten(1), seen)).tanh() * seen
        blocks, seen = _blocks(view, self.side, sample, qubit, qubit)
        return factor, atoms + self.atom(self.atom_scaler(blocks.flatten(1), seen)) * seen


class _Standardise(nn.Module):
    """Batch normalisation that counts only the rows that are seen, and keeps its shapes static."""

    moments: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(features), torch.ones(features)]))

    def forward(self, values: Tensor, seen: Tensor) -> Tensor:
        if self.training:
            deviations, mean, variance = centred(values, seen)
            self.moments.lerp_(torch.stack([mean, variance]).detach(), 0.1)
        else:
            deviations, variance = values - self.moments[0], self.moments[1]
        return deviations * (variance + 1e-4).rsqrt()


def _blocks(view: Tensor, side: int, sample: Tensor, row: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:
    """The blocks, and as a column whether both of their qubits exist."""
    return as_blocks(view, side)[sample, row, column], ((row >= 0) & (column >= 0))[:, None].to(view.dtype)
