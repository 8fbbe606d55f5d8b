"""Reducing a call's arguments to what a graph depends on."""

from __future__ import annotations

from collections.abc import Iterator
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from cellnet.core import trees
from cellnet.core.spec import Spec
from cellnet.core.tensor import Tensor
from cellnet.core.views import View
from cellnet.guards.values import MAX_ARRAY_BYTES, array_key, atom_key, is_atom

#: The tensors that are inputs by position. Others, such as Parameters, count by identity.
PLAIN = frozenset({Tensor, View})


class NotRepeatableError(Exception):
    """The recorded call did something that a graph cannot."""


class Arguments(NamedTuple):
    """A tree of values, taken apart.

    Attributes:
        signature: The nesting, and the spec of each plain tensor.
        tensors: The plain tensors.
        keys: One for each of the other leaves: its value if it is data, or else its identity.
        objects: Those other leaves that count by identity.
    """

    signature: Any
    tensors: list[Tensor]
    keys: tuple[Any, ...]
    objects: list[Any]

    @property
    def form(self) -> tuple[Any, tuple[Any, ...]]:
        """All but which tensors the tree holds."""
        return self.signature, self.keys


def take_apart(tree: Any) -> Arguments:
    """Take a tree of arguments apart."""
    leaves: list[Any] = []
    structure = trees.flatten(tree, leaves)
    specs: list[Spec | None] = []
    tensors, keys, objects = [], [], list[Any]()
    for leaf in leaves:
        if type(leaf) in PLAIN:
            specs.append(leaf._spec)
            tensors.append(leaf)
            continue
        specs.append(None)
        if is_atom(leaf):
            keys.append(atom_key(leaf))
        elif isinstance(leaf, np.ndarray) and leaf.nbytes <= MAX_ARRAY_BYTES:
            keys.append(array_key(leaf))
        else:
            parts = (leaf.__func__, leaf.__self__) if type(leaf) is MethodType else (leaf,)
            keys.append(tuple(map(id, parts)))
            objects += parts
    return Arguments((structure, tuple(specs)), tensors, tuple(keys), objects)


def classes_in(structure: trees.Structure) -> Iterator[type]:
    """Yield the container classes of a structure, whose methods the call may use."""
    if structure is not None:
        yield structure[0]
        for child in structure[2]:
            yield from classes_in(child)
