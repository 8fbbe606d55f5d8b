"""The Tensor methods that draw random values, in the tensor's shape and dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cellnet.core import dtypes
from cellnet.core.dispatch import Operand
from cellnet.ops import _random
from cellnet.ops._adapters import in_place
from cellnet.ops._distributions import largest_exact

if TYPE_CHECKING:
    from cellnet.core.tensor import Tensor


def _normal(x: Tensor, mean: Operand = 0, std: Operand = 1) -> Tensor:
    return _random.normal(x.shape, mean, std, dtype=x.dtype, device=x.device)


def _exponential(x: Tensor, lambd: Operand = 1) -> Tensor:
    return _random.exponential(x.shape, lambd, dtype=x.dtype, device=x.device)


def _random_integers(x: Tensor, from_: int = 0, to: int | None = None) -> Tensor:
    if to is None:
        to = min(largest_exact(x.dtype) + 1, 2**63 - 1)
    dtype = x.dtype if dtypes.is_integer(x.dtype) else None
    return _random.randint(from_, to, x.shape, dtype=dtype, device=x.device).astype(x.dtype)


class RandomMethods:
    """Those that end in an underscore fill the tensor itself."""

    cauchy = _random.cauchy
    log_normal = _random.log_normal
    multinomial = _random.multinomial
    random_categorical = _random.random_categorical

    def bernoulli(self, *, generator: None = None) -> Tensor:
        """Draw 1 with each element as its probability, else 0."""
        if generator is not None:
            raise TypeError("Tensor.bernoulli: generator must be None; call cellnet.set_seed.")
        return _random.bernoulli(self, self)

    def uniform(self: Any, from_: Operand = 0.0, to: Operand = 1.0) -> Tensor:
        """Draw uniformly from `[from_, to)`."""
        return _random.uniform(self.shape, from_, to, dtype=self.dtype, device=self.device)

    bernoulli_ = in_place(_random.bernoulli)
    cauchy_ = in_place(_random.cauchy)
    log_normal_ = in_place(_random.log_normal)
    exponential_ = in_place(_exponential)
    normal_ = in_place(_normal)
    random_ = in_place(_random_integers)
    uniform_ = in_place(uniform)
