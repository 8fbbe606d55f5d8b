"""Multi-head attention."""

from cellnet.core.dtypes import DTypeLike
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.nn._dense import Dense
from cellnet.nn._weights import new_parameter
from cellnet.ops._attention import multi_head_attention_forward
from cellnet.support.arguments import flag, fraction, positive_int

__all__ = ["MultiheadAttention"]


class MultiheadAttention(Cell):
    """Project queries, keys and values, attend with each head, and project the joined heads.

    The three projections are one Xavier-uniform `in_proj_weight` of shape `(3 * embed_dim,
    embed_dim)`, or `q_proj_weight`, `k_proj_weight` and `v_proj_weight` if their inputs differ.

    Args:
        embed_dim: Features of the query and the output.
        num_heads: How many heads share those features.
        dropout: In training, the share of attention weights to drop.
        has_bias: Whether the projections have biases.
        add_bias_kv: Append a learned key and value, `bias_k` and `bias_v`, to each sequence.
        add_zero_attn: Append a key and value of zeros to each sequence.
        kdim: Features of the key; `embed_dim` by default.
        vdim: Features of the value; `embed_dim` by default.
        batch_first: Whether inputs and outputs have the batch before the length.
        dtype: Of the parameters.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.embed_dim = width = positive_int(self, "embed_dim", embed_dim)
        self.num_heads = positive_int(self, "num_heads", num_heads)
        if width % num_heads:
            raise ValueError(
                f"MultiheadAttention: num_heads must divide embed_dim, got {num_heads} and {width}."
            )
        self.head_dim = width // num_heads
        self.kdim = width if kdim is None else positive_int(self, "kdim", kdim)
        self.vdim = width if vdim is None else positive_int(self, "vdim", vdim)
        self.dropout = fraction(self, "dropout", dropout)
        self.add_zero_attn = flag(self, "add_zero_attn", add_zero_attn)
        self.batch_first = flag(self, "batch_first", batch_first)
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == width

        def parameter(wanted: bool, init: str, *shape: int) -> Parameter | None:
            return new_parameter(self, "dtype", init, shape, dtype) if wanted else None

        self.in_proj_weight = parameter(packed, "xavier_uniform", 3 * width, width)
        self.q_proj_weight = parameter(not packed, "xavier_uniform", width, width)
        self.k_proj_weight = parameter(not packed, "xavier_uniform", width, self.kdim)
        self.v_proj_weight = parameter(not packed, "xavier_uniform", width, self.vdim)
        self.in_proj_bias = parameter(has_bias, "zeros", 3 * width)
        self.out_proj = Dense(width, width, has_bias=has_bias, dtype=dtype)
        self.bias_k = parameter(add_bias_kv, "xavier_normal", 1, 1, width)
        self.bias_v = parameter(add_bias_kv, "xavier_normal", 1, 1, width)
        self.dtype = self.out_proj.weight.dtype

    def construct(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
    ) -> tuple[Tensor, ...]:
        """Return the output, shaped like `query`, and if `need_weights` the attention weights.

        In both masks True **hides** a key, and a floating-point value is added to its score.

        Args:
            query: `(queries, batch, embed_dim)`, or with `batch_first` `(batch, queries,
                embed_dim)`, or `(queries, embed_dim)`.
            key: Likewise, with `keys` and `kdim`.
            value: Likewise, with `keys` and `vdim`.
            key_padding_mask: `(batch, keys)`.
            need_weights: Whether to return the weights.
            attn_mask: `(queries, keys)` or `(batch * num_heads, queries, keys)`.
            average_attn_weights: Whether the weights are `(batch, queries, keys)`, rather than
                `(batch, num_heads, queries, keys)`.
        """
        return multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            attn_mask,
            not self._qkv_same_embed_dim,
            self.q_proj_weight,
            self.k_proj_weight,
            self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            batch_first=self.batch_first,
            need_weights=need_weights,
        )

    def extend_repr(self) -> str:
        return f"embed_dim={self.embed_dim}, num_heads={self.num_heads}"
