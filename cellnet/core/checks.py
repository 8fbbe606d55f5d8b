"""Run-time checks on a tensor's values, such as that every label is a class."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from cellnet.core.devices import to_host
from cellnet.core.spec import Spec
from cellnet.core.state import state
from cellnet.core.verdicts import first_broken, judge

if TYPE_CHECKING:
    from cellnet.core.tensor import Tensor

_FEW = 256  # elements
_MANY = 1 << 15  # elements, which an accelerator tests sooner than it could send them


class Rule(NamedTuple):
    """What a tensor's elements must satisfy.

    Attributes:
        invalid: `invalid(values, *arguments)` marks the offending elements. It must be a
            module-level function that works on both NumPy and JAX arrays.
        arguments: Hashable constants for `invalid`.
        error: The exception to raise.
        message: Its text, with `{}` for the first offending element.
    """

    invalid: Callable[..., Any]
    arguments: tuple[Any, ...]
    error: type[Exception]
    message: str

    def offenders(self, array: jax.Array) -> np.ndarray:
        """Return the elements that break the rule."""
        values = to_host(array)
        if self.invalid is _outside and values.size:  # two passes, with no temporary arrays
            low, high, _ = self.arguments
            if low <= values.min() and values.max() < high:
                return np.empty(0, values.dtype)
        return values[self.invalid(values, *self.arguments)]  # type: ignore[no-any-return]

    def tester(self, spec: Spec) -> Callable[[jax.Array], bool]:
        """Return a function that says whether an array of `spec` keeps the rule."""
        size = math.prod(spec.shape)
        if _is_far(spec):
            return lambda array: first_broken(*judge(self, spec).run([array])) is None  # type: ignore[arg-type]
        few_labels = self.invalid is _outside and 0 < size <= _FEW and spec.dtype.kind in "iu"
        if not few_labels or spec.mesh or not (spec.device and spec.device.is_cpu):
            return lambda array: not self.offenders(array).size
        # For a batch of labels, NumPy's fixed costs would be a fifth of a small training step.
        # Read as unsigned, a negative label is a huge one, so one pass finds both kinds.
        unpack = struct.Struct(f"{size}{spec.dtype.char.upper()}").unpack
        low, high, _ = self.arguments
        limit = min(high, np.iinfo(spec.dtype).max + 1) if low <= 0 else 0
        return lambda array: max(unpack(array)) < limit or not self.offenders(array).size

    def verify(self, array: jax.Array) -> None:
        """Raise if any element breaks the rule."""
        offenders = self.offenders(array)
        if offenders.size:
            raise self.error(self.message.format(offenders[0]))


def require(tensor: Tensor, rule: Rule) -> None:
    """Raise if `tensor` breaks `rule`. A graph repeats the check, and commits nothing if it fails.

    Under a JAX transformation of the user's there are no values to check.
    """
    if tensor._spec.device is None:
        return
    if state.record is not None:
        state.record.check(tensor, rule)
    elif not (_is_far(tensor._spec) and rule.tester(tensor._spec)(tensor._array)):
        rule.verify(tensor._array)


def _is_far(spec: Spec) -> bool:
    """Whether an array is large and on an accelerator."""
    return spec.device is not None and not spec.device.is_cpu and math.prod(spec.shape) > _MANY


def _outside(values: Any, low: int, high: int, allowed: int | None) -> Any:
    values = values.astype(np.int64)
    outside = (values < low) | (values >= high)
    return outside if allowed is None else outside & (values != allowed)


def require_range(
    indices: Tensor,
    low: int,
    high: int,
    what: str,
    *,
    allowed: int | None = None,
    error: type[Exception] = IndexError,
) -> None:
    """Require `low <= index < high` (or `index == allowed`). `what` is like "ops.gather: index"."""
    message = f"{what} {{}} is out of range; it must be from {low} to {high - 1}."
    require(indices, Rule(_outside, (low, high, allowed), error, message))
