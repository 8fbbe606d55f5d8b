"""Transforms for any kind of column. Use them in ``Dataset.map``, or call them on an array."""

import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cellnet.core.dtypes import as_dtype
from cellnet.core.refusals import name_constructor_refusals
from cellnet.dataset._images import is_pil
from cellnet.dataset._rows import Array, pad_end, padded_shape
from cellnet.dataset._run import row_rng
from cellnet.support.arguments import fraction, function, positive_int
from cellnet.support.tracebacks import is_built_in

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "Relational",
    "Slice",
    "TypeCast",
]

Operation = Callable[..., Any]


class Transform:
    """The base of built-in transforms, which are safe on threads and never change their input."""

    python_only = False
    """Whether MindSpore has it only in Python, which changes what ``Compose`` returns."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        name_constructor_refusals(cls)

    @property
    def builtin(self) -> bool:
        """Whether only cellnet's code runs; a user's subclass promises nothing."""
        return is_built_in(type(self))


class BatchTransform(Transform):
    """A transform that is written for stacked rows, so that one call can serve a whole batch."""

    def on_batch(self, batch: Array) -> Array:
        """Transform each ``batch[i]``."""
        raise NotImplementedError

    def __call__(self, value: Any) -> Any:
        return self.on_batch(np.asarray(value)[None])[0, ...]


class _Group(Transform):
    def __init__(self, transforms: Sequence[Operation]) -> None:
        if not isinstance(transforms, Sequence) or not transforms:
            raise TypeError(
                f"{type(self).__name__}: needs a list of callables, got {transforms!r}."
            )
        self.transforms = [function(self, "a transform", each) for each in transforms]

    @property
    def builtin(self) -> bool:
        parts = self.transforms
        return super().builtin and all(isinstance(t, Transform) and t.builtin for t in parts)

    def _chosen(self) -> Sequence[Operation]:
        return self.transforms

    def run(self, *values: Any) -> tuple[Any, ...]:
        """Return one result for each output column."""
        for transform in self._chosen():
            result = transform(*values)
            values = result if isinstance(result, tuple) else (result,)
        return values

    def __call__(self, *values: Any) -> Any:
        results = self.run(*values)
        return results[0] if len(results) == 1 else results


class Compose(_Group):
    """Apply ``transforms`` in turn.

    As in MindSpore, calling it returns a tuple, even of one result, if it is given a Pillow image
    or holds a transform made for Pillow images, such as ``ToPIL``.
    """

    def __init__(self, transforms: Sequence[Operation]) -> None:
        super().__init__(transforms)
        self.python_only = any(getattr(part, "python_only", False) for part in self.transforms)

    def __call__(self, *values: Any) -> Any:
        if self.python_only or any(is_pil(value) for value in values):
            return self.run(*values)
        return super().__call__(*values)

    @property
    def batchable(self) -> bool:
        """Whether every part works on whole batches."""
        return self.builtin and all(
            part.batchable if isinstance(part, Compose) else isinstance(part, BatchTransform)
            for part in self.transforms
        )

    def on_batch(self, batch: Array) -> Array:
        """Transform each ``batch[i]``; only if ``batchable``."""
        part: Any
        for part in self.transforms:
            batch = part.on_batch(batch)
        return batch


class RandomApply(_Group):
    """Apply all of ``transforms`` with probability ``prob``, else none."""

    def __init__(self, transforms: Sequence[Operation], prob: float = 0.5) -> None:
        super().__init__(transforms)
        self.prob = fraction(self, "prob", prob)

    def _chosen(self) -> Sequence[Operation]:
        return self.transforms if row_rng().random() < self.prob else ()


class RandomChoice(_Group):
    """Apply one of ``transforms``, chosen at random."""

    def _chosen(self) -> Sequence[Operation]:
        return [row_rng().choice(self.transforms)]


class RandomOrder(_Group):
    """Apply all of ``transforms`` in a random order."""

    def _chosen(self) -> Sequence[Operation]:
        return row_rng().sample(self.transforms, len(self.transforms))


class TypeCast(BatchTransform):
    """Convert to ``data_type``."""

    def __init__(self, data_type: Any) -> None:
        self.data_type = as_dtype(data_type)

    def on_batch(self, batch: Array) -> Array:
        return batch.astype(self.data_type)


class OneHot(BatchTransform):
    """Turn a label into ``(num_classes,)``, or ``n`` labels into ``(n, num_classes)``.

    The result has the labels' dtype. With smoothing it is float64:
    ``one_hot * (1 - smoothing_rate) + smoothing_rate / num_classes``.
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self.num_classes = positive_int("OneHot", "num_classes", num_classes)
        self.smoothing_rate = fraction("OneHot", "smoothing_rate", smoothing_rate)

    def on_batch(self, batch: Array) -> Array:
        if batch.dtype.kind not in "iu":
            raise TypeError(f"OneHot: labels must be integers, got {batch.dtype}.")
        if len(outside := batch[(batch < 0) | (batch >= self.num_classes)]):
            raise ValueError(f"OneHot: labels must be in [0, {self.num_classes}): {outside[0]}.")
        labels = batch.reshape(len(batch), *(size for size in batch.shape[1:] if size != 1), 1)
        hot: Array = labels == np.arange(self.num_classes)
        if rate := self.smoothing_rate:
            return hot * (1 - rate) + rate / self.num_classes
        return hot.astype(batch.dtype)


