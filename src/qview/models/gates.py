"""Fusion for graph networks: the view rescales each edge's state."""

import torch
from torch import Tensor, nn

from qview.models.blocks import as_blocks


class EdgeGate(nn.Module):
    """QUIVER's gate: a small convolutional network makes one factor, 1 + alpha * g, of an edge's block.

    `side` is the number of rows that a qubit has in the view. alpha starts at 0, so that a gated
    network starts as its backbone.
    """

    def __init__(self, side: int = 6) -> None:
        super().__init__()
        self.side = side
        self.alpha = nn.Parameter(torch.zeros(()))
        self.convolutions = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.LayerNorm((16, side, side)),
            nn.ReLU(),
            nn.Conv2d(16, 16, 3, padding=1),
            nn.LayerNorm((16, side, side)),
            nn.ReLU(),
        )
        self.head = nn.Sequential(
            nn.Linear(16, 8), nn.LayerNorm(8), nn.Linear(8, 8), nn.SiLU(), nn.Linear(8, 1), nn.Tanh()
        )

    def forward(self, view: Tensor, sample: Tensor, source: Tensor, target: Tensor) -> Tensor:
        """(edges, 1) factors, from each edge's sample and the qubits of its ends; 1 where one is -1."""
        blocks = as_blocks(view, self.side)[sample, source, target]
        gate = self.head(self.convolutions(blocks[:, None]).mean(dim=(2, 3)))
        return 1 + self.alpha * gate * ((source >= 0) & (target >= 0))[:, None]
