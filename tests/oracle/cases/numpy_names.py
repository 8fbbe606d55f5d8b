"""`numpy`: its dtype rules, and the functions whose arguments differ from those of `ops`."""

from tests.oracle.harness import Case


def values(code, **options):
    return Case(code, grad=False, **options)


CASES = [
    "mnp.array([1]), mnp.array(1.5), mnp.array([1], float), mnp.array(True, ndmin=2)",
    "mnp.asarray([[1, 2.5]]), mnp.asarray([1], 'int64'), mnp.asfarray([1]), mnp.pi, mnp.inf",
    "mnp.arange(3), mnp.arange(1, 2, 0.5), mnp.arange(4, 0, -2, ms.int64), mnp.arange(0, stop=2)",
    "mnp.zeros(2), mnp.ones((1, 2), int), mnp.eye(2, 3, 1), mnp.identity(2), mnp.tri(2, 3)",
    "mnp.full(2, 1), mnp.full(2, 1.5), mnp.full((2, 2), [1, 2]), mnp.full(1, 2, ms.float16)",
    "mnp.full_like(i(2), 1.5), mnp.ones_like([1]), mnp.zeros_like(b(2), ms.int8, (1, 3))",
    "mnp.linspace(0, 1, 3, retstep=True), mnp.linspace([0, 1], [2, 5], 2, False, axis=1)",
    "mnp.logspace(0, 2, 3), mnp.geomspace(1, 8, 4), mnp.hanning(4), mnp.tril_indices(3, -1)",
    "mnp.meshgrid(i(2), i(3)), mnp.meshgrid(i(2), i(3), sparse=True, indexing='ij')",
    "mnp.indices((1, 2)), mnp.mgrid[0:2, 0:3], mnp.ogrid[0:2, 0:3], mnp.diag_indices(2)",
    "mnp.add(1, 2), mnp.add(i(2), 1.5), mnp.divide(i(2), 2), mnp.sqrt(4.0), mnp.sqrt(i(2))",
    "mnp.power(p(2), f(2)), mnp.maximum(f(2), 0.0), mnp.minimum(f(2, 1), f(2)), mnp.abs(f(2))",
    "mnp.sign(i(3, low=-3)), mnp.reciprocal(t([1, 2])), mnp.divmod(i(3, low=-9), 4)",
    "mnp.clip(f(4), -0.5, 0.5), mnp.clip(i(4), 2, 6), mnp.round(f(3)), mnp.greater(f(2), 0)",
    "mnp.sum(f(2, 3), 1, keepdims=True), mnp.sum(i(3)), mnp.sum(b(3)), mnp.sum(i(2), initial=3)",
    "mnp.mean(f(2, 3), -1, True), mnp.mean(i(3)), mnp.std(f(2, 3), 1), mnp.var(f(4), ddof=1)",
    "mnp.amax(f(2, 3), 1), mnp.min(f(2, 3)), mnp.argmax(f(2, 3), 1), mnp.argmin(f(2, 3))",
    "mnp.norm(f(2, 3)), mnp.norm(f(2, 3), 1, -1, True), mnp.ptp(f(2, 3), 0)",
    "mnp.cumsum(i(2, 2)), mnp.cumprod(i(3, dtype='int8')), mnp.diff(f(4)), mnp.trace(i(2, 2))",
    "mnp.count_nonzero(i(4)), mnp.average(f(2, 3), 1, p(3)), mnp.trapz(f(3), dx=2.0)",
    values("mnp.nanmax(t([1.0, np.nan])), mnp.nanvar(t([1.0, np.nan, 4])), mnp.cbrt(f(2))"),
    "mnp.dot(f(2, 3), f(3)), mnp.tensordot(f(2, 3), f(3, 2), 1), mnp.outer(f(1, 2), f(2))",
    "mnp.matmul(f(2, 3), f(3, 1)), mnp.cross(f(3), f(3)), mnp.cov(f(2, 4)), mnp.vander(f(2), 3)",
    values("mnp.convolve(f(4), f(2)), mnp.interp(p(3), [0, 1], [2, 5]), mnp.isin(i(4), [3, 5])"),
    "mnp.where(b(3), 1, 0), mnp.where(b(3), f(3), 0), mnp.where(b(2), f(2, dtype='float16'), 0.0)",
    values("mnp.select([b(4), b(4)], [i(4), i(4)]), mnp.array_equal(i(2), i(3))"),
    "mnp.concatenate([f(1, 2), f(1, 2)], None), mnp.stack(f(2, 3), 1), mnp.hstack((f(2), f(1)))",
    "mnp.vstack((f(2), f(2))), mnp.column_stack((f(2), f(2))), mnp.append(f(2), f(1, 2))",
    "mnp.split(f(4), 2), mnp.split(f(2, 4), [1, 3], axis=1), mnp.array_split(f(5), 3)",
    "mnp.split(f(5), 2)",
    "mnp.reshape(f(4), (2, -1)), mnp.transpose(f(1, 2, 3)), mnp.rollaxis(f(1, 2, 3), 2)",
    "mnp.squeeze(mnp.expand_dims(f(1, 2), -1), 0), mnp.atleast_2d(f(2)), mnp.copy(f(2))",
    "mnp.tile(f(2), 2), mnp.repeat(f(2, 2), 2, 1), mnp.broadcast_to(f(1), (2, 2))",
    values("mnp.flip(f(2, 2)), mnp.roll(f(2, 2), 1), mnp.rot90(f(2, 3), -1)"),
    "mnp.pad(f(1, 2), 1, constant_values=(7, 8))",
    values("mnp.pad(f(3), (1, 2), 'reflect'), mnp.pad(f(3), 1, 'mean', stat_length=2)"),
    "mnp.diag(f(2), 1), mnp.diag(f(2, 3), 1), mnp.tril(f(2, 3)), mnp.triu(f(2))",
    "mnp.take(f(3), t([-1, 5])), mnp.take_along_axis(f(2, 3), i(2, 1, high=3), 1)",
    "mnp.unravel_index(i(3, high=6), (2, 3)), mnp.unravel_index(i(3, high=6), (2, 3), 'F')",
    values("mnp.searchsorted(t([1.0, 2]), f(3)), mnp.digitize(f(3), t([0.0, 1]))"),
    values("mnp.polyval(f(3), f(2)), mnp.polyder(f(3)), mnp.polysub(f(2), f(3))"),
    values("mnp.polyder(i(4), 2), mnp.copysign(i(3), f(3)), mnp.copysign(f(3), -1)"),
    values("mnp.ediff1d(f(3), 1.0), mnp.multi_dot([f(2), f(2, 3), f(3, 2)]), mnp.negative(a=f(2))"),
    values("mnp.ix_(i(2), i(1)), mnp.triu_indices_from(f(2, 3), 1), mnp.array_equiv(i(2), i(2))"),
    Case("mnp.unique(i(6, high=4), True), mnp.bincount(i(4, high=3), length=5)", reads=True),
]
