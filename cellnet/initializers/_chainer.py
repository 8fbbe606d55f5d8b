"""Initializers with Chainer's names and meanings, and five more in the same style.

Weights are read as ``(out, in, *kernel)``. ``dtype`` is the only dtype that an initializer fills.
``rng``, a NumPy generator or a seed for one, replaces the stream that ``set_seed`` resets.
"""

import math
import operator
from collections.abc import Callable
from typing import ClassVar

from cellnet.core.dtypes import DType, DTypeLike
from cellnet.initializers import _distributions, _fills
from cellnet.initializers._base import BuiltIn, ConstantLike, RngLike, constant_value
from cellnet.initializers._fans import MODES
from cellnet.initializers._fills import Fill
from cellnet.initializers._shapes import Shape, require_shape
from cellnet.support.arguments import finite, fraction, interval, non_negative, one_of, positive


class _Filled(BuiltIn):
    fill_value: ConstantLike

    def __init__(self, dtype: DTypeLike = None) -> None:
        super().__init__(dtype)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.constant(self.fill_value, shape, dtype)


class Constant(_Filled):
    """Fill with a number, or with an array or Tensor that broadcasts to the shape."""

    def __init__(self, fill_value: ConstantLike, dtype: DTypeLike = None) -> None:
        super().__init__(dtype)
        self.fill_value = constant_value(self, fill_value)


class Zero(_Filled):
    """Fill with zeros."""

    fill_value = 0.0


class One(_Filled):
    """Fill with ones."""

    fill_value = 1.0


class NaN(_Filled):
    """Fill with NaN, so that a value used before it is loaded shows."""

    fill_value = math.nan


class Identity(BuiltIn):
    """Fill a square matrix with ``scale * I``."""

    def __init__(self, scale: float = 1.0, dtype: DTypeLike = None) -> None:
        super().__init__(dtype)
        self.scale = finite(self, "scale", scale)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        require_shape(self, shape, len(shape) == 2 and shape[0] == shape[1], "a square matrix")
        return _fills.eye(self.scale)


class _FixedScale(BuiltIn):
    def __init__(
        self, scale: float = 0.05, dtype: DTypeLike = None, *, rng: RngLike = None
    ) -> None:
        super().__init__(dtype, rng=rng)
        self.scale = non_negative(self, "scale", scale)


class Normal(_FixedScale):
    """Draw from a normal distribution with mean 0 and standard deviation ``scale``."""

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.random(_distributions.normal(0.0, self.scale), self.rng)


class Uniform(_FixedScale):
    """Draw from ``U(-scale, scale)``."""

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.random(_distributions.uniform(self.scale, dtype), self.rng)


class TruncatedNormal(_FixedScale):
    """Draw ``mean + scale * z``, where ``z`` is a standard normal cut to ``[lower, upper]``.

    The cuts count standard deviations, unlike MindSpore's, which are absolute. With the default
    cuts the values have standard deviation ``0.88 * scale``.
    """

    def __init__(
        self,
        scale: float = 0.05,
        dtype: DTypeLike = None,
        *,
        mean: float = 0.0,
        lower: float = -2.0,
        upper: float = 2.0,
        rng: RngLike = None,
    ) -> None:
        super().__init__(scale, dtype, rng=rng)
        self.mean = finite(self, "mean", mean)
        self.lower, self.upper = interval(self, lower=lower, upper=upper)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        mean, std = self.mean, self.scale
        low, high = (mean + std * self.lower, mean + std * self.upper) if std else (mean, mean)
        return _fills.random(_distributions.truncated_normal(mean, std, low, high, dtype), self.rng)


class _FanScaled(BuiltIn):
    _gain: ClassVar[float] = 1.0
    _distribution: ClassVar[str]
    fan_option = "fan_in"

    def __init__(self, scale: float = 1.0, dtype: DTypeLike = None, *, rng: RngLike = None) -> None:
        super().__init__(dtype, rng=rng)
        self.scale = non_negative(self, "scale", scale)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        gain = self.scale * self._gain
        return _fills.fan_scaled(gain, self.fan_option, self._distribution, shape, dtype, self.rng)


class LeCunNormal(_FanScaled):
    """Draw normals with standard deviation ``scale * sqrt(1 / fan_in)``."""

    _distribution = "untruncated_normal"


class LeCunUniform(_FanScaled):
    """Draw from ``U(-b, b)`` with ``b = scale * sqrt(3 / fan_in)``."""

    _distribution = "uniform"


class GlorotNormal(_FanScaled):
    """Draw normals with standard deviation ``scale * sqrt(2 / (fan_in + fan_out))``."""

    _distribution = "untruncated_normal"
    fan_option = "fan_avg"


class GlorotUniform(_FanScaled):
    """Draw from ``U(-b, b)`` with ``b = scale * sqrt(6 / (fan_in + fan_out))``."""

    _distribution = "uniform"
    fan_option = "fan_avg"


class HeNormal(_FanScaled):
    """Draw normals with standard deviation ``scale * sqrt(2 / fan)``.

    ``fan_option`` is ``"fan_in"`` or ``"fan_out"``.
    """

    _gain = math.sqrt(2)
    _distribution = "untruncated_normal"

    def __init__(
        self,
        scale: float = 1.0,
        dtype: DTypeLike = None,
        fan_option: str = "fan_in",
        *,
        rng: RngLike = None,
    ) -> None:
        super().__init__(scale, dtype, rng=rng)
        self.fan_option = one_of(self, "fan_option", fan_option, ("fan_in", "fan_out"))


class HeUniform(_FanScaled):
    """Draw from ``U(-b, b)`` with ``b = scale * sqrt(6 / fan_in)``."""

    _gain = math.sqrt(2)
    _distribution = "uniform"