class Fill(BatchTransform):
    """Replace every element with ``fill_value``."""

    def __init__(self, fill_value: Any) -> None:
        self.fill_value = fill_value

    def on_batch(self, batch: Array) -> Array:
        return np.full(
            batch.shape, self.fill_value, None if batch.dtype.kind == "U" else batch.dtype
        )


class PadEnd(Transform):
    """Pad with ``pad_value``, or cut, at the end of each axis; a size of None keeps an axis."""

    def __init__(self, pad_shape: Sequence[int | None], pad_value: Any = None) -> None:
        self.pad_shape, self.pad_value = padded_shape("PadEnd", pad_shape), pad_value

    def __call__(self, value: Any) -> Array:
        return pad_end("PadEnd", np.asarray(value), self.pad_shape, self.pad_value)


class Relational(enum.StrEnum):
    """The comparisons of ``Mask``."""

    EQ = "eq"
    NE = "ne"
    GT = "gt"
    GE = "ge"
    LT = "lt"
    LE = "le"


class Mask(BatchTransform):
    """Compare each element with ``constant``."""

    def __init__(self, operator: Relational, constant: Any, dtype: Any = np.bool_) -> None:
        self.operator, self.constant, self.dtype = Relational(operator), constant, as_dtype(dtype)

    def on_batch(self, batch: Array) -> Array:
        return np.asarray(getattr(operator, self.operator)(batch, self.constant), self.dtype)


class Slice(Transform):
    """Keep, of each axis in turn, a slice, an index or a list of them; None or ``...`` keeps all.

    No axis is dropped.
    """

    def __init__(self, *slices: Any) -> None:
        self.slices = [slice(None) if each is None or each is ... else each for each in slices]

    def __call__(self, value: Any) -> Array:
        array = np.asarray(value)
        for axis, kept in enumerate(self.slices):
            array = array.take(np.atleast_1d(np.arange(array.shape[axis])[kept]), axis)
        return array


class Concatenate(Transform):
    """Join the input columns into one, between ``prepend`` and ``append``."""

    def __init__(self, axis: int = 0, prepend: Any = None, append: Any = None) -> None:
        self.axis, self.prepend, self.append = axis, prepend, append

    def __call__(self, *values: Any) -> Array:
        parts = [each for each in (self.prepend, *values, self.append) if each is not None]
        return np.concatenate(parts, self.axis)


class Duplicate(Transform):
    """Make two columns of one."""

    def __call__(self, value: Any) -> tuple[Array, Array]:
        return np.array(value), np.array(value)
