"""Recurrent layers, which run over a sequence, and their cells, which take one step."""

from typing import Any, cast

from cellnet.core.checks import require_range
from cellnet.core.dtypes import DTypeLike
from cellnet.core.parameter import Parameter, ParameterTuple
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.initializers._chainer import Uniform
from cellnet.initializers._declare import declare
from cellnet.kernels.recurrent import Kind
from cellnet.nn._cell import Cell
from cellnet.ops._recurrent import recurrent_cell, recurrent_stack
from cellnet.support.arguments import flag, one_of, positive_int, within

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]

_GATES = {"lstm": 4, "gru": 3, "tanh": 1, "relu": 1}


class _Recurrent(Cell):
    """What layers and cells share: sizes, parameters and the form of the state."""

    _kind: Kind

    def __init__(self, input_size: int, hidden_size: int, has_bias: bool) -> None:
        super().__init__()
        self.input_size = positive_int(self, "input_size", input_size)
        self.hidden_size = positive_int(self, "hidden_size", hidden_size)
        self.has_bias = flag(self, "has_bias", has_bias)

    def _draw(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tensor:
        return declare(Uniform(self.hidden_size**-0.5), shape, dtype, owner=type(self).__name__)

    def _unpack(self, hx: Any) -> tuple[Tensor, ...]:
        if self._kind != "lstm":
            return (hx,)
        if not isinstance(hx, tuple | list) or len(hx) != 2:
            got = f"{len(hx)} items" if isinstance(hx, tuple | list) else type(hx).__name__
            raise TypeError(f"{type(self).__name__}: hx must be a pair (h, c), got {got}.")
        return tuple(hx)

    def _pack(self, state: tuple[Tensor, ...]) -> Any:
        return state if self._kind == "lstm" else state[0]

    def extend_repr(self) -> str:
        return f"input_size={self.input_size}, hidden_size={self.hidden_size}"


class _Stack(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias)
        self.num_layers = positive_int(self, "num_layers", num_layers)
        self.batch_first = flag(self, "batch_first", batch_first)
        self.dropout = within(self, "dropout", dropout, 0, 1, "[)")
        self.bidirectional = flag(self, "bidirectional", bidirectional)
        suffixes = ("", "_reverse") if bidirectional else ("",)
        rows = _GATES[self._kind] * hidden_size
        widths = [input_size] + [hidden_size * len(suffixes)] * (num_layers - 1)

        def parameters(stem: str, shapes: list[tuple[int, ...]]) -> ParameterTuple:
            return ParameterTuple(
                Parameter(self._draw(shape, dtype), f"{stem}_l{layer}{suffix}")
                for layer, shape in enumerate(shapes)
                for suffix in suffixes
            )

        self.w_ih_list = parameters("weight_ih", [(rows, width) for width in widths])
        self.w_hh_list = parameters("weight_hh", [(rows, hidden_size)] * num_layers)
        self.b_ih_list = parameters("bias_ih", [(rows,)] * num_layers if has_bias else [])
        self.b_hh_list = parameters("bias_hh", [(rows,)] * num_layers if has_bias else [])

    def construct(
        self, x: Tensor, hx: Any = None, seq_length: Tensor | None = None
    ) -> tuple[Tensor, Any]:
        """Return the top layer's output at every step, and every layer's last state.

        Args:
            x: `(time, batch, input_size)`, or with `batch_first` `(batch, time, input_size)`.
                The output is laid out alike, with `directions * hidden_size` features.
            hx: The first state, `(num_layers * directions, batch, hidden_size)`, and for an
                LSTM a pair `(h, c)` of them. Zeros by default.
            seq_length: Each row's length. Past it, the state stays and the output is zero.
        """
        drops = self.training and self.dropout and self.num_layers > 1
        results = recurrent_stack(
            self._kind,
            x,
            () if hx is None else self._unpack(hx),
            seq_length,
            (*self.w_ih_list, *self.w_hh_list, *self.b_ih_list, *self.b_hh_list),
            self.num_layers,
            2 if self.bidirectional else 1,
            self.batch_first,
            self.dropout,
            next_key(self.w_ih_list[0].device) if drops else None,
        )
        if seq_length is not None:
            steps = results[0].shape[1 if self.batch_first else 0]
            what = f"{type(self).__name__}: seq_length"
            require_range(as_tensor(seq_length), 0, steps + 1, what, error=ValueError)
        return results[0], self._pack(results[1:])


class LSTM(_Stack):
    """Stacked long short-term memory layers; see `LSTMCell` for one step.

    Parameters are named `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0`, `bias_hh_l0` and so on,
    with `_reverse` for the backward direction, and drawn from `U(±1 / sqrt(hidden_size))`.

    Args:
        input_size: Features in the input.
        hidden_size: Features in the state.
        num_layers: How many layers are stacked.
        has_bias: Whether there are biases.
        batch_first: Whether inputs and outputs have the batch before time. States never do.
        dropout: In training, the share of each layer's outputs that is hidden from the next.
        bidirectional: Whether each layer also runs backwards, and joins both outputs.
        dtype: Of the parameters.
    """

    _kind = "lstm"


class GRU(_Stack):
    """Stacked gated recurrent units; see `GRUCell` for one step and `LSTM` for the arguments."""

    _kind = "gru"


class RNN(_Stack):
    """Stacked Elman layers; see `RNNCell` for one step and `LSTM` for the other arguments."""

    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        self._kind = cast(Kind, one_of(self, "nonlinearity", nonlinearity, ("tanh", "relu")))
        super().__init__(*args, **kwargs)


class RNNCellBase(_Recurrent):
    """The parameters of a cell with `num_chunks` gates, drawn from `U(±1 / sqrt(hidden_size))`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool,
        num_chunks: int,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias)
        rows = num_chunks * hidden_size
        self.weight_ih = Parameter(self._draw((rows, input_size), dtype))
        self.weight_hh = Parameter(self._draw((rows, hidden_size), dtype))
        self.bias_ih = Parameter(self._draw((rows,), dtype)) if has_bias else None
        self.bias_hh = Parameter(self._draw((rows,), dtype)) if has_bias else None

    def reset_parameters(self, dtype: DTypeLike = None) -> None:
        """Draw the parameters again, in `dtype` if given; they keep their own."""
        for each in self.get_parameters():
            each.set_data(self._draw(each.shape, each.dtype if dtype is None else dtype))

    def construct(self, x: Tensor, hx: Any) -> Any:
        """Return the state after `x`, `(batch, input_size)`, from `hx`, `(batch, hidden_size)`."""
        biases = (self.bias_ih, self.bias_hh) if self.has_bias else ()
        parameters = (self.weight_ih, self.weight_hh, *biases)
        return self._pack(recurrent_cell(self._kind, x, self._unpack(hx), parameters))


class RNNCell(RNNCellBase):
    """One Elman step: `h' = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`, with tanh or relu."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 1, dtype)
        self.nonlinearity = one_of(self, "nonlinearity", nonlinearity, ("tanh", "relu"))
        self._kind = cast(Kind, nonlinearity)


class LSTMCell(RNNCellBase):
    """One LSTM step on the state `(h, c)`.

    With `i, f, g, o` the four parts of `W_ih x + b_ih + W_hh h + b_hh`,
    `c' = sigmoid(f) * c + sigmoid(i) * tanh(g)` and `h' = sigmoid(o) * tanh(c')`.
    """

    _kind = "lstm"

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: DTypeLike = None
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, _GATES[self._kind], dtype)


class GRUCell(RNNCellBase):
    """One step of a gated recurrent unit.

    With `a = W_ih x + b_ih` and `b = W_hh h + b_hh` each in three parts, the gates are
    `r, z = sigmoid(a + b)` of the first two, and `h' = (1 - z) * tanh(a_3 + r * b_3) + z * h`.
    """

    _kind = "gru"

    def __init__(
        self, input_size: int, hidden_size: int, has_bias: bool = True, dtype: DTypeLike = None
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, _GATES[self._kind], dtype)
