"""A faster stand-in, on the CPU, for weaver-core's attention over the few particles of a jet."""

import torch
from torch import Tensor
from weaver.nn.model import ParticleTransformer as weaver

from qview.models.cpu_layers import by_hand, dropout, linear

# Longer rows fill the vector registers, and torch's own kernels do well.
MOST_KEYS = 32


class Attention(weaver.Attention):
    """For version 1 of the network, which neither normalises queries and keys nor gates the output."""

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor,
        attn_mask: Tensor | None = None,
    ) -> tuple[Tensor, None]:
        if not by_hand(query) or key.shape[1] > MOST_KEYS:
            return super().forward(query, key, value, key_padding_mask, attn_mask)
        queries, keys, values = (
            linear(tokens, weight, bias).unflatten(2, (self.num_heads, -1)).transpose(1, 2)
            for tokens, weight, bias in zip(
                (query, key, value), self.in_proj.weight.chunk(3), self.in_proj.bias.chunk(3), strict=True
            )
        )
        # With the keys on the first axis, the softmax runs across all samples and heads at once.
        logits = (queries @ keys.mT).mul_(self.head_dim**-0.5)
        logits = (logits if attn_mask is None else logits + attn_mask).movedim(3, 0).contiguous()
        shares = logits.masked_fill_(
            key_padding_mask.T[:, :, None, None], torch.finfo(logits.dtype).min
        ).softmax(0)
        shares = dropout(shares, self.dropout, self.training).movedim(0, 3).contiguous()
        return self.out_proj((shares @ values).transpose(1, 2).flatten(2)), None
