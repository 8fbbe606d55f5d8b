"""Where a graph's programs get their tensors.

Some are *positional*: the arguments', and then the carried ones. Each call brings its own. The
rest were *found* by use, as weights are, and are the same objects in every call.
"""

from collections.abc import Sequence
from typing import Any

from cellnet.core.tensor import Tensor
from cellnet.recording.steps import Value, tensors_of


def first_positions(positional: Sequence[Tensor]) -> list[int]:
    """Say where each tensor first occurs, and so which are one object."""
    first: dict[int, int] = {}
    return [first.setdefault(id(tensor), at) for at, tensor in enumerate(positional)]


def positions_of(positional: Sequence[Tensor]) -> dict[int, int]:
    """Give the first position of each tensor, by its `id`."""
    return dict(zip(map(id, positional), first_positions(positional), strict=True))


class Inputs:
    """The tensors for a recording's input `values`. It keeps none of the positional ones."""

    def __init__(self, values: Sequence[Value], positional: Sequence[Tensor]) -> None:
        tensors, positions = tensors_of(values), positions_of(positional)
        self._found: list[Any] = [None if id(each) in positions else each for each in tensors]
        self._slots = [(at, positions[id(t)]) for at, t in enumerate(tensors) if id(t) in positions]

    def found(self) -> list[Tensor]:
        return [tensor for tensor in self._found if tensor is not None]

    def given(self, positional: Sequence[Tensor]) -> list[Tensor]:
        tensors = self._found.copy()
        for at, position in self._slots:
            tensors[at] = positional[position]
        return tensors
