"""Fusion for transformers: the view as extra tokens, or as a bias on attention."""

from collections.abc import Sequence

from torch import Tensor, nn
from weaver.nn.model.ParticleTransformer import Embed

from qview.models.blocks import as_blocks
from qview.models.cpu_layers import speed_up
from qview.models.masked_norm import batch_norm


class ViewTokens(nn.Module):
    """QUIVER's tokens: token i embeds the `side` rows of the view that belong to qubit i."""

    def __init__(self, side: int = 3, n_qubits: int = 10, widths: Sequence[int] = (128, 512, 128)) -> None:
        super().__init__()
        self.n_qubits = n_qubits
        self.embed = Embed(side * side * n_qubits, widths)
        speed_up(self)

    def forward(self, view: Tensor) -> Tensor:
        """(samples, qubits, width)"""
        return self.embed(view.reshape(len(view), self.n_qubits, -1).mT)


class PairBias(nn.Module):
    """The block of each pair of qubits adds to that pair's attention logits, head by head.

    It adds no token and knows no number of qubits. It starts at zero, so a network starts as its backbone.
    """

    def __init__(self, side: int = 3, heads: int = 8, hidden: int = 32) -> None:
        super().__init__()
        self.side = side
        self.norm, self.hidden = nn.BatchNorm1d(side * side), nn.Linear(side * side, hidden)
        self.output = nn.Linear(hidden, heads)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, view: Tensor, occupied: Tensor) -> Tensor:
        """(samples, heads, qubits, qubits), from the view and the mask of occupied qubits."""
        pairs = (occupied[:, :, None] & occupied[:, None])[..., None].to(view.dtype)
        blocks = batch_norm(self.norm, as_blocks(view, self.side).flatten(3).flatten(0, 2), pairs.view(-1, 1))
        values = self.output(self.hidden(blocks).relu()).unflatten(0, pairs.shape[:3])
        return (values * pairs).permute(0, 3, 1, 2)
