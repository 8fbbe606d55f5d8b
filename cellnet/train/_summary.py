"""`summary`: a model's layers, with their output shapes and parameters."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

from cellnet.core import trees
from cellnet.core.parameter import Parameter
from cellnet.guards.tracked import Opaque
from cellnet.nn._cell import Cell
from cellnet.tracing.shapes import ANY_SIZE, output_shapes

_HEADINGS = ("Layer", "Type", "Output shape", "Parameters", "Bytes")


class Layer(NamedTuple):
    """One row of a summary.

    Attributes:
        path: The Cell's dotted path, which is empty for the model itself.
        shapes: The shapes of its results at its first call, if it was called.
        parameters: The elements of its Parameters, and of its children's.
        bytes: The memory that those take.
    """

    path: str
    type: str
    shapes: tuple[tuple[int, ...], ...]
    parameters: int
    bytes: int

    def texts(self) -> tuple[str, ...]:
        """Return what the table shows."""
        shapes = ", ".join(map(str, self.shapes)) or "-"
        return self.path or "(model)", self.type, shapes, f"{self.parameters:,}", f"{self.bytes:,}"


@dataclass(frozen=True, repr=False)
class Summary:
    """A table of layers, as text or, in a notebook, as HTML. Shared Parameters count once."""

    layers: Sequence[Layer]
    parameters: int
    trainable: int
    bytes: int

    def _totals(self) -> str:
        return (
            f"{self.parameters:,} parameters ({self.trainable:,} trainable), {self.bytes:,} bytes"
        )

    def __repr__(self) -> str:
        rows = [_HEADINGS, *(layer.texts() for layer in self.layers)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [f"{align}{width}" for align, width in zip("<<<>>", widths, strict=True)]
        return "\n".join([*("  ".join(map(format, row, formats)) for row in rows), self._totals()])

    def _repr_html_(self) -> str:
        def row(tag: str, texts: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in texts)}</tr>"

        body = "".join(row("td", layer.texts()) for layer in self.layers)
        return f"<table><caption>{self._totals()}</caption>{row('th', _HEADINGS)}{body}</table>"


class _Shapes(Opaque):
    """A forward hook that notes each Cell's shapes. A size that differs between runs is free."""

    def __init__(self) -> None:
        self.runs: list[dict[int, list[tuple[int, ...]]]] = []

    def __call__(self, cell: Cell, args: Any, result: Any) -> None:
        self.runs[-1].setdefault(id(cell), [each.shape for each in trees.tensors_in(result)])

    def of(self, cell: Cell) -> tuple[tuple[int, ...], ...]:
        first, last = (self.runs[at].get(id(cell), []) if self.runs else [] for at in (0, -1))
        return tuple(
            tuple(a if a == b else ANY_SIZE for a, b in zip(one, other, strict=False))
            for one, other in zip(first, last, strict=False)
        )


def summary(net: Cell, /, *inputs: Any, **kwargs: Any) -> Summary:
    """Describe a model without computing anything, or drawing deferred parameters.

    Args:
        net: The model.
        *inputs: As for `output_shapes`. Without any, the table has no shapes.
        **kwargs: Likewise.
    """
    if not isinstance(net, Cell):
        raise TypeError(f"summary: needs a Cell, got {net!r:.60}.")
    cells, shapes = list(net.cells_and_names()), _Shapes()

    def call(*args: Any, **kwargs: Any) -> None:
        shapes.runs.append({})
        net(*args, **kwargs)

    call.get_parameters = net.get_parameters  # type: ignore[attr-defined]  # tells the device
    if inputs or kwargs:
        with ExitStack() as hooks:
            for _, cell in cells:
                hooks.enter_context(cell.register_forward_hook(shapes))
            output_shapes(call, *inputs, **kwargs)
    layers = [
        Layer(path, type(cell).__name__, shapes.of(cell), *_sizes(cell.get_parameters()))
        for path, cell in cells
    ]
    return Summary(layers, layers[0].parameters, _sizes(net.trainable_params())[0], layers[0].bytes)


def _sizes(parameters: Iterable[Parameter]) -> tuple[int, int]:
    found = list(parameters)
    return sum(each.size for each in found), sum(each.nbytes for each in found)
