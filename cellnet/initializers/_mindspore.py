"""Initializers with MindSpore's names and meanings, where those are not Chainer's."""

from functools import cache

from cellnet.core.dtypes import DType
from cellnet.initializers import _distributions, _fills
from cellnet.initializers._base import BuiltIn, ConstantLike, constant_value
from cellnet.initializers._blocks import Array
from cellnet.initializers._chainer import Dirac, One, VarianceScaling, Zero
from cellnet.initializers._fans import fan, gain
from cellnet.initializers._fills import Fill
from cellnet.initializers._shapes import Shape, require_shape
from cellnet.support.arguments import finite, fraction, interval, non_negative, one_of


class Constant(BuiltIn):
    """Fill with ``value``."""

    def __init__(self, value: ConstantLike) -> None:
        super().__init__()
        self.value = constant_value(self, value)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.constant(self.value, shape, dtype)


class Identity(BuiltIn):
    """Fill a matrix of any shape with ones on its diagonal and zeros elsewhere."""

    def __init__(self) -> None:
        super().__init__()

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        require_shape(self, shape, len(shape) == 2, "a matrix")
        return _fills.eye(1.0)


class Uniform(BuiltIn):
    """Draw from ``U(-scale, scale)``."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__()
        self.scale = non_negative(self, "scale", scale)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.random(_distributions.uniform(self.scale, dtype), self.rng)


class Normal(BuiltIn):
    """Draw from a normal distribution with standard deviation ``sigma`` around ``mean``."""

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__()
        self.sigma = non_negative(self, "sigma", sigma)
        self.mean = finite(self, "mean", mean)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.random(_distributions.normal(self.mean, self.sigma), self.rng)


class TruncatedNormal(BuiltIn):
    """Draw from ``Normal(sigma, mean)`` cut to the absolute range ``[a, b]``.

    To cut at two standard deviations, pass ``a=-2 * sigma, b=2 * sigma``.
    """

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        super().__init__()
        self.sigma = non_negative(self, "sigma", sigma)
        self.mean = finite(self, "mean", mean)
        self.a, self.b = interval(self, a=a, b=b)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        sampler = _distributions.truncated_normal(self.mean, self.sigma, self.a, self.b, dtype)
        return _fills.random(sampler, self.rng)


class _Xavier(BuiltIn):
    _distribution: str

    def __init__(self, gain: float = 1) -> None:
        super().__init__()
        self.gain = non_negative(self, "gain", gain)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.fan_scaled(self.gain, "fan_avg", self._distribution, shape, dtype, self.rng)


class XavierNormal(_Xavier):
    """Draw normals with standard deviation ``gain * sqrt(2 / (fan_in + fan_out))``."""

    _distribution = "untruncated_normal"


class XavierUniform(_Xavier):
    """Draw from ``U(-b, b)`` with ``b = gain * sqrt(6 / (fan_in + fan_out))``."""

    _distribution = "uniform"


class _He(BuiltIn):
    _distribution: str

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__()
        gain(nonlinearity, negative_slope)  # Refuses bad arguments now rather than when filling.
        self.negative_slope = negative_slope
        self.mode = _one_sided(self, mode)
        self.nonlinearity = nonlinearity

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        factor = gain(self.nonlinearity, self.negative_slope)
        return _fills.fan_scaled(factor, self.mode, self._distribution, shape, dtype, self.rng)


class HeNormal(_He):
    """Draw normals with standard deviation ``gain(nonlinearity, negative_slope) / sqrt(fan)``.

    ``mode`` is ``"fan_in"`` or ``"fan_out"``.
    """

    _distribution = "untruncated_normal"


class HeUniform(_He):
    """Draw from ``U(-b, b)`` with ``b = gain(nonlinearity, negative_slope) * sqrt(3 / fan)``.

    ``mode`` is ``"fan_in"`` or ``"fan_out"``.
    """

    _distribution = "uniform"


class Orthogonal(BuiltIn):
    """Fill with ``gain`` times a uniformly random matrix with orthonormal rows or columns.

    The first axis gives the rows and the others the columns.
    """

    def __init__(self, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = finite(self, "gain", gain)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        require_shape(self, shape, len(shape) >= 2, "at least 2 dimensions")
        return _fills.orthogonal(self.gain, self.rng)


class Sparse(BuiltIn):
    """Fill a matrix with normals of standard deviation ``sigma``, and zeros.

    Each column has ``ceil(sparsity * rows)`` zeros, at random places.
    """

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        super().__init__()
        self.sparsity = fraction(self, "sparsity", sparsity)
        self.sigma = non_negative(self, "sigma", sigma)

    def _plan(self, shape: Shape, dtype: DType) -> Fill:
        return _fills.sparse(self, self.sparsity, self.sigma, shape, self.rng)


_ALIASES: dict[str, type[BuiltIn]] = {
    "zero": Zero,
    "zeros": Zero,
    "one": One,
    "ones": One,
    "normal": Normal,
    "uniform": Uniform,
    "truncated_normal": TruncatedNormal,
    "xavier_normal": XavierNormal,
    "xavier_uniform": XavierUniform,
    "he_normal": HeNormal,
    "he_uniform": HeUniform,
    "variance_scaling": VarianceScaling,
    "identity": Identity,
    "dirac": Dirac,
    "orthogonal": Orthogonal,
}


@cache
def class_named(alias: str) -> type[BuiltIn]:
    """Return the class that a string names; case and underscores do not count."""
    squeezed = alias.lower().replace("_", "")
    for name, cls in _ALIASES.items():
        if name.replace("_", "") == squeezed:
            return cls
    if squeezed == "sparse":
        raise TypeError("'sparse' has no default sparsity; pass Sparse(sparsity).")
    raise ValueError(f"No initializer is named {alias!r}. The names are {', '.join(_ALIASES)}.")


def one_sided_fan(shape: Shape, mode: str) -> int:
    """Return the fan that ``mode`` names: ``"fan_in"`` or ``"fan_out"``, in any case."""
    return int(fan(shape, _one_sided("fan", mode)))


def _one_sided(owner: object, mode: str) -> str:
    return one_of(owner, "mode", str(mode).lower(), ("fan_in", "fan_out"))


def assign(array: Array, values: object) -> Array:
    """Write ``values`` into ``array``, of any rank, and return it."""
    array[...] = values
    return array
