"""weaver-core's Particle Transformer, with places for a view."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from weaver.nn.model import ParticleTransformer as weaver

from qview.models.cpu_layers import speed_up
from qview.models.jet_features import FEATURE_COUNTS, particle_features
from qview.samples import Jets


class ParticleTransformer(weaver.ParticleTransformer):
    """Set `tokens` or `pair_bias` to add a view. Qubit q belongs to particle q."""

    def __init__(
        self,
        outputs: int = 2,
        features: str = "kin",
        embed: Sequence[int] = (128, 512, 128),
        pair_embed: Sequence[int] = (64, 64, 64),
        heads: int = 8,
        blocks: int = 8,
        class_blocks: int = 2,
    ) -> None:
        super().__init__(
            FEATURE_COUNTS[features],
            outputs,
            embed_dims=embed,
            pair_embed_dims=pair_embed,
            num_heads=heads,
            num_layers=blocks,
            num_cls_layers=class_blocks,
            version=1,
            trim=False,
            use_pre_activation_pair=False,
        )
        self.features, self.heads, self.widths = features, heads, embed
        self.tokens: nn.Module | None = None
        self.pair_bias: nn.Module | None = None
        speed_up(self)

    def tensors(self, jets: Jets, slots: np.ndarray | None = None) -> dict[str, Tensor]:
        arrays = {
            "features": particle_features(jets, self.features),
            "vectors": np.ascontiguousarray(jets.vectors.transpose(0, 2, 1)),
            "real": jets.points[..., 0] > 0,
        }
        if slots is not None:
            arrays["occupied"] = slots >= 0
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def forward(
        self,
        features: Tensor,
        vectors: Tensor,
        real: Tensor,
        occupied: Tensor | None = None,
        view: Tensor | None = None,
    ) -> Tensor:
        tokens = self.embed(features)
        bias = self.pair_embed(vectors, mask=real[:, None])
        if self.pair_bias is not None:
            extra = self.pair_bias(view, occupied)
            bias = bias + pad(extra, (0, real.shape[1] - extra.shape[-1]) * 2)
        if self.tokens is not None:
            assert occupied is not None, "a fused network needs the slots of its view"
            tokens, real = torch.cat([tokens, self.tokens(view)], dim=1), torch.cat([real, occupied], dim=1)
            bias = pad(bias, (0, occupied.shape[1]) * 2)
        tokens = tokens.masked_fill(~real[..., None], 0)
        for block in self.blocks:
            tokens = block(tokens, padding_mask=~real, attn_mask=bias)
        return self.fc(self._forward_aggregator(tokens, ~real))
