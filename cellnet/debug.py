"""`verify`: checking on one call that graph mode gives eager mode's answer."""

from __future__ import annotations

import itertools
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax.numpy as jnp
import numpy as np

from cellnet.core import trees
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.random import get_rng_state, set_rng_state
from cellnet.core.settings import GRAPH_MODE, PYNATIVE_MODE, config, using_config, using_mode
from cellnet.core.tensor import Tensor
from cellnet.core.writes import rebind
from cellnet.graph.jit import Compiled, jit, name_of
from cellnet.graph.report import FallbackWarning
from cellnet.guards.tracked import Opaque
from cellnet.guards.values import is_atom, same
from cellnet.nn._cell import Cell
from cellnet.tracing.restoring import Restorable
from cellnet.transforms.staging import Transformed


class MismatchError(AssertionError):
    """Graph mode and eager mode disagreed."""


def verify(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Call `fn` in both modes from the same state, and raise if results or state differ.

    The graph-mode call uses the graphs already cached. Parameters, attributes, containers and
    random state are put back afterwards; output such as `print` happens for each run. Numbers
    agree if they are within the square root of their dtype's precision, relative to the
    tensor's largest.

    Raises:
        MismatchError: Naming the first Cell whose result differs, if there is one.
    """
    state = _State([fn, args, kwargs])
    compiled = fn if isinstance(fn, Cell | Compiled | Transformed) else jit(fn)

    def run(function: Callable[..., Any], mode: int) -> list[tuple[str, Any]]:
        with state.restored(), using_mode(mode), using_config("disable_jit", mode == PYNATIVE_MODE):
            return [("its result", _frozen(function(*args, **kwargs))), *state.changes()]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FallbackWarning)
        difference = _first_difference(run(fn, PYNATIVE_MODE), run(compiled, GRAPH_MODE))
        if difference is None:
            return
        with _logging_results(state.cells()) as log:
            state = _State([fn, args, kwargs])
            run(fn, PYNATIVE_MODE)
            eager, log.results = log.results, []
            run(jit(fn), GRAPH_MODE)
    cause = _first_difference(eager, log.results)
    stale = "Recorded afresh, every Cell agrees: the graph may depend on state that it cannot see."
    raise MismatchError(
        f"{name_of(fn)}: the modes disagree on {difference}. "
        + (f"The first Cell that differs is {cause}." if cause else stale)
    )


class _State:
    """Everything that a call can reach, as it was at the start."""

    def __init__(self, roots: list[Any]) -> None:
        self._python = Restorable(roots)
        self._objects = list(self._python.snapshot.objects.values())
        self._tensors = [
            (x, Tensor(x)) for x in self._objects if isinstance(x, Tensor) and x._base is None
        ]
        self._random = get_rng_state(), random.getstate(), np.random.get_state()

    def cells(self) -> list[Cell]:
        return [x for x in self._objects if isinstance(x, Cell)]

    def changes(self) -> list[tuple[str, Any]]:
        found = [(f"tensor {getattr(x, 'name', x.shape)}", Tensor(x)) for x, _ in self._tensors]
        changed, _ = self._python.snapshot.changes()
        places = sorted((place for place, _ in changed if place.holder is not config), key=str)
        return found + [(str(place), _frozen(place.read())) for place in places]

    @contextmanager
    def restored(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._python.restore()
            for tensor, value in self._tensors:
                rebind(tensor, value)
            set_rng_state(self._random[0])
            random.setstate(self._random[1])
            np.random.set_state(self._random[2])


class _Log(Opaque):
    """Each Cell's results. Being opaque, it is no part of the state that is put back."""

    def __init__(self) -> None:
        self.results: list[tuple[str, Any]] = []


@contextmanager
def _logging_results(cells: list[Cell]) -> Iterator[_Log]:
    log = _Log()
    paths = {id(cell): type(cell).__name__ for cell in cells}
    for root in sorted(cells, key=lambda cell: len(list(cell.cells_and_names()))):
        paths |= {
            id(c): f"{path} ({type(c).__name__})" for path, c in root.cells_and_names() if path
        }

    def wrapper(cell: Cell, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        log.results.append((paths[id(cell)], _frozen(result)))
        return result

    own = {id(cell): cell._wrappers for cell in cells}
    try:
        for cell in cells:
            cell._wrappers = (wrapper, *cell._wrappers)
        yield log
    finally:
        for cell in cells:
            cell._wrappers = own[id(cell)]


def _frozen(tree: Any) -> Any:
    return trees.map_tensors(Tensor, tree)


def _first_difference(eager: list[tuple[str, Any]], graph: list[tuple[str, Any]]) -> str | None:
    for (name, a), (other, b) in itertools.zip_longest(eager, graph, fillvalue=("nothing", None)):
        if name != other:
            return f"{name} (graph mode has {other} there)"
        if how := _difference(a, b):
            return f"{name}: {how}"
    return None


def _difference(eager: Any, graph: Any) -> str | None:
    ours: list[Any] = []
    theirs: list[Any] = []
    if trees.flatten(eager, ours) != trees.flatten(graph, theirs):
        return "the nesting differs"
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                return f"{a._spec} in eager mode, {b._spec} in graph mode"
            if gap := _gap(a.asnumpy(), b.asnumpy()):
                return f"the values differ by up to {gap:.3g}"
        elif type(a) is not type(b) or (is_atom(a) and not _close(a, b)):
            return f"{a!r:.60} in eager mode, {b!r:.60} in graph mode"
    return None


def _close(a: Any, b: Any) -> bool:
    return not _gap(np.float32(a), np.float32(b)) if isinstance(a, float) else same(a, b)


def _gap(a: Any, b: Any) -> float:
    """Return the largest difference, if it is more than rounding explains, and else zero."""
    limits: Any = jnp.finfo
    precision = float(limits(a.dtype).eps) ** 0.5 if a.dtype in DIFFERENTIABLE else 0
    differs = np.asarray((a != b) & ((a == a) | (b == b)))
    a, b = np.asarray(a, complex), np.asarray(b, complex)
    gap = np.nan_to_num(np.abs(a[differs] - b[differs]), nan=np.inf).max(initial=0)
    return float(gap) if gap > precision * np.abs(a[np.isfinite(a)]).max(initial=0) else 0
