"""Second names of ops, under which MindSpore gives them other parameters."""

from typing import Any

from cellnet.compat.respelling import respelled
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _arithmetic, _elementary, _extremes, _norms, _special
from cellnet.ops._deferrable import deferrable
from cellnet.transforms import control_flow

__all__ = [
    "arcsin", "bessel_i0", "cond", "floormod", "reduce_max", "reduce_min", "subtract", "tensor_div",
    "tensor_mod",
]  # fmt: skip

arcsin = respelled(_elementary.asin, input="x")
bessel_i0 = respelled(_special.i0, input="x")
floormod = tensor_mod = respelled(_arithmetic.remainder, input="x", other="y")
reduce_max = respelled(_extremes.amax, input="x")
reduce_min = respelled(_extremes.amin, input="x")
tensor_div = respelled(_arithmetic.div, input="x", other="y")


def subtract(input: Operand, other: Operand, *, alpha: Operand = 1) -> Tensor:
    """Return `input - alpha * other`."""
    unscaled = type(alpha) is int and alpha == 1
    return _arithmetic.sub(input, other, alpha=None if unscaled else alpha)


@deferrable
def cond(*args: Any, **kwargs: Any) -> Any:
    """Branch as `cond(pred, true_fn, false_fn, operands=())`, or measure as `cond(A, p=None)`.

    The first returns `true_fn(*operands) if pred else false_fn(*operands)`, from one graph if both
    sides return the same shapes and dtypes. The second is MindSpore's: the condition number of a
    matrix in the norm `p`.
    """
    measures = len(args) + len(kwargs) < 3 and not any(map(callable, (*args, *kwargs.values())))
    return (_norms.condition_number if measures else control_flow.cond)(*args, **kwargs)
