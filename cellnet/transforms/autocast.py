"""Mixed precision: a scope in which each op's floating operands are converted before it runs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax

from cellnet.core import trees
from cellnet.core.dtypes import DType, is_float
from cellnet.core.settings import config

#: `(an op's name, its operands) -> the operands to use`. Hashable, as it is part of a plan's key.
Policy: TypeAlias = Callable[[str, Sequence[jax.Array]], Sequence[jax.Array]]


def call_under(policy: Policy, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `function` with `policy` in force in this thread."""
    outer = config.autocast
    try:
        config.autocast = policy
        return function(*args, **kwargs)
    finally:
        config.autocast = outer


def is_floating(array: jax.Array) -> bool:
    """Whether an operand is a floating-point tensor, and not a Python number."""
    return is_float(array.dtype) and not array.weak_type


def converted(arrays: Sequence[jax.Array], dtype: DType) -> list[jax.Array]:
    """Convert the floating operands."""
    return [array.astype(dtype) if is_floating(array) else array for array in arrays]


def cast_floats(tree: Any, dtype: DType) -> Any:
    """Convert the floating Tensors in a nest of tuples, lists and dicts.

    A nest with nothing to convert is returned itself, so that edits to it still reach its owner.
    """
    if all(x.dtype == dtype or not is_float(x.dtype) for x in trees.tensors_in(tree)):
        return tree
    return trees.map_tensors(lambda x: x.astype(dtype) if is_float(x.dtype) else x, tree)
