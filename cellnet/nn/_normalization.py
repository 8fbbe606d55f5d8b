"""Normalization layers: `(x - mean) / sqrt(variance + eps) * gamma + beta`, and its relatives."""

from collections.abc import Sequence
from typing import ClassVar

from cellnet.core.dtypes import DTypeLike
from cellnet.core.parameter import Parameter
from cellnet.core.tensor import Tensor
from cellnet.initializers._base import InitializerLike
from cellnet.nn._cell import Cell
from cellnet.nn._weights import group_count, new_parameter
from cellnet.ops._normalization import (
    Layout,
    by_own_statistics,
    by_running_statistics,
    group_norm,
    layer_norm_from,
    lrn,
    moments_from,
    rms_normalized,
)
from cellnet.ops._sliding import is_channels_last
from cellnet.support.arguments import (
    finite,
    flag,
    fraction,
    integer,
    name_of,
    non_negative,
    one_of,
    positive_int,
)

__all__ = [
    "LRN",
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "RMSNorm",
]


def _gamma_and_beta(
    layer: Cell,
    shape: Sequence[int],
    gamma_init: InitializerLike,
    beta_init: InitializerLike,
    dtype: DTypeLike,
    affine: bool = True,
) -> tuple[Parameter, Parameter]:
    affine = flag(layer, "affine", affine)
    return (
        new_parameter(layer, "gamma_init", gamma_init, shape, dtype, "gamma", affine),
        new_parameter(layer, "beta_init", beta_init, shape, dtype, "beta", affine),
    )


def _sizes(layer: Cell, shape: Sequence[int]) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list):
        raise TypeError(
            f"{name_of(layer)}: normalized_shape must be a tuple such as (768,), got {shape!r}."
        )
    if not shape:
        raise ValueError(f"{name_of(layer)}: normalized_shape must not be empty.")
    return tuple(positive_int(layer, "normalized_shape", size) for size in shape)


class _RunningNorm(Cell):
    """A norm with running statistics. `momentum`, the attribute, weights the new value."""

    _ranks: ClassVar[tuple[int, ...]]
    _layout: Layout
    momentum: float
    use_batch_statistics: bool | None

    def __init__(
        self,
        num_features: int,
        eps: float,
        affine: bool,
        inits: Sequence[InitializerLike],
        dtype: DTypeLike,
    ) -> None:
        super().__init__()
        self.num_features = positive_int(self, "num_features", num_features)
        self.eps = non_negative(self, "eps", eps)
        shape, (gamma, beta, mean, variance) = (num_features,), inits
        self.moving_mean = new_parameter(
            self, "moving_mean_init", mean, shape, dtype, "mean", False
        )
        self.moving_variance = new_parameter(
            self, "moving_var_init", variance, shape, dtype, "variance", False
        )
        self.gamma, self.beta = _gamma_and_beta(self, shape, gamma, beta, dtype, affine)

    def construct(self, x: Tensor) -> Tensor:
        """Map `(batch, num_features, *space)` to the same shape."""
        return self._normalize(x, self._layout)

    def _uses_own_statistics(self) -> bool:
        return self.training if self.use_batch_statistics is None else self.use_batch_statistics

    def _normalize(self, x: Tensor, layout: Layout) -> Tensor:
        running, gamma, beta = (self.moving_mean, self.moving_variance), self.gamma, self.beta
        if self._uses_own_statistics():
            return by_own_statistics(x, running, gamma, beta, self.momentum, self.eps, layout)
        return by_running_statistics(x, *running, gamma, beta, self.eps, layout)

    def extend_repr(self) -> str:
        return str(self.num_features)


class _BatchNorm(_RunningNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        moving_mean_init: InitializerLike = "zeros",
        moving_var_init: InitializerLike = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: DTypeLike = None,
    ) -> None:
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        super().__init__(num_features, eps, affine, inits, dtype)
        self.momentum = 1 - fraction(self, "momentum", momentum)
        if use_batch_statistics is not None:
            flag(self, "use_batch_statistics", use_batch_statistics)
        self.use_batch_statistics = use_batch_statistics
        self.format = data_format
        self._layout = Layout(self._ranks, is_channels_last(self, data_format, 2))


class BatchNorm1d(_BatchNorm):
    """`BatchNorm2d` for `(batch, num_features)` or `(batch, num_features, length)`."""

    _ranks = (0, 1)


class BatchNorm2d(_BatchNorm):
    """Normalize each channel of `(batch, num_features, height, width)` over the other axes.

    In training the batch's statistics are used, and `moving_mean` and `moving_variance` (which is
    unbiased) follow them. In evaluation those two are used.

    Args:
        num_features: The number of channels.
        eps: Added to the variance.
        momentum: The weight of the old value in the running statistics. PyTorch's is `1 - this`.
        affine: Whether `gamma` and `beta` are trained. They exist either way.
        gamma_init: The first scale.
        beta_init: The first shift.
        moving_mean_init: The first running mean.
        moving_var_init: The first running variance.
        use_batch_statistics: Act as in training, or as in evaluation, whatever the Cell's mode.
        data_format: `"NCHW"`, or `"NHWC"` for channels last.
        dtype: Of the parameters. By default the `"dtype"` setting.
    """

    _ranks = (2,)


