"""Layers that only rearrange their input, or another layer's."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from cellnet.core.tensor import Tensor
from cellnet.nn._cell import Cell
from cellnet.ops._joining import stack, unstack
from cellnet.ops._shape import flatten, merge_axes, moveaxis, unflatten
from cellnet.support.arguments import function, integer, per_axis

__all__ = ["Flatten", "Identity", "TimeDistributed", "Unflatten"]


class Identity(Cell):
    """Return the input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, input: Any) -> Any:
        return input


class Flatten(Cell):
    """Merge the axes from `start_dim` to `end_dim`: by default all but the batch's."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = integer(self, "start_dim", start_dim)
        self.end_dim = integer(self, "end_dim", end_dim)

    def construct(self, x: Tensor) -> Tensor:
        return flatten(x, start_dim=self.start_dim, end_dim=self.end_dim)


class Unflatten(Cell):
    """Split `axis` into axes of `unflattened_size`, in which one size may be -1."""

    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.axis = integer(self, "axis", axis)
        sizes = unflattened_size
        if not isinstance(sizes, tuple | list) or not sizes:
            raise TypeError(f"Unflatten: unflattened_size must be a tuple of ints, got {sizes!r}.")
        self.unflattened_size = per_axis(self, "unflattened_size", sizes, len(sizes), least=-1)

    def construct(self, input_x: Tensor) -> Tensor:
        return unflatten(input_x, self.axis, self.unflattened_size)


class TimeDistributed(Cell):
    """Apply `layer` to each slice along `time_axis`, and stack the results there.

    With `reshape_with_axis`, which names the batch axis, it is called once, with all the slices
    in one batch.
    """

    def __init__(
        self,
        layer: Callable[[Tensor], Tensor],
        time_axis: int,
        reshape_with_axis: int | None = None,
    ) -> None:
        super().__init__()
        self.layer = function(self, "layer", layer)
        self.time_axis = integer(self, "time_axis", time_axis)
        if reshape_with_axis is not None:
            integer(self, "reshape_with_axis", reshape_with_axis)
        self.reshape_with_axis = reshape_with_axis

    def construct(self, x: Tensor) -> Tensor:
        if self.reshape_with_axis is None:
            results = [self.layer(each) for each in unstack(x, self.time_axis)]
            return stack(results, self.time_axis % x.ndim)
        axes = self.reshape_with_axis, self.time_axis
        batch, time = normalize_axis_tuple(axes, x.ndim, "TimeDistributed's axes")
        merged = batch - (time < batch)
        y = self.layer(merge_axes(moveaxis(x, time, merged + 1), "C", merged, merged + 1))
        return moveaxis(unflatten(y, merged, (x.shape[batch], x.shape[time])), merged + 1, time)
