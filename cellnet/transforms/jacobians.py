"""Jacobians, and their products with vectors.

All rest on the tape, so they take any Python and call the function once. A pull-back is linear,
and its own pull-back is the forward-mode product.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cellnet.core import trees
from cellnet.core.parameter import Parameter
from cellnet.core.tape import Tape, alias
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign, detach
from cellnet.graph.jit import name_of
from cellnet.guards.tracked import Opaque
from cellnet.ops._conversion import cast
from cellnet.ops._creation import full_like
from cellnet.tracing.trace import specs_of
from cellnet.transforms.gradients import _positions, conjugated
from cellnet.transforms.mapping import vmap
from cellnet.transforms.staging import Transformed, filled

Function = Callable[..., Any]


class _Linear(Opaque):
    """One call of a function, kept with the values that its derivative needs.

    Attributes:
        value: What it returned, but for `aux`.
        sources: The tensors that it is differentiated by: the inputs', then the weights.
        results: The tensors of `value`.
    """

    def __init__(
        self,
        owner: str,
        fn: Function,
        inputs: Sequence[Any],
        weights: Sequence[Parameter] = (),
        has_aux: bool = False,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"{owner}: needs a function or Cell, got {fn!r}.")
        self._owner = owner
        given = trees.tensors_in(inputs)
        renamed = [tensor if tensor._is_variable else alias(tensor) for tensor in given]
        self.sources = [*renamed, *weights]
        self._tape = Tape([*renamed, *(weight for weight in weights if weight.requires_grad)])
        self._tape.follow_hooks(zip(given, renamed, strict=True))
        with self._tape.active():
            self.value, self.aux = _without_aux(
                owner, fn(*filled(specs_of(inputs), renamed)), has_aux
            )
            self.results = list(map(alias, trees.tensors_in(self.value)))
        if not self.results:
            raise TypeError(f"{owner}: the function must return a Tensor, got {self.value!r:.40}.")
        for old, new in zip(given, renamed, strict=True):
            if id(new) in self._tape.overwritten and old is not new:
                assign(old, new)
        self._tape.pin()

    def pull_back(self, *vectors: Any) -> list[Tensor]:
        """Multiply by the Jacobian's transpose, from the results' vectors to the sources'."""
        seeds = zip(self.results, _fitted(self._owner, vectors, self.results), strict=True)
        found = self._tape.gradients(seeds, keep=True)
        return [alias(found[id(s)]) if id(s) in found else full_like(s, 0) for s in self.sources]

    def transposed(self) -> _Linear:
        """Return the call whose `pull_back` multiplies by this one's Jacobian."""
        return _Linear(self._owner, self.pull_back, [full_like(each, 0) for each in self.results])

    def push_forward(self, *vectors: Any) -> Any:
        """Multiply by the Jacobian, from the sources' vectors to a nest like `value`."""
        return filled(specs_of(self.value), self.transposed().pull_back(*vectors))

    def blocks(self) -> list[list[Tensor]]:
        """Return the Jacobian by result and source, each of shape `(*result's, *source's)`."""
        return [self._rows(number) for number in range(len(self.results))]

    def _rows(self, number: int) -> list[Tensor]:
        result = self.results[number]

        def row(unit: Tensor) -> list[Tensor]:
            vectors = [full_like(each, 0) for each in self.results]
            vectors[number] = unit.reshape(result.shape)
            return self.pull_back(*vectors)

        places = Tensor(np.arange(result.size), device=result.device)
        rows = vmap(row)(cast(places[:, None] == places, result.dtype))
        return [block.reshape(result.shape + block.shape[1:]) for block in rows]


def _without_aux(owner: str, value: Any, has_aux: bool) -> tuple[Any, tuple[Any, ...]]:
    """Return the differentiated result, and the others as one item or as none."""
    if not has_aux:
        return value, ()
    if not isinstance(value, tuple | list) or len(value) < 2:
        raise ValueError(f"{owner}: with has_aux, the function must return several results.")
    return value[0], (trees.map_tensors(detach, value[1] if len(value) == 2 else tuple(value[1:])),)


def _fitted(owner: str, vectors: Any, like: Sequence[Tensor]) -> list[Tensor]:
    given = trees.tensors_in(vectors)
    got, needed = [each.shape for each in given], [each.shape for each in like]
    if got != needed:
        raise ValueError(f"{owner}: needs Tensors of shapes {needed} as its vector, got {got}.")
    return [cast(vector, each.dtype) for vector, each in zip(given, like, strict=True)]


