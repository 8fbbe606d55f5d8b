"""Trading space for channels or batch as class-style operators."""

from collections.abc import Sequence

from cellnet.compat.operators.declaring import Count, Ints, Operator, with_settings
from cellnet.core.dispatch import Operand
from cellnet.core.tensor import Tensor
from cellnet.ops import _batch_blocks, _patches, _shape

__all__ = [
    "BatchToSpaceND",
    "ChannelShuffle",
    "Col2Im",
    "DepthToSpace",
    "Im2Col",
    "SpaceToBatchND",
    "SpaceToDepth",
]


class DepthToSpace(Operator):
    """`ops.depth_to_space`."""

    block_size: Count
    __call__ = with_settings(_patches.depth_to_space)


class SpaceToDepth(Operator):
    """`ops.space_to_depth`."""

    block_size: Count
    __call__ = with_settings(_patches.space_to_depth)


class ChannelShuffle(Operator):
    """`ops.channel_shuffle`."""

    group: Count

    def __call__(self, x: Operand) -> Tensor:
        return _patches.channel_shuffle(x, self.group)


class SpaceToBatchND(Operator):
    """`ops.space_to_batch_nd`."""

    block_shape: Ints
    paddings: Sequence[Sequence[int]]

    def __call__(self, input_x: Operand) -> Tensor:
        return _batch_blocks.space_to_batch_nd(input_x, self.block_shape, self.paddings)


class BatchToSpaceND(Operator):
    """`ops.batch_to_space_nd`."""

    block_shape: Ints
    crops: Sequence[Sequence[int]]
    __call__ = with_settings(_batch_blocks.batch_to_space_nd)


class Im2Col(Operator):
    """`ops.unfold`, as `(batch, channels, taps, windows)`."""

    ksizes: Ints
    strides: Ints = 1
    dilations: Ints = 1
    pads: Ints = 0

    def __call__(self, x: Tensor) -> Tensor:
        columns = _patches.unfold(x, self.ksizes, self.dilations, self.pads, self.strides)
        return _shape.unflatten(columns, 1, (x.shape[1], -1))


class Col2Im(Operator):
    """`ops.col2im`."""

    kernel_size: Ints
    dilation: Ints = 1
    padding: Ints = 0
    stride: Ints = 1

    def __call__(self, x: Tensor, output_size: Ints) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return _patches.col2im(x, output_size, *window)
