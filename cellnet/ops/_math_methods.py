"""The Tensor methods that compute."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cellnet.core.dtypes import DTypeLike
from cellnet.ops import (
    _activation,
    _arithmetic,
    _bounds,
    _complex,
    _counting,
    _decompositions,
    _elementary,
    _extremes,
    _factors,
    _linalg,
    _logic,
    _norms,
    _reduction,
    _scans,
    _sorting,
    _special,
)
from cellnet.ops._adapters import accepting, in_place, renamed
from cellnet.ops._axes import Axes
from cellnet.ops._random_methods import RandomMethods

if TYPE_CHECKING:
    from cellnet.core.tensor import Tensor


class MathMethods(RandomMethods):
    """A method is its op wherever the two take the same arguments."""

    abs = absolute = _arithmetic.abs
    add = _arithmetic.add
    addcdiv = _arithmetic.addcdiv
    addcmul = _arithmetic.addcmul
    div = divide = _arithmetic.div
    floor_divide = _arithmetic.floor_divide
    fmod = _arithmetic.fmod
    gcd = _arithmetic.gcd
    lcm = _arithmetic.lcm
    ldexp = _arithmetic.ldexp
    lerp = _arithmetic.lerp
    mul = _arithmetic.mul
    neg = negative = _arithmetic.neg
    positive = _arithmetic.positive
    pow = _arithmetic.pow
    reciprocal = inv = _arithmetic.reciprocal
    remainder = _arithmetic.remainder
    rsqrt = _arithmetic.rsqrt
    sqrt = _arithmetic.sqrt
    square = _arithmetic.square
    sub = subtract = _arithmetic.sub
    true_divide = _arithmetic.true_divide
    xdivy = _arithmetic.xdivy

    ceil = _bounds.ceil
    clamp = clip = _bounds.clamp
    copysign = _bounds.copysign
    floor = _bounds.floor
    fmax = _bounds.fmax
    fmin = _bounds.fmin
    frac = _bounds.frac
    heaviside = _bounds.heaviside
    maximum = _bounds.maximum
    minimum = _bounds.minimum
    nan_to_num = _bounds.nan_to_num
    nextafter = _bounds.nextafter
    sign = sgn = _bounds.sign
    trunc = fix = _bounds.trunc

    acos = arccos = _elementary.acos
    acosh = arccosh = _elementary.acosh
    asin = arcsin = _elementary.asin
    asinh = arcsinh = _elementary.asinh
    atan = arctan = _elementary.atan
    atan2 = arctan2 = _elementary.atan2
    atanh = arctanh = _elementary.atanh
    cos = _elementary.cos
    cosh = _elementary.cosh
    deg2rad = _elementary.deg2rad
    exp = _elementary.exp
    exp2 = _elementary.exp2
    expm1 = _elementary.expm1
    hypot = _elementary.hypot
    log = _elementary.log
    log10 = _elementary.log10
    log1p = _elementary.log1p
    log2 = _elementary.log2
    logaddexp = _elementary.logaddexp
    logaddexp2 = _elementary.logaddexp2
    rad2deg = _elementary.rad2deg
    sigmoid = _elementary.sigmoid
    sin = _elementary.sin
    sinc = _elementary.sinc
    sinh = _elementary.sinh
    tan = _elementary.tan
    tanh = _elementary.tanh

    allclose = _logic.allclose
    bitwise_and = _logic.bitwise_and
    bitwise_left_shift = _logic.bitwise_left_shift
    bitwise_not = invert = _logic.bitwise_not
    bitwise_or = _logic.bitwise_or
    bitwise_right_shift = _logic.bitwise_right_shift
    bitwise_xor = _logic.bitwise_xor
    equal = eq = _logic.equal
    greater = gt = _logic.greater
    greater_equal = ge = _logic.greater_equal
    isclose = _logic.isclose
    isfinite = _logic.isfinite
    isinf = _logic.isinf
    isnan = _logic.isnan
    isneginf = _logic.isneginf
    isposinf = _logic.isposinf
    isreal = _logic.isreal
    less = lt = _logic.less
    less_equal = le = _logic.less_equal
    logical_and = _logic.logical_and
    logical_not = _logic.logical_not
    logical_or = _logic.logical_or
    logical_xor = _logic.logical_xor
    not_equal = ne = _logic.not_equal
    signbit = _logic.signbit

    digamma = _special.digamma
    erf = _special.erf
    erfc = _special.erfc
    erfinv = _special.erfinv
    i0 = _special.i0
    igamma = _special.igamma
    igammac = _special.igammac
    lgamma = _special.lgamma
    logit = _special.logit
    mvlgamma = _special.mvlgamma
    xlogy = _special.xlogy
    angle = _complex.angle
    conj = _complex.conj
    imag = _complex.imag
    real = _complex.real

    adjoint = _linalg.adjoint
    addbmm = _linalg.addbmm
    addmm = _linalg.addmm
    addmv = _linalg.addmv
    addr = _linalg.addr
    baddbmm = _linalg.baddbmm
    bmm = _linalg.bmm
    corrcoef = _linalg.corrcoef
    cov = _linalg.cov
    cross = _linalg.cross
    dot = _linalg.dot
    inner = _linalg.inner
    kron = _linalg.kron
    matmul = _linalg.matmul
    mm = _linalg.mm
    mv = _linalg.mv
    outer = ger = _linalg.outer
    trace = _linalg.diagonal_sum
    cholesky = _decompositions.cholesky
    cholesky_solve = _decompositions.cholesky_solve
    det = matrix_determinant = _decompositions.det
    eigvals = _decompositions.eigvals
    inverse = _decompositions.inverse
    logdet = _decompositions.logdet
    pinverse = _decompositions.pinv
    matrix_exp = _decompositions.matrix_exp
    matrix_power = _decompositions.matrix_power
    slogdet = log_matrix_determinant = _decompositions.slogdet
    svd = _decompositions.svd
    cholesky_inverse = _factors.cholesky_inverse
    geqrf = _factors.geqrf
    lstsq = _factors.lstsq
    lu_solve = _factors.lu_solve
    orgqr = _factors.orgqr

    bincount = _counting.bincount
    histc = _counting.histc
    unique_consecutive = _counting.unique_consecutive
    unique_with_pad = _counting.unique_with_pad
    unique = _counting.distinct
    cummax = accepting(_scans.cummax)
    cummin = accepting(_scans.cummin)
    cumprod = accepting(_scans.cumprod)
    diff = accepting(_scans.diff)
    logcumsumexp = accepting(_scans.logcumsumexp)
    kthvalue = accepting(_sorting.kthvalue)
    median = accepting(_sorting.median)
    mode = accepting(_sorting.mode)
    nanmedian = accepting(_sorting.nanmedian)
    nanquantile = accepting(_sorting.nanquantile)
    quantile = accepting(_sorting.quantile)
    topk = accepting(_sorting.topk)
    msort = _sorting.msort
    top_k = _sorting.top_k

    all = accepting(_reduction.all)
    amax = accepting(_extremes.amax)
    amin = accepting(_extremes.amin)
    aminmax = accepting(_extremes.aminmax)
    any = accepting(_reduction.any)
    argmax = accepting(_extremes.argmax)
    argmin = accepting(_extremes.argmin)
    count_nonzero = accepting(_reduction.count_nonzero)
    dist = _norms.dist
    logsumexp = accepting(_reduction.logsumexp)
    mean = accepting(_reduction.mean)
    nanmean = accepting(_reduction.nanmean)
    nansum = accepting(_reduction.nansum)
    norm = accepting(_norms.norm)
    prod = accepting(_reduction.prod)
    renorm = accepting(_norms.renorm)

    hardshrink = _activation.hardshrink
    soft_shrink = _activation.softshrink
    log_softmax = accepting(_activation.log_softmax)

    @accepting
    def softmax(self, axis: int = -1, dtype: DTypeLike = None) -> Tensor:
        """Return `exp(x) / sum(exp(x))` along `axis`."""
        return _activation.softmax(self, axis, dtype=dtype)

    def relu(self) -> Tensor:
        """Return `max(x, 0)`."""
        return _activation.relu(self)

    def clamp_min(self, min: Any) -> Tensor:
        """Raise the elements to at least `min`."""
        return _bounds.clamp(self, min, None)

    def clamp_max(self, max: Any) -> Tensor:
        """Lower the elements to at most `max`."""
        return _bounds.clamp(self, None, max)

    def multiply(self, value: Any) -> Tensor:
        """Return `self * value`."""
        return _arithmetic.mul(self, value)

    def float_power(self, other: Any) -> Tensor:
        """Return `self ** other` in 64-bit floats."""
        return _arithmetic.float_power(self, other)

    def approximate_equal(self, other: Any, tolerance: float = 1e-5) -> Tensor:
        """Return where `abs(self - other) < tolerance`."""
        return _logic.approximate_equal(self, other, tolerance)

    @accepting
    def cumsum(self, axis: int | None = None, dtype: DTypeLike = None) -> Tensor:
        """Return running sums along `axis`, or of the flat tensor."""
        return _scans.cumsum(self, axis, dtype)

    @accepting
    def sort(
        self, axis: int = -1, descending: bool = False, stable: bool = False
    ) -> tuple[Tensor, ...]:
        """Return the sorted values and their indices. Ties keep their order, `stable` or not."""
        return _sorting.sort(self, axis, descending)  # type: ignore[no-any-return]

    @accepting
    def argsort(self, axis: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
        """Return the indices of `sort`."""
        return _sorting.argsort(self, axis, descending)

    def searchsorted(self, v: Any, side: str = "left", sorter: Any = None) -> Tensor:
        """Return where each of `v` would go in this sorted tensor, as int32."""
        return _sorting.searchsorted(self, v, out_int32=True, side=side, sorter=sorter)

    def qr(self, some: bool = True) -> tuple[Tensor, ...]:
        """Return orthonormal `Q`, which is square unless `some`, and upper triangular `R`."""
        return _decompositions.qr(self, "reduced" if some else "complete")

    def round(self, decimals: int = 0) -> Tensor:
        """Round to `decimals` places. Halves go to the even neighbour."""
        return _bounds.round(self, decimals=decimals)

    @accepting
    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        keepdims: bool = False,
        initial: float | None = None,
    ) -> Tensor:
        """Sum over `axis`, starting from `initial`. `x.sum(dim, keepdim)` works too."""
        if isinstance(dtype, bool):
            dtype, keepdims = None, dtype
        result = _reduction.sum(self, axis, keepdims, dtype=dtype)
        return result if initial is None else result + initial

    def max(self, *args: Any, **kwargs: Any) -> Any:
        """Return the largest elements, in one of two conventions.

        `x.max(dim, keepdim=False)` returns values and indices. `x.max()` and
        `x.max(axis=None, keepdims=False, *, initial, where, return_indices=False)` return values.
        """
        return _choose(_extremes.max, _extremes.amax, self, *args, **kwargs)

    def min(self, *args: Any, **kwargs: Any) -> Any:
        """Return the smallest elements, in either of `max`'s conventions."""
        return _choose(_extremes.min, _extremes.amin, self, *args, **kwargs)

    def argmax_with_value(self, axis: int | None = 0, keep_dims: bool = False) -> Any:
        """Return the largest elements along `axis`, and their indices."""
        return _extremes.max(self, axis, keep_dims)

    def argmin_with_value(self, axis: int | None = 0, keep_dims: bool = False) -> Any:
        """Return the smallest elements along `axis`, and their indices."""
        return _extremes.min(self, axis, keep_dims)

    def ptp(self, axis: Axes = None, keepdims: bool = False) -> Tensor:
        """Return the largest elements less the smallest."""
        least, most = _extremes.aminmax(self, axis=axis, keepdims=keepdims)
        return most - least

    def sum_to_size(self: Any, *size: Any) -> Tensor:
        """Sum over the axes along which `size` would broadcast to this shape."""
        return _reduction.sum_to_size(self, size[0] if size and np.ndim(size[0]) else size)

    def var(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the variance, in one of two conventions.

        `x.var(axis=None, ddof=0, keepdims=False)` divides by the count. Naming a keyword of
        `x.var(dim=None, *, correction=1, keepdim=False)` makes it divide by one less.
        """
        return _reduction.var(self, *args, **_as_ddof("var", kwargs))

    def std(self, *args: Any, **kwargs: Any) -> Tensor:
        """Return the standard deviation, in either of `var`'s conventions."""
        return _reduction.std(self, *args, **_as_ddof("std", kwargs))

    abs_ = in_place(abs)
    acos_ = in_place(acos)
    add_ = in_place(add)
    addcdiv_ = in_place(addcdiv)
    addcmul_ = in_place(addcmul)
    addmm_ = in_place(addmm)
    addmv_ = in_place(addmv)
    addr_ = in_place(addr)
    asin_ = in_place(asin)
    atan_ = in_place(atan)
    atan2_ = in_place(atan2)
    baddbmm_ = in_place(baddbmm)
    bitwise_and_ = in_place(bitwise_and)
    bitwise_not_ = in_place(bitwise_not)
    bitwise_or_ = in_place(bitwise_or)
    bitwise_xor_ = in_place(bitwise_xor)
    ceil_ = in_place(ceil)
    clamp_ = in_place(clamp)
    clamp_max_ = in_place(clamp_max)
    clamp_min_ = in_place(clamp_min)
    clip_ = in_place(clip)
    copysign_ = in_place(copysign)
    cos_ = in_place(cos)
    cosh_ = in_place(cosh)
    cumprod_ = in_place(cumprod)
    cumsum_ = in_place(cumsum)
    div_ = in_place(div)
    eq_ = in_place(eq)
    erf_ = in_place(erf)
    erfc_ = in_place(erfc)
    erfinv_ = in_place(erfinv)
    exp_ = in_place(exp)
    exp2_ = in_place(exp2)
    expm1_ = in_place(expm1)
    floor_ = in_place(floor)
    floor_divide_ = in_place(floor_divide)
    fmod_ = in_place(fmod)
    frac_ = in_place(frac)
    ge_ = in_place(ge)
    gt_ = in_place(gt)
    hypot_ = in_place(hypot)
    le_ = in_place(le)
    lerp_ = in_place(lerp)
    lgamma_ = in_place(lgamma)
    log_ = in_place(log)
    log10_ = in_place(log10)
    log1p_ = in_place(log1p)
    log2_ = in_place(log2)
    logical_and_ = in_place(logical_and)
    logical_not_ = in_place(logical_not)
    logical_or_ = in_place(logical_or)
    logical_xor_ = in_place(logical_xor)
    logit_ = in_place(logit)
    lt_ = in_place(lt)
    mul_ = in_place(mul)
    nan_to_num_ = in_place(nan_to_num)
    ne_ = in_place(ne)
    neg_ = in_place(neg)
    pow_ = in_place(pow)
    reciprocal_ = in_place(reciprocal)
    relu_ = in_place(relu)
    remainder_ = in_place(remainder)
    renorm_ = in_place(renorm)
    round_ = in_place(round)
    rsqrt_ = in_place(rsqrt)
    sigmoid_ = in_place(sigmoid)
    sign_ = in_place(sign)
    sin_ = in_place(sin)
    sinh_ = in_place(sinh)
    sqrt_ = in_place(sqrt)
    square_ = in_place(square)
    sub_ = in_place(sub)
    tan_ = in_place(tan)
    tanh_ = in_place(tanh)
    true_divide_ = in_place(true_divide)
    trunc_ = in_place(trunc)
    xlogy_ = in_place(xlogy)


def _choose(
    paired: Any, alone: Any, x: Any, *args: Any, return_indices: bool = False, **kwargs: Any
) -> Any:
    as_in_pytorch = kwargs.keys() <= {"dim", "keepdim"}
    kwargs = renamed(paired.__name__, kwargs, {"dim": "axis", "keepdim": "keepdims"})
    if kwargs.get("where") is True:
        del kwargs["where"]
    one_axis = isinstance(args[0] if args else kwargs.get("axis"), int | np.integer)
    if return_indices or (one_axis and as_in_pytorch):
        return paired(x, *args, **kwargs)
    # Along one axis, MindSpore gives the whole gradient to the first of a tie.
    return paired(x, *args, **kwargs)[0] if one_axis else alone(x, *args, **kwargs)


def _as_ddof(method: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    names = {"dim": "axis", "keepdim": "keepdims", "correction": "ddof", "unbiased": "ddof"}
    if names.keys().isdisjoint(kwargs):
        return kwargs
    return {"ddof": 1} | renamed(method, kwargs, names)
