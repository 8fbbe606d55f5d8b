"""Choosing how a Parameter is split over a mesh, from its name and its shape."""

import math
import warnings
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

DATA = "data"

#: For each axis of an array, the mesh axis or axes that split it, or `None`.
Layout: TypeAlias = tuple[str | tuple[str, ...] | None, ...]
Rules: TypeAlias = Mapping[str, Sequence[str | tuple[str, ...] | None]]


class Layouts:
    """The rules of one mesh. See `Mesh` for the arguments."""

    def __init__(self, axes: Mapping[str, int], rules: Rules | None, fully_sharded: bool) -> None:
        if not isinstance(rules, Mapping | None):
            raise TypeError(f"Mesh: rules must be a dict, got {type(rules).__name__}.")
        self._axes = axes
        self.fully_sharded = fully_sharded
        self.rules = {each: self._checked(each, layout) for each, layout in (rules or {}).items()}
        self._unmatched = dict.fromkeys(self.rules)

    def _checked(self, pattern: object, layout: object) -> tuple[tuple[str, ...], ...]:
        if not isinstance(pattern, str) or not isinstance(layout, tuple | list):
            raise TypeError(
                "Mesh: rules map a pattern to a tuple with an entry for each axis, such as"
                f" {{'up.weight': ('model', None)}}, got {{{pattern!r}: {layout!r}}}."
            )
        splits = [() if x is None else x if isinstance(x, tuple) else (x,) for x in layout]
        used = [name for names in splits for name in names]
        if any(name not in tuple(self._axes) or used.count(name) > 1 for name in used):
            raise ValueError(
                f"Mesh: the rule for {pattern!r} may use each of the mesh's axes"
                f" {list(self._axes)} once, got {layout!r}."
            )
        return tuple(splits)

    def of(self, name: str, shape: Sequence[int]) -> Layout:
        """Return the layout of the Parameter `name`, without `None`s at its end."""
        splits = self._by_rule(name, shape)
        splits += [()] * (len(shape) - len(splits))
        if self.fully_sharded and not any(DATA in names for names in splits):
            # An axis of its own if there is one, and the first, as rows are cheapest to draw.
            for axis in sorted(range(len(shape)), key=lambda axis: bool(splits[axis])):
                if shape[axis] % self._count((*splits[axis], DATA)) == 0:
                    splits[axis] += (DATA,)
                    break
        splits = [tuple(each for each in names if self._axes[each] > 1) for names in splits]
        while splits and not splits[-1]:
            splits.pop()
        return tuple(names[0] if len(names) == 1 else names or None for names in splits)

    def _by_rule(self, name: str, shape: Sequence[int]) -> list[tuple[str, ...]]:
        matches = [p for p in self.rules if fnmatchcase(name, p) or fnmatchcase(name, f"*.{p}")]
        for pattern in matches:
            self._unmatched.pop(pattern, None)
        splits = list(self.rules[matches[0]]) if matches else []
        for axis, names in enumerate(splits):
            if axis >= len(shape) or shape[axis] % self._count(names):
                trouble = (
                    f"it has no axis {axis}"
                    if axis >= len(shape)
                    else f"its axis {axis}, of size {shape[axis]}, does not divide among the"
                    f" {self._count(names)} devices of the mesh axis {' and '.join(names)!r}"
                )
                raise ValueError(
                    f"Mesh: the rule for {matches[0]!r} does not fit the parameter {name!r} of"
                    f" shape {tuple(shape)}: {trouble}. Change the rule, or put another before it."
                )
        return splits

    def _count(self, names: Sequence[str]) -> int:
        return math.prod(self._axes[name] for name in names)

    def idle_axes(self) -> list[str]:
        """List the axes of several devices that split neither batches nor Parameters."""
        used = {DATA, *(name for rule in self.rules.values() for names in rule for name in names)}
        return [name for name, size in self._axes.items() if size > 1 and name not in used]

    def warn_of_unmatched(self) -> None:
        """Warn, once, of patterns that are probably misspelt."""
        patterns, self._unmatched = list(self._unmatched), {}
        if patterns:
            warnings.warn(f"Mesh: no parameter's name matches {patterns}.", stacklevel=2)