class VarianceScaling(BuiltIn):
    """Draw values with mean 0 and variance ``scale / fan``.

    Args:
        scale: The variance for a fan of one.
        mode: ``"fan_in"``, ``"fan_out"``, their mean ``"fan_avg"``, or their geometric mean
            ``"fan_geo_avg"``.
        distribution: ``"uniform"``, ``"untruncated_normal"``, or ``"truncated_normal"``, which is
            cut at two standard deviations and widened to keep the variance.
    """

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        dtype: DTypeLike = None,
        *,
        rng: RngLike = None,
    ) -> None:
        super().__init__(dtype, rng=rng)
        self.scale = positive(self, "scale", scale)
        self.mode = one_of(self, "mode", mode, MODES)
        self.distribution = one_of(self, "distribution", distribution, _distributions.DISTRIBUTIONS)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        gain = math.sqrt(self.scale)
        return _fills.fan_scaled(gain, self.mode, self.distribution, shape, dtype, self.rng)


_ORTHOGONAL_MODES: dict[str, tuple[Callable[[int, int], bool], str]] = {
    "auto": (lambda rows, columns: True, ""),
    "projection": (operator.le, "no more rows than columns"),
    "embedding": (operator.ge, "no fewer rows than columns"),
    "basis": (operator.eq, "as many rows as columns"),
}


class Orthogonal(BuiltIn):
    """Fill with ``scale`` times a uniformly random matrix with orthonormal rows or columns.

    The first axis gives the rows and the others the columns. ``mode`` is a check on the shape:
    ``"projection"`` needs ``rows <= columns``, ``"embedding"`` ``rows >= columns``, ``"basis"``
    both, and ``"auto"`` neither.
    """

    def __init__(
        self,
        scale: float = 1.1,
        dtype: DTypeLike = None,
        mode: str = "auto",
        *,
        rng: RngLike = None,
    ) -> None:
        super().__init__(dtype, rng=rng)
        self.scale = finite(self, "scale", scale)
        self.mode = one_of(self, "mode", mode, tuple(_ORTHOGONAL_MODES))

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        require_shape(self, shape, 0 not in shape, "an array that is not empty")
        allows, rule = _ORTHOGONAL_MODES[self.mode]
        is_allowed = allows(math.prod(shape[:1]), math.prod(shape[1:]))
        require_shape(self, shape, is_allowed, f"{rule} in mode {self.mode!r}")
        return _fills.orthogonal(self.scale, self.rng)


class DeltaOrthogonal(BuiltIn):
    """Fill a convolution's kernel so that it multiplies the norm of its input by ``scale``.

    Tap ``(k - 1) // 2`` holds an orthogonal matrix and the others are zero; needs ``out >= in``.
    """

    def __init__(self, scale: float = 1.0, dtype: DTypeLike = None, *, rng: RngLike = None) -> None:
        super().__init__(dtype, rng=rng)
        self.scale = finite(self, "scale", scale)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        _require_kernel(self, shape)
        require_shape(self, shape, shape[0] >= shape[1], "no fewer output than input channels")
        return _fills.delta_orthogonal(self.scale, self.rng)


class Sparse(_FixedScale):
    """Fill a matrix with normals of standard deviation ``scale``, and zeros.

    Each column has ``ceil(sparsity * rows)`` zeros, at random places.
    """

    def __init__(
        self, sparsity: float, scale: float = 0.01, dtype: DTypeLike = None, *, rng: RngLike = None
    ) -> None:
        super().__init__(scale, dtype, rng=rng)
        self.sparsity = fraction(self, "sparsity", sparsity)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.sparse(self, self.sparsity, self.scale, shape, self.rng)


class Dirac(BuiltIn):
    """Fill a convolution's kernel so that each of its ``groups`` hands its input on.

    Tap ``k // 2`` is one on each group's channel diagonal, and all else is zero.
    """

    def __init__(self, groups: int = 1, dtype: DTypeLike = None) -> None:
        super().__init__(dtype)
        if finite(self, "groups", groups) < 1 or groups % 1:
            raise ValueError(f"Dirac: groups must be a positive integer, got {groups}.")
        self.groups = int(groups)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        _require_kernel(self, shape)
        rule = f"output channels that divide into {self.groups} groups"
        require_shape(self, shape, shape[0] % self.groups == 0, rule)
        return _fills.dirac(self.groups)


class _InterpolationFilter(BuiltIn):
    _sums_to_one: ClassVar[bool]

    def __init__(self, interpolation: str = "linear", dtype: DTypeLike = None) -> None:
        super().__init__(dtype)
        self.interpolation = one_of(self, "interpolation", interpolation, ("linear",))

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        _require_kernel(self, shape)
        rule = "a second axis of size 1, or as long as the first"
        require_shape(self, shape, shape[1] in (1, shape[0]), rule)
        return _fills.linear_filter(self._sums_to_one)


class UpsamplingDeconvFilter(_InterpolationFilter):
    """Fill a transposed convolution's kernel so that it interpolates each channel linearly.

    Along an axis of size ``k``, tap ``i`` weighs ``1 - abs(i - (k - 1) / 2) / ceil(k / 2)``.
    """

    _sums_to_one = False


class DownsamplingConvFilter(_InterpolationFilter):
    """Fill a convolution's kernel with ``UpsamplingDeconvFilter``'s, scaled to sum to one."""

    _sums_to_one = True


def _require_kernel(owner: object, shape: Shape) -> None:
    require_shape(owner, shape, 3 <= len(shape) <= 5, "a kernel of 3, 4 or 5 dimensions")