def vjp(
    fn: Function,
    *inputs: Any,
    weights: Parameter | Sequence[Parameter] | None = None,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """Call `fn`, and return `(result, vjp_fn)`, or with `has_aux` `(result, vjp_fn, aux)`.

    `vjp_fn(*vectors)` takes a vector like each result. It returns the tuple of the inputs'
    gradients, or with `weights` the pair of that and the weights' gradients. It may be called
    many times, and always answers for the values that the inputs and weights had in this call.
    """
    each_weight = (weights,) if isinstance(weights, Tensor) else tuple(weights or ())
    if not all(isinstance(weight, Parameter) for weight in each_weight):
        raise TypeError(f"vjp: weights must be Parameters, got {weights!r:.60}.")
    _need_tensors("vjp", inputs)
    linear = _Linear("vjp", fn, inputs, each_weight, has_aux)
    template, count = specs_of(inputs), len(trees.tensors_in(inputs))

    def vjp_fn(*vectors: Any) -> Any:
        gradients = list(map(conjugated, linear.pull_back(*trees.map_tensors(conjugated, vectors))))
        by_input, by_weight = filled(template, gradients), tuple(gradients[count:])
        if weights is None:
            return by_input
        return by_input, by_weight[0] if isinstance(weights, Tensor) else by_weight

    return linear.value, vjp_fn, *linear.aux


def jvp(fn: Function, inputs: Any, v: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `(fn(*inputs), its derivative along v)`, and with `has_aux` the other results too.

    Args:
        fn: A function or Cell.
        inputs: A Tensor, or a tuple or list of them.
        v: A direction like `inputs`.
        has_aux: Differentiate only the first result.
    """
    inputs = _as_inputs("jvp", inputs)
    directions = _fitted("jvp", v, trees.tensors_in(inputs))
    linear = _Linear("jvp", fn, inputs, has_aux=has_aux)
    return linear.value, linear.push_forward(*directions), *linear.aux


def linearize(fn: Function, inputs: Any) -> tuple[Any, Function]:
    """Return `fn(*inputs)`, and a function that gives its derivative along any `v`; see `jvp`."""
    linear = _Linear("linearize", fn, _as_inputs("linearize", inputs))
    return linear.value, linear.push_forward


def _as_inputs(owner: str, inputs: Any) -> tuple[Any, ...]:
    inputs = tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    _need_tensors(owner, inputs)
    return inputs  # type: ignore[no-any-return]


def _need_tensors(owner: str, inputs: Sequence[Any]) -> None:
    for position, each in enumerate(inputs):
        if not trees.tensors_in(each):
            raise TypeError(f"{owner}: input {position} must be a Tensor, got {each!r:.40}.")


def jacrev(
    fn: Function, grad_position: int | Sequence[int] = 0, has_aux: bool = False
) -> Transformed:
    """Return a function that gives the Jacobian of `fn`, row by row: best for few results.

    Each block has shape `(*result.shape, *input.shape)`. Blocks are nested by result first, and
    then by input. With `has_aux` only the first result counts, and `(jacobian, aux)` is returned.
    """
    return _jacobian_function("jacrev", fn, grad_position, has_aux, _Linear.blocks)


def jacfwd(
    fn: Function, grad_position: int | Sequence[int] = 0, has_aux: bool = False
) -> Transformed:
    """As `jacrev`, but column by column: best for few inputs."""
    return _jacobian_function("jacfwd", fn, grad_position, has_aux, _blocks_by_column)


def _blocks_by_column(linear: _Linear) -> list[list[Tensor]]:
    def swapped(block: Tensor, source: Tensor) -> Tensor:
        return block.transpose((*range(source.ndim, block.ndim), *range(source.ndim)))

    rows = zip(*linear.transposed().blocks(), strict=True)
    return [list(map(swapped, row, linear.sources)) for row in rows]


def _jacobian_function(
    owner: str, fn: Function, grad_position: Any, has_aux: bool, blocks: Function
) -> Transformed:
    if not callable(fn) or grad_position is None:
        raise TypeError(f"{owner}: needs a function and a position, got {fn!r}, {grad_position}.")
    function = functools.partial(_jacobian, owner, fn, _positions(grad_position), has_aux, blocks)
    return Transformed(f"{owner}({name_of(fn)})", function)


def _jacobian(
    owner: str,
    fn: Function,
    positions: tuple[int, ...],
    has_aux: bool,
    blocks: Function,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if max(positions) >= len(args):
        raise ValueError(f"{owner}: grad_position is {max(positions)}, of {len(args)} arguments.")

    def of_chosen(*chosen: Any) -> Any:
        given = dict(zip(positions, chosen, strict=True))
        return fn(*(given.get(position, arg) for position, arg in enumerate(args)), **kwargs)

    inputs = tuple(args[position] for position in positions)
    _need_tensors(owner, inputs)
    linear = _Linear(owner, of_chosen, inputs, has_aux=has_aux)
    by_input = specs_of(inputs[0] if len(inputs) == 1 else inputs)
    jacobian = filled(specs_of(linear.value), [filled(by_input, row) for row in blocks(linear)])
    return (jacobian, *linear.aux) if has_aux else jacobian
