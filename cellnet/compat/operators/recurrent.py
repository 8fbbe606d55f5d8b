"""The LSTM as a class-style operator."""

from cellnet.compat.operators.declaring import Count, Fraction, Operator
from cellnet.core.random import next_key
from cellnet.core.tensor import Tensor
from cellnet.ops._creation import zeros
from cellnet.ops._recurrent import recurrent_stack, unpack_lstm_weights

__all__ = ["LSTM"]


class LSTM(Operator):
    """`nn.LSTM` with its parameters in one flat tensor `w`, and dropout at every call.

    `w` holds each cell's input and hidden weights in turn, then one or two biases for each cell.
    The last two results, which are MindSpore's workspaces, are zeros.
    """

    input_size: Count
    hidden_size: Count
    num_layers: Count
    has_bias: bool
    bidirectional: bool
    dropout: Fraction
    proj_size: int = 0

    def _prepare(self) -> None:
        if self.proj_size:
            raise ValueError(f"LSTM: proj_size is not supported, got {self.proj_size}.")

    def __call__(self, input: Tensor, h: Tensor, c: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        layout = self.num_layers, 2 if self.bidirectional else 1
        parameters = unpack_lstm_weights(
            w, self.input_size, self.hidden_size, *layout, self.has_bias
        )
        key = next_key(w.device) if self.dropout else None
        results = recurrent_stack(
            "lstm", input, (h, c), None, parameters, *layout, False, self.dropout, key
        )
        workspace = zeros((1, 1), w.dtype, device=w.device)
        return *results, workspace, workspace
