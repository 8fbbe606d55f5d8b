"""The operators of MindSpore's inner modules, and those that it has deprecated."""

from tests.oracle.cases.operators import updated, values
from tests.oracle.cases.rarer import ints, state_after

G, INNER = "ops.operations._grad_ops", "ops.operations._inner_ops"
NN = "ops.operations.nn_ops"
IMAGE = "f(1, 1, 4, 4)"
ROWS = f"f(2, 2), {ints([0, 2])}"
PLACES = "t([[0, 1], [1, 2]])"


def gradients(names, arguments):
    return values(", ".join(f"{G}.{name}Grad()({arguments})" for name in names.split()))


CASES = [
    gradients("Sigmoid Tanh Sqrt Rsqrt Reciprocal Inv Acosh Asinh ACos Asin Atan", "p(3), f(3)"),
    gradients("Relu ReLU6 Elu Abs FastGeLU HSigmoid HSwish Softplus HShrink", "f(5), f(5) * 3"),
    gradients("SoftShrink LogSoftmax", "f(2, 3), f(2, 3)"),
    gradients("Minimum Maximum", "i(2, 3), i(3), i(2, 3)"),
    gradients("SmoothL1Loss SigmoidCrossEntropyWithLogits GeLU", "f(3), p(3), f(3)"),
    gradients("ResizeBilinear ResizeBicubic", "f(1, 1, 3, 4), f(1, 1, 2, 2)"),
    values(
        f"{G}.AvgPoolGrad(2, 2)({IMAGE}, f(1, 1, 2, 2), f(1, 1, 2, 2)), {G}.BiasAddGrad()({IMAGE}),"
        f" {G}.Conv2DBackpropFilter(2, 3)(f(1, 2, 2, 2), {IMAGE}, (2, 1, 3, 3)),"
        f" {G}.PReLUGrad()(f(2, 3), f(2, 3), f(3)), {G}.DropoutGrad(0.8)(f(2), t([1.0, 0.0]))"
    ),
    values(
        f"{G}.SliceGrad()(f(1, 2), f(2, 3), (1, 0), (1, 2)), {G}.FlattenGrad()(f(1, 2), (2, 1)),"
        f" {G}.StridedSliceGrad()(i(1, 2), (2, 3), (1, 0), (2, 3), (1, 2)),"
        f" {G}.GatherDGradV2()(f(2, 3), 1, t([[0, 0], [2, 1]]), f(2, 2)),"
        f" {G}.BinaryCrossEntropyGrad()(p(3), p(3), t(2.0), p(3)),"
        f" {G}.KLDivLossGrad('sum')(t(2.0), f(3), p(3)),"
        f" {G}.ResizeNearestNeighborGrad()({IMAGE}, (2, 2))"
    ),
    values(
        f"(lambda x: {G}.LayerNormGrad()(x, f(2, 3), x.var(1, 0, True), x.mean(1, True), f(3)))"
        f"(f(2, 3)), {G}.MirrorPadGrad()(f(4, 4), t([[1, 0], [0, 1]]))",
        reads=True,
    ),
    values(
        f"ops.coalesce(t([[1, 0, 1], [2, 1, 2]]), f(3), t([3, 3])),"
        f" ops.sparse_segment_mean(f(3, 2), {ints([0, 1, 2])}, {ints([0, 0, 2])}),"
        f" ops.SparseTensorDenseAdd()({PLACES}, f(2), t([2, 3]), f(2, 3)),"
        f" ops.RaggedRange(ms.int64)({ints([0, 7])}, {ints([2, 1])}, {ints([1, -2])}),"
        f" ops.NonMaxSuppressionWithOverlaps()(p(5, 5), p(5), {ints(3)}, t(0.5), t(0.1))",
        reads=True,
    ),
    values(
        f"nn.SparseTensorDenseMatmul(True, True)({PLACES}, f(2), (3, 4), f(2, 3)),"
        f" ops.SparseTensorDenseMatmul()({PLACES}, f(2), (3, 4), f(4, 2)),"
        " ops.MatrixSolveLs()(f(2, 3, 2), f(2, 3, 1), t(0.5, 'float64')),"
        " ops.NuclearNorm([0, 2])(f(2, 2, 3)),"
        " ops.TridiagonalMatMul()(f(1, 3), f(1, 3), f(1, 3), f(3, 2))"
    ),
    values(
        "ops.ExtractVolumePatches((1, 1, 2, 2, 2), (1, 1, 1, 2, 2), 'VALID')(f(1, 2, 2, 2, 4)),"
        " nn.ImageGradients()(f(1, 2, 2, 3)), ops.CompareAndBitpack()(f(2, 8), t(0.0)),"
        " ops.operations.image_ops.AdjustContrastv2()(p(2, 2, 3), t(0.5)),"
        f" ops.DataFormatDimMap()({ints([1, 2, -1])}), ops.DataFormatVecPermute()(i(4, 2)),"
        " ops.NoRepeatNGram(2)(i(2, 1, 6, high=3), f(2, 1, 4))"
    ),
    values(
        f"{NN}.SparseSoftmaxCrossEntropyWithLogitsV2()(f(2, 3), {ints([0, 2])}),"
        f" {INNER}.TensorCopySlices()(f(3, 2), f(1, 2), (1, 0), (2, 2), (1, 1)),"
        " ops.UniformCandidateSampler(1, 3, False, 5)(t([[1], [2]]))[1:],"
        " ops.LogUniformCandidateSampler(1, 3, False, 5)(t([[1], [2]]))[1],"
        " ops.multinomial_with_replacement(t([0.0, 1.0]), 1, 0, 2, True)"
    ),
    values(updated(f"ops.SparseApplyAdagradV2(0.1, 1e-6)(w0, w1, {ROWS})", "(3, 2)", "(3, 2)")),
    state_after(f"{NN}.SparseApplyMomentum()(w0, w1, t(0.1), {ROWS}, t(0.9))", *["(3, 2)"] * 2),
    state_after(
        f"{NN}.SparseApplyProximalGradientDescent()(w0, t(0.1), t(0.1), t(0.1), {ROWS})", "(3, 2)"
    ),
    values(
        f"{G}.MvlgammaGrad(2)(f(2), p(2) + 1), {G}.SiLUGrad()(f(2), f(2)),"
        f" {G}.MultiMarginLossGrad(2)(t(2.0), f(2, 3), t([0, 2]), p(3)),"
        f" {G}.TraceGrad()(t(2.0), t([2, 3])), {G}.ResizeLinear1DGrad()(f(1, 1, 5), f(1, 1, 3)),"
        f" {G}.AdaptiveAvgPool3DGrad()(f(1, 1, 2, 1, 2), {ints([1, 1, 3, 2, 3])}),"
        f" {G}.UpsampleTrilinear3DGrad()(f(1, 1, 2, 2, 3), (1, 1, 1, 2, 2), (2, 2, 3), None),"
        f" {G}.BatchNormGrad(False)({IMAGE}, {IMAGE}, f(1), f(1), p(1), f(1)),"
        f" {G}.MaxUnpool2DGrad(*[(1, 1, 2, 2)] * 2, (1, 1, 0, 0))"
        "(f(1, 1, 1, 2), f(1, 1, 2, 4), t([[[[1, 6]]]]))",
        reads=True,
    ),
    values(
        f"(lambda x: ({G}.BatchNormGrad(True)"
        f"({IMAGE}, x, f(1), x.mean((0, 2, 3)), x.var((0, 2, 3)), f(1)),"
        f" {G}.MaxPoolGradWithArgmaxV2(2)(x, f(1, 1, 2, 2), ops.MaxPoolWithArgmaxV2(2)(x)[1]),"
        f" {G}.AdaptiveMaxPool2DGrad()(f(1, 1, 2, 2), x, ops.AdaptiveMaxPool2D((2, 2))(x)[1])))"
        f"({IMAGE})"
    ),
    values(
        "[ops.operations.image_ops.ResizeV2('half_pixel', mode)"
        "(f(1, 1, 1, 3), t([0.0]), t([0.0]), t([1, 1, 1, 5]))"
        " for mode in ('nearest', 'linear', 'cubic')]",
        reads=True,
    ),
    values(
        f"{NN}.SparseApplyCenteredRMSProp()"
        f"(f(3, 2), p(3, 2) / 9, p(3, 2) + 1, p(3, 2), t(0.1), t(0.9), t(0.5), t(0.01), {ROWS})"
    ),
    state_after(
        f"ops.SparseApplyRMSProp(0.8, 0.1, 0.01)(w0, w1, w2, 0.1, f(2, 2), {ints([1, 0])})",
        *["(2, 2)"] * 3,
    ),
    state_after(
        f"{NN}.SparseApplyAdagradDA()(w0, w1, w2, {ROWS}, t(0.1), t(0.1), t(0.2), t(2))",
        *["(3, 2)"] * 3,
    ),
]