class BatchNorm3d(Cell):
    """`BatchNorm2d` for volumes. As in MindSpore, the child `bn2d` holds the parameters."""

    _layout = Layout((3,))

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        moving_mean_init: InitializerLike = "zeros",
        moving_var_init: InitializerLike = "ones",
        use_batch_statistics: bool | None = None,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        inits = gamma_init, beta_init, moving_mean_init, moving_var_init
        self.bn2d = BatchNorm2d(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )

    def construct(self, x: Tensor) -> Tensor:
        """Map `(batch, num_features, depth, height, width)` to the same shape."""
        return self.bn2d._normalize(x, self._layout)


class _InstanceNorm(_RunningNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__(num_features, eps, affine, (gamma_init, beta_init, "zeros", "ones"), dtype)
        self.momentum = fraction(self, "momentum", momentum)
        self._layout = Layout(self._ranks, per_instance=True)

    def construct(self, x: Tensor) -> Tensor:
        """Map `(batch, num_features, *space)` to the same shape."""
        running = (self.moving_mean, self.moving_variance) if self.training else ()
        return by_own_statistics(
            x, running, self.gamma, self.beta, self.momentum, self.eps, self._layout
        )


class InstanceNorm1d(_InstanceNorm):
    """`InstanceNorm2d` for `(batch, num_features, length)`."""

    _ranks = (1,)


class InstanceNorm2d(_InstanceNorm):
    """Normalize each channel of each image by its own statistics, in evaluation too.

    Training also keeps running statistics, in which `momentum` weights the new value.
    """

    _ranks = (2,)


class InstanceNorm3d(_InstanceNorm):
    """`InstanceNorm2d` for `(batch, num_features, depth, height, width)`."""

    _ranks = (3,)


class LayerNorm(Cell):
    """Normalize each example over its last axes.

    Args:
        normalized_shape: The shape of `gamma` and `beta`: the input's from `begin_params_axis` on.
        begin_norm_axis: The first axis that statistics are taken over. By default only the last,
            however long `normalized_shape` is.
        begin_params_axis: The first axis that `gamma` and `beta` span.
        gamma_init: The first scale.
        beta_init: The first shift.
        epsilon: Added to the variance.
        dtype: Of the parameters. By default the `"dtype"` setting.
    """

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        epsilon: float = 1e-7,
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = _sizes(self, normalized_shape)
        self.begin_norm_axis = integer(self, "begin_norm_axis", begin_norm_axis)
        self.begin_params_axis = integer(self, "begin_params_axis", begin_params_axis)
        self.epsilon = non_negative(self, "epsilon", epsilon)
        self.gamma, self.beta = _gamma_and_beta(self, shape, gamma_init, beta_init, dtype)

    def construct(self, input_x: Tensor) -> Tensor:
        """Map `(..., *normalized_shape)` to the same shape."""
        axes = self.begin_norm_axis, self.begin_params_axis
        return layer_norm_from(input_x, self.gamma, self.beta, self.epsilon, *axes)

    def layer_norm(self, x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, ...]:
        """Do as `ops.LayerNorm` with this layer's options, for a subclass's `construct`."""
        axes = self.begin_norm_axis, self.begin_params_axis
        return layer_norm_from(x, gamma, beta, self.epsilon, *axes), *moments_from(x, axes[0])

    def extend_repr(self) -> str:
        return str(self.normalized_shape)


class GroupNorm(Cell):
    """Normalize each of `num_groups` groups of channels, in each example by itself.

    `gamma` and `beta` have one element a channel, and are trained if `affine`.
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: InitializerLike = "ones",
        beta_init: InitializerLike = "zeros",
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        self.num_channels = positive_int(self, "num_channels", num_channels)
        self.num_groups = group_count(self, "num_groups", num_groups, num_channels=num_channels)
        self.eps = non_negative(self, "eps", eps)
        self.affine = affine
        self.gamma, self.beta = _gamma_and_beta(
            self, (num_channels,), gamma_init, beta_init, dtype, affine
        )

    def construct(self, x: Tensor) -> Tensor:
        """Map `(batch, num_channels, ...)` to the same shape."""
        return group_norm(x, self.num_groups, self.gamma, self.beta, self.eps)

    def extend_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}"


class RMSNorm(Cell):
    """`x / sqrt(mean(x ** 2) + eps) * weight`, over the last axes, of `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-6,
        weight_init: InitializerLike = "ones",
        dtype: DTypeLike = None,
    ) -> None:
        super().__init__()
        shape = normalized_shape if isinstance(normalized_shape, Sequence) else (normalized_shape,)
        self.normalized_shape = _sizes(self, shape)
        self.eps = non_negative(self, "eps", eps)
        self.weight = new_parameter(self, "weight_init", weight_init, shape, dtype)

    def construct(self, x: Tensor) -> Tensor:
        """Map `(..., *normalized_shape)` to the same shape."""
        return rms_normalized(x, self.weight, self.eps)

    def extend_repr(self) -> str:
        return str(self.normalized_shape)


class LRN(Cell):
    """`x / (bias + alpha * sum(x ** 2)) ** beta`, summing the channels within `depth_radius`."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.depth_radius = integer(self, "depth_radius", depth_radius, least=0)
        self.bias = finite(self, "bias", bias)
        self.alpha = finite(self, "alpha", alpha)
        self.beta = finite(self, "beta", beta)
        self.norm_region = one_of(self, "norm_region", norm_region, ("ACROSS_CHANNELS",))

    def construct(self, x: Tensor) -> Tensor:
        """Map `(batch, channels, height, width)` to the same shape."""
        return lrn(x, self.depth_radius, self.bias, self.alpha, self.beta)
