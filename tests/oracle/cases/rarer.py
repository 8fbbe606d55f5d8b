from tests.oracle.cases.operators import updated, values
from tests.oracle.harness import Case


def ints(numbers):
    return f"t({numbers}, 'int32')"


def state_after(call, *shapes):
    """Only the Parameters, for operators whose results are arbitrary in MindSpore."""
    return values(updated(call, *shapes) + "[1:]")


def trained(optimizer):
    """An optimizer's Parameters and their names, after four steps."""
    steps = "[o((g,)) for g in (f(4), f(4), f(4), f(4))]"
    state = "[(w.name, w + 0) for w in sorted(o.get_parameters(), key=lambda w: w.name)]"
    made = optimizer.replace("...", "[ms.Parameter(f(4) + 0, 'w')]")
    return values(f"(lambda o: ({steps}, {state})[1])({made})", reads=True)


ROWS = f"f(3, 2), {ints([0, 2, 0])}"
ADAM = "0.9, 0.99, 0.01, 0.8, 0.9, 1e-3"
ENDS = "[[1, 0], [0, 2]]"

CASES = [
    values("ops.lstsq(f(2, 4), f(2, 1)), ops.orgqr(*ops.geqrf(f(3, 2)))", tol=1e-3),
    values(
        f"ops.lu_unpack(f(3, 2), {ints([3, 3])}), ops.lu_solve(f(2, 1), f(2, 2), {ints([2, 2])})"
    ),
    values("ops.CholeskyInverse()(p(2, 2).tril()), ops.vander(t([2, 3]), 3), ops.eps(f(1))"),
    values("ops.MatrixTriangularSolve(False, True)(p(2, 2), f(2, 1))"),
    values(
        f"ops.matrix_diag(f(3, 3), {ints([-1, 1])}, {ints(-1)}, {ints(-1)}, t(7.0), 'LEFT_RIGHT'),"
        f" ops.matrix_diag_part(f(2, 3, 4), {ints([1, 3])}, t(9.0)),"
        f" ops.matrix_set_diag(f(3, 2), f(2), {ints(-1)})",
        reads=True,
    ),
    values("ops.stft(f(2, 12), 6, 2, 4, p(4), normalized=True), ops.ihfftn(f(2, 4))"),
    values("ops.hfft2(ops.FFTWithSize(2, False, True, 'ortho')(f(2, 4)))"),
    f"ops.space_to_batch_nd(f(2, 1, 3, 4), 2, {ENDS}),"
    f" ops.batch_to_space_nd(f(4, 1, 2, 2), 2, {ENDS})",
    values(
        f"ops.Col2Im(2, 1, 1, 2)(ops.Im2Col(2, 2, 1, 1)(f(1, 2, 3, 3)), {ints([3, 3])})", reads=True
    ),
    "ops.fractional_max_pool2d(f(1, 2, 9, 7), (2, 3), (4, 3), None, True, p(1, 2, 2))",
    values("ops.fractional_max_pool3d(f(1, 1, 7, 6, 8), 2, (3, 3, 4), None, False, p(1, 1, 3))"),
    "ops.deformable_conv2d(f(1, 2, 3, 4), f(2, 1, 2, 2), f(1, 24, 2, 3), (2, 2), (1, 1, 2, 1),"
    " (1, 0, 0, 1), f(2), (1, 1, 1, 2), 2, 2)",
    values("ops.MaxUnpool2D(2, data_format='NHWC')(f(1, 1, 1, 2), t([[[[1, 3]]]]))"),
    values(f"ops.ResizeArea(True)(f(1, 4, 5, 1), {ints([3, 2])})", reads=True),
    values(
        "ops.RGBToHSV()(p(1, 2, 2, 3)), ops.AdjustHue()(p(2, 2, 3), t(-0.4)),"
        " ops.AdjustSaturation()(p(2, 2, 3), t(1.7))"
    ),
    values(
        ", ".join(
            f"ops.Segment{how}()(f(3), {ints([0, 0, 2])})" for how in ("Max", "Mean", "Prod")
        ),
        reads=True,
    ),
    values(
        f"ops.ListDiff()({ints([1, 2, 4])}, {ints([2])}), ops.unique_with_pad(t([3, 1, 3]), 9),"
        f" ops.Bincount()({ints([1, 7, 1])}, {ints(3)}, f(3)), ops.TopK()(f(3), {ints([2])})",
        reads=True,
    ),
    values(
        f"ops.EmbeddingLookup()(f(4, 2), {ints([5, 2, 8])}, 4), ops.combinations(f(3), 2, True),"
        " ops.population_count(t([1, -3], 'int16')), ops.InvertPermutation()((2, 0, 1))"
    ),
    values("f(2, 3).sum_to_size(1, 3), f(2, 3).ptp(1), t([2, 0]).choose([[0, 1], [4, 5], [8, 9]])"),
    values(
        "nn.TimeDistributed(nn.Softmax(0), 0, 1)(f(2, 3, 2)), nn.Moments(0)(f(3, 2)),"
        " nn.TimeDistributed(nn.Softmax(0), 1)(f(2, 2, 2)), nn.L1Regularizer(0.5)(f(2))"
    ),
    values(updated("ops.ApplyAddSign()(w0, w1, 0.1, 1.0, 0.9, 0.8, f(3))", "(3)", "(3)")),
    values(updated("ops.ApplyPowerSign()(w0, w1, 0.1, 2.0, 0.9, 0.8, f(3))", "(3)", "(3)")),
    values(updated("ops.ApplyAdagradV2(0.1)(w0, w1, 0.1, f(3))", "(3)", "(3)")),
    values(updated("ops.SGD(0.1, 0.2)(w0, f(3), t(0.1), w1, t(0.9), w2)", *["(3)"] * 3)),
    state_after(f"ops.FusedSparseAdam()(w0, w1, w2, {ADAM}, {ROWS})", *["(3, 2)"] * 3),
    state_after(f"ops.FusedSparseLazyAdam()(w0, w1, w2, {ADAM}, {ROWS})", *["(3, 2)"] * 3),
    trained("nn.ASGD(..., 0.2, 0.5, 0.75, 1.0, 0.1)"),
    trained("nn.Rprop(..., weight_decay=0.1)"),
    trained("nn.ProximalAdagrad(..., 0.1, 0.1, 0.5, 0.2)"),
    Case("ops.Gather()(f(3), t([5]), 0)", grad=False),
]
