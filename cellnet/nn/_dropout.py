"""Dropout layers. They do nothing in evaluation mode, in which a Cell starts."""

from typing import ClassVar

from cellnet.core.dtypes import DTypeLike
from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops._dropout import drop
from cellnet.support.arguments import fraction
from cellnet.support.tracebacks import warn_user

__all__ = ["Dropout", "Dropout1d", "Dropout2d", "Dropout3d"]


class Dropout(Cell):
    """In training, zero random elements and scale the rest so that the mean stays.

    Args:
        keep_prob: The share to keep, if `p` is not given. `Dropout(0.8)` keeps 80%.
        p: The share to drop. `Dropout(p=0.8)` drops 80%.
        dtype: A hint, without effect: the output has the input's dtype.
    """

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: DTypeLike = None
    ) -> None:
        super().__init__()
        self.keep_prob = fraction(self, "keep_prob", keep_prob)
        self.p = None if p is None else fraction(self, "p", p)
        if self._rate() == 1:
            raise ValueError(
                "Dropout: p must be below 1 and keep_prob above 0, or nothing is left."
                " The first argument is keep_prob; `Dropout(p=0.0)` drops nothing."
            )
        if p is None and keep_prob < 0.5:
            warn_user(
                f"Dropout({keep_prob:g}) keeps {keep_prob:.0%} and drops the rest. To drop that"
                f" share, write Dropout(p={keep_prob:g}); to keep it, Dropout(p={1 - keep_prob:g})."
            )

    def _rate(self) -> float:
        return 1 - self.keep_prob if self.p is None else self.p

    def construct(self, x: Tensor) -> Tensor:
        return drop(x, rate) if self.training and (rate := self._rate()) else x

    def extend_repr(self) -> str:
        return f"p={self._rate():g}"


class _ChannelDropout(Cell):
    _rank: ClassVar[int]

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = fraction(self, "p", p)

    @property
    def keep_prob(self) -> float:
        """The share of channels to keep."""
        return 1 - self.p

    def construct(self, x: Tensor) -> Tensor:
        return drop(x, self.p, self._rank) if self.training and self.p else x

    def extend_repr(self) -> str:
        return f"p={self.p:g}"


class Dropout1d(_ChannelDropout):
    """Drop whole channels of `([batch,] channels, length)` with probability `p`."""

    _rank = 1


class Dropout2d(_ChannelDropout):
    """Drop whole channels of `([batch,] channels, height, width)` with probability `p`."""

    _rank = 2


class Dropout3d(_ChannelDropout):
    """Drop whole channels of `([batch,] channels, depth, height, width)` with probability `p`."""

    _rank = 3
