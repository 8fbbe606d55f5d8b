"""Nested arguments and results, as a flat list of leaves and a hashable structure.

Unlike JAX's pytrees, dicts keep their order and dataclasses need no registration.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, TypeAlias

from cellnet.core.tensor import Tensor
from cellnet.support.tracebacks import is_built_in

Structure: TypeAlias = Any  # None for a leaf, else (type, keys or None, children)


def flatten(
    tree: Any, leaves: list[Any], is_leaf: Callable[[Any], bool] | None = None
) -> Structure:
    """Append the leaves of `tree` to `leaves`, and return its structure."""
    kind = type(tree)
    keys = None
    if isinstance(tree, Tensor) or (is_leaf is not None and is_leaf(tree)):
        items = None
    elif kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(kind, "_make")):
        items = tree
    elif kind is dict or kind is OrderedDict:
        keys, items = tuple(tree), tree.values()
    elif _is_record(tree):
        fields = _fields(tree)
        keys, items = tuple(fields), fields.values()
    else:
        items = None
    if items is None:
        leaves.append(tree)
        return None
    return kind, keys, tuple([flatten(item, leaves, is_leaf) for item in items])


def unflatten(structure: Structure, leaves: Iterator[Any]) -> Any:
    """Build the tree of this structure from the next leaves."""
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [next(leaves) if child is None else unflatten(child, leaves) for child in children]
    if keys is None:
        return kind(items) if kind is tuple or kind is list else kind._make(items)
    if issubclass(kind, dict):
        return kind(zip(keys, items, strict=True))
    record = kind.__new__(kind)
    slots = slots_of(kind)
    for key, item in zip(keys, items, strict=True):
        if key in slots:
            object.__setattr__(record, key, item)
        else:
            vars(record)[key] = item
    return record


def leaves_of(tree: Any) -> list[Any]:
    """List the leaves of a tree."""
    leaves: list[Any] = []
    flatten(tree, leaves)
    return leaves


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Rebuild a tree with `function` applied to each leaf."""
    leaves: list[Any] = []
    return unflatten(flatten(tree, leaves), map(function, leaves))


def tensors_in(tree: Any) -> list[Tensor]:
    """List the Tensors in a tree."""
    return [leaf for leaf in leaves_of(tree) if isinstance(leaf, Tensor)]


def map_tensors(function: Callable[[Tensor], Any], tree: Any) -> Any:
    """Rebuild a tree with `function` applied to each Tensor."""
    leaves: list[Any] = []
    structure = flatten(tree, leaves)
    return unflatten(structure, (function(x) if isinstance(x, Tensor) else x for x in leaves))


def is_mutable(node: Any) -> bool:
    """Whether `node` is a container that `flatten` opens and that can be edited in place."""
    return type(node) in (list, dict, OrderedDict) or _is_record(node)


def slots_of(kind: type) -> list[str]:
    """Name the attributes that a class and its bases declare in `__slots__`."""
    bases = [vars(base) for base in kind.__mro__ if "__slots__" in vars(base)]
    return [name for base in bases for name in base if type(base[name]) is MemberDescriptorType]


def _fields(record: Any) -> dict[str, Any]:
    filled = [name for name in slots_of(type(record)) if hasattr(record, name)]
    return {name: getattr(record, name) for name in filled} | getattr(record, "__dict__", {})


def _is_record(value: Any) -> bool:
    kind = type(value)
    return kind is SimpleNamespace or (
        hasattr(kind, "__dataclass_fields__")
        and not is_built_in(kind)  # such as TensorInfo, which is a leaf
        and not callable(value)
        and not isinstance(value, dict)
    )
