"""The Transformer and its parts (Vaswani et al., 2017)."""

import copy
from collections.abc import Callable
from typing import TypeAlias, cast

from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.initializers._declare import declare
from cellnet.nn._attention import MultiheadAttention
from cellnet.nn._cell import Cell
from cellnet.nn._containers import CellList
from cellnet.nn._dense import Dense
from cellnet.nn._dropout import Dropout
from cellnet.nn._normalization import LayerNorm
from cellnet.ops._activation import gelu, relu
from cellnet.support.arguments import flag, function, positive_int

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

Block: TypeAlias = Callable[[Tensor], Tensor]
Mask: TypeAlias = Tensor | None

_ACTIVATIONS: dict[str, Block] = {"relu": relu, "gelu": gelu}


class _Layer(Cell):
    _reads_memory: bool

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        chosen = _ACTIVATIONS.get(activation) if isinstance(activation, str) else activation
        if not callable(chosen) or isinstance(chosen, type):
            raise ValueError(
                f"{type(self).__name__}: activation must be 'relu', 'gelu', a function or a Cell,"
                f" got {activation!r}."
            )
        self.d_model, self.nhead, self.dim_feedforward = d_model, nhead, dim_feedforward
        self.dropout_num, self.layernorm_eps = dropout, layer_norm_eps
        self.batch_first, self.norm_first = batch_first, flag(self, "norm_first", norm_first)

        def attention() -> MultiheadAttention:
            return MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, dtype=dtype)

        def norm() -> LayerNorm:
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        self.self_attn = attention()
        if self._reads_memory:
            self.multihead_attn = attention()
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1, self.dropout1 = norm(), Dropout(p=dropout)
        self.norm2, self.dropout2 = norm(), Dropout(p=dropout)
        if self._reads_memory:
            self.norm3, self.dropout3 = norm(), Dropout(p=dropout)
        self.activation = chosen
        self.dtype = self.self_attn.dtype

    def _residual(self, x: Tensor, norm: Block, block: Block) -> Tensor:
        return x + block(norm(x)) if self.norm_first else norm(x + block(x))

    def _sa_block(self, x: Tensor, attn_mask: Mask, key_padding_mask: Mask) -> Tensor:
        (y,) = self.self_attn(x, x, x, key_padding_mask, False, attn_mask)
        return cast(Tensor, self.dropout1(y))

    def _ff_block(self, x: Tensor) -> Tensor:
        last_dropout = self.dropout3 if self._reads_memory else self.dropout2
        return cast(
            Tensor, last_dropout(self.dense2(self.dropout(self.activation(self.dense1(x)))))
        )


class TransformerEncoderLayer(_Layer):
    """Self-attention and then a two-layer network, each with a residual path and a layer norm.

    Args:
        d_model: Features of the input and the output.
        nhead: How many heads attend.
        dim_feedforward: Features inside the two-layer network.
        dropout: In training, the share dropped from attention weights and after each part.
        activation: `"relu"`, `"gelu"`, a function or a Cell.
        layer_norm_eps: The norms' epsilon.
        batch_first: Whether inputs and outputs have the batch before the length.
        norm_first: Normalize each part's input, rather than its sum with the residual.
        dtype: Of the parameters.
    """

    _reads_memory = False

    def construct(
        self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None
    ) -> Tensor:
        """Map a sequence to one of the same shape. The masks are `MultiheadAttention`'s."""
        x = self._residual(
            src, self.norm1, lambda x: self._sa_block(x, src_mask, src_key_padding_mask)
        )
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Layer):
    """A `TransformerEncoderLayer`, with its arguments, that also attends to an encoder's output."""

    _reads_memory = True

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
    ) -> Tensor:
        """Map `tgt` to a sequence of the same shape. The masks are `MultiheadAttention`'s."""
        x = self._residual(
            tgt, self.norm1, lambda x: self._sa_block(x, tgt_mask, tgt_key_padding_mask)
        )
        x = self._residual(
            x,
            self.norm2,
            lambda x: self._mha_block(x, memory, memory_mask, memory_key_padding_mask),
        )
        return self._residual(x, self.norm3, self._ff_block)

    def _mha_block(self, x: Tensor, mem: Tensor, attn_mask: Mask, key_padding_mask: Mask) -> Tensor:
        (y,) = self.multihead_attn(x, mem, mem, key_padding_mask, False, attn_mask)
        return cast(Tensor, self.dropout2(y))


class _Stack(Cell):
    def __init__(self, layer: Cell, num_layers: int, norm: Cell | None) -> None:
        super().__init__()
        self.num_layers = positive_int(self, "num_layers", num_layers)
        self.layers = CellList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.norm = norm

    def _through(self, x: Tensor, *others: Tensor | None) -> Tensor:
        for layer in self.layers:
            x = layer(x, *others)
        return x if self.norm is None else cast(Tensor, self.norm(x))


class TransformerEncoder(_Stack):
    """`num_layers` copies of `encoder_layer`, and then `norm`."""

    def __init__(self, encoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def construct(
        self, src: Tensor, src_mask: Mask = None, src_key_padding_mask: Mask = None
    ) -> Tensor:
        return self._through(src, src_mask, src_key_padding_mask)


class TransformerDecoder(_Stack):
    """`num_layers` copies of `decoder_layer`, and then `norm`."""

    def __init__(self, decoder_layer: Cell, num_layers: int, norm: Cell | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def construct(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
    ) -> Tensor:
        masks = tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        return self._through(tgt, memory, *masks)


class Transformer(Cell):
    """An encoder and a decoder, each ending in a layer norm; see `TransformerEncoderLayer`.

    Every matrix is drawn Xavier-uniform, those of `custom_encoder` and `custom_decoder` too.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Block = "relu",
        custom_encoder: Cell | None = None,
        custom_decoder: Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        sizes = d_model, nhead, dim_feedforward
        options = *sizes, dropout, activation, layer_norm_eps, batch_first, norm_first, dtype

        def norm() -> LayerNorm:
            return LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)

        if custom_encoder is None:
            encoder_layer = TransformerEncoderLayer(*options)
            custom_encoder = TransformerEncoder(encoder_layer, num_encoder_layers, norm())
        if custom_decoder is None:
            decoder_layer = TransformerDecoderLayer(*options)
            custom_decoder = TransformerDecoder(decoder_layer, num_decoder_layers, norm())
        self.encoder = function(self, "custom_encoder", custom_encoder)
        self.decoder = function(self, "custom_decoder", custom_decoder)
        for each in self.get_parameters():
            if each.ndim > 1:
                each.set_data(declare("xavier_uniform", each.shape, each.dtype, each.device))

    def construct(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
    ) -> Tensor:
        """Encode `src`, and decode `tgt` with it into a sequence shaped like `tgt`."""
        memory = self.encoder(src, src_mask=src_mask, src_key_padding_mask=src_key_padding_mask)
        output: Tensor = self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
        )
        return output
