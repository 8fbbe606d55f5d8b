"""Branches and loops that stay in one program, whatever the predicate or the trip count.

Each is defined by the plain Python at its end, which runs whenever the body cannot be traced.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from cellnet.core import dtypes, trees
from cellnet.core.devices import Device, get_device
from cellnet.core.plan import Arrays
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import state
from cellnet.core.tape import alias
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.trees import leaves_of, map_leaves
from cellnet.guards.values import same
from cellnet.ops._joining import stack
from cellnet.tracing.trace import Trace, specs_of, try_trace, under_gradient
from cellnet.transforms.staging import State, Step, filled, run_staged

__all__ = ["ForiLoop", "Scan", "WhileLoop", "fori_loop", "scan", "while_loop"]

Function = Callable[..., Any]


def cond(pred: Any, true_fn: Function, false_fn: Function, operands: Sequence[Any] = ()) -> Any:
    """Return `true_fn(*operands) if pred else false_fn(*operands)`.

    One graph serves both sides, if they return the same shapes and dtypes.

    Args:
        pred: A bool, or a Tensor of one element.
        true_fn: A function or Cell. Only the side that is taken writes state or fails a check.
        false_fn: Likewise.
        operands: A tuple of arguments.
    """
    _need_functions("cond", true_fn=true_fn, false_fn=false_fn)
    if not isinstance(operands, tuple | list):
        raise TypeError(f"ops.cond: operands must be a tuple, got {type(operands).__name__}.")
    if state.record is not None and isinstance(pred, Tensor) and pred.size == 1:
        yes = try_trace(lambda: true_fn(*operands))
        no = yes and try_trace(lambda: false_fn(*operands))
        if yes and no and _alike(yes.result, no.result):
            results = run_staged(_cond, (yes, no), (pred,))
            if results is not None:
                return filled(yes.result, results)
    return _copies(true_fn(*operands) if pred else false_fn(*operands))


def _cond(steps: Sequence[Step], before: State, arrays: Arrays) -> tuple[State, Arrays]:
    return jax.lax.cond(arrays[0].reshape(()).astype(bool), *steps, before, ())  # type: ignore[no-any-return]


def while_loop(cond_fun: Function, body_fun: Function, init_val: Any) -> Any:
    """Repeat `value = body_fun(value)` while `cond_fun(value)`, and return the last value.

    Under a gradient it is a Python loop, since the number of steps to keep is not known.

    Args:
        cond_fun: Returns a bool, or a Tensor of one element.
        body_fun: Returns the next value.
        init_val: Tensors and numbers, nested in any way. See `scan`.
    """
    _need_functions("while_loop", cond_fun=cond_fun, body_fun=body_fun)
    loop = None if under_gradient() else _Loop.of(lambda c, _: (body_fun(c), None), init_val, None)
    test = loop and try_trace(lambda carry: cond_fun(carry), (loop.carry,))
    if loop and test and not test.edited and _is_predicate(test.result):
        results = run_staged(_while_loop, (test, loop.body), loop.tensors)
        if results is not None:
            return filled(loop.carry, results)
    value = _copies(init_val)
    while cond_fun(value):
        value = _copies(body_fun(value))
    return value


def _is_predicate(result: Any) -> bool:
    return isinstance(result, Spec) and all(size == 1 for size in result.shape)


def _while_loop(steps: Sequence[Step], before: State, arrays: Arrays) -> tuple[State, Arrays]:
    test, body = steps

    def tested(now: State, carry: Arrays) -> tuple[jax.Array, State, Arrays]:
        now, (goes_on,) = test(now, carry)
        return goes_on.reshape(()).astype(bool) & ~now.failed(), now, list(carry)

    _, after, carry = jax.lax.while_loop(
        lambda loop: loop[0], lambda loop: tested(*body(*loop[1:])), tested(before, arrays)
    )
    return after, carry


def fori_loop(lower: Any, upper: Any, body_fun: Function, init_val: Any) -> Any:
    """Repeat `value = body_fun(i, value)` for `i` in `range(lower, upper)`.

    Args:
        lower: An int, or an integer Tensor of one element.
        upper: Likewise. With a Tensor among them this is a `while_loop`, and otherwise a `scan`.
        body_fun: Takes the index, an int or a Tensor that stands for one, and the value.
        init_val: Tensors and numbers, nested in any way. See `scan`.
    """
    _need_functions("fori_loop", body_fun=body_fun)
    lower, upper = _bound("lower", lower), _bound("upper", upper)

    def step(loop: tuple[Any, Any]) -> tuple[Any, Any]:
        return loop[0] + 1, body_fun(*loop)

    if isinstance(lower, Tensor) or isinstance(upper, Tensor):
        return while_loop(lambda loop: loop[0] < upper, step, (lower, init_val))[1]
    if upper <= lower:
        return _copies(init_val)
    return scan(lambda loop, _: (step(loop), None), (lower, init_val), None, upper - lower)[0][1]


def _bound(name: str, bound: Any) -> Any:
    if isinstance(bound, int | np.integer):
        return int(bound)
    if isinstance(bound, Tensor) and bound.size == 1 and bound.dtype.kind in "iu":
        return bound.reshape(())
    got = bound._spec if isinstance(bound, Tensor) else repr(bound)
    raise TypeError(f"ops.fori_loop: {name} must be an int or one integer in a Tensor, got {got}.")


def scan(
    f: Function, init: Any, xs: Any = None, length: int | None = None, reverse: bool = False
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each row `x` of `xs`; return `(carry, stacked ys)`.

    `f` gets copies, so editing its arguments in place leaves `init` and `xs` as they are.
    A Python number in the carry may arrive, and come back, as a Tensor of shape ().

    Args:
        f: A function or Cell. It may use and write state, such as running statistics.
        init: The first carry: Tensors and numbers, nested in any way.
        xs: Tensors of one length, nested in any way, or `None`.
        length: The number of steps, where there are no `xs`.
        reverse: Go from the last row to the first. Each `y` stays at its own row.
    """
    _need_functions("scan", f=f)
    xs = map_leaves(lambda leaf: None if leaf is None else alias(as_tensor(leaf)), xs)
    length = _length(trees.tensors_in(xs), length)

    def step(carry: Any, x: Any) -> tuple[Any, Any]:
        result = f(carry, x)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(f"ops.scan: f must return (carry, y), got {specs_of(result)!r:.80}.")
        return result[0], as_row(result[1], (carry, x))

    loop = _Loop.of(step, init, trees.map_tensors(row_spec, xs))
    if loop is not None:
        operands, count = [*loop.tensors, *trees.tensors_in(xs)], len(loop.tensors)
        results = run_staged(_scan, (loop.body,), operands, count, length, bool(reverse))
        if results is not None:
            return filled(loop.body.result, results)  # type: ignore[no-any-return]
    if not length:
        raise ValueError("ops.scan: with no steps to run, the shapes of f's results are unknown.")
    carry, ys = init, []
    for at in reversed(range(length)) if reverse else range(length):
        carry, y = step(_copies(carry), _copies(trees.map_tensors(operator.itemgetter(at), xs)))
        ys.append(y)
    return _copies(carry), stacked("ops.scan", ys[::-1] if reverse else ys)


def _length(tensors: list[Tensor], length: int | None) -> int:
    if length is not None and (not isinstance(length, int | np.integer) or length < 0):
        raise ValueError(f"ops.scan: length must be an int from 0 up, got {length!r}.")
    lengths = {tensor.shape[:1] for tensor in tensors} | ({(length,)} - {(None,)})
    if len(lengths) != 1 or () in lengths:
        raise ValueError(
            "ops.scan: needs xs whose first axes have one size, or a length that agrees, got"
            f" shapes {[tensor.shape for tensor in tensors]} and length={length}."
        )
    return lengths.pop()[0]  # type: ignore[return-value]


def _scan(
    steps: Sequence[Step], before: State, arrays: Arrays, count: int, length: int, reverse: bool
) -> tuple[State, Arrays]:
    def body(loop: tuple[State, Arrays], x: Arrays) -> tuple[Any, Arrays]:
        now, results = steps[0](loop[0], [*loop[1], *x])
        return (now, results[:count]), results[count:]

    start = before, list(arrays[:count])
    (after, carry), ys = jax.lax.scan(body, start, arrays[count:], length, reverse)
    return after, [*carry, *ys]


class _Loop:
    """A traced body, `(carry, x) -> (carry, y)`, that returns a carry like the one it takes.

    Attributes:
        carry: That carry, with a Spec for each tensor.
        tensors: Their first values.
    """

    def __init__(self, body: Trace, carry: Any, tensors: list[Tensor]) -> None:
        self.body, self.carry, self.tensors = body, carry, tensors

    @staticmethod
    def of(step: Function, init: Any, x: Any) -> _Loop | None:
        """Trace the body, or return `None` if only Python can run the loop."""
        firsts: list[Any] = []
        structure = trees.flatten(init, firsts)
        specs = leaves_of(specs_of(init))
        body = try_trace(step, (specs_of(init), x))
        if body is not None and any(map(_is_number, firsts)):
            lasts: list[Any] = []
            if trees.flatten(body.result[0], lasts) != structure or not _has_tensors(body):
                return None
            device = device_in((body.result, body.written))
            for at, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
                if _is_number(first) and (spec := _number_spec(first, last, device)):
                    firsts[at], specs[at] = Tensor(first, spec.dtype, device=device), spec
            ys = body.result[1]
            body = try_trace(step, (trees.unflatten(structure, iter(specs)), x))
            if body is None or not _alike(ys, body.result[1]):
                return None
        carry, tensors = trees.unflatten(structure, iter(specs)), trees.tensors_in(firsts)
        if body is None or not _alike(carry, body.result[0]):
            return None
        carried = zip((spec for spec in specs if isinstance(spec, Spec)), body.counts, strict=False)
        if any(spec.weak and not counts for spec, counts in carried):
            return None  # an int that could outgrow 64 bits
        edited = [tensors[at] for at in body.edited if at < len(tensors)]
        written = set(map(id, body.written))
        if any(t._is_variable for t in edited) or not written.isdisjoint(map(id, tensors)):
            return None  # a Parameter in the carry is itself, not a copy
        return _Loop(body, carry, tensors)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _has_tensors(body: Trace) -> bool:
    return bool(body.written) or any(isinstance(leaf, Spec) for leaf in leaves_of(body.result))


def _number_spec(first: float, last: Any, device: Device) -> Spec | None:
    """Choose the tensor that stands for a number, from what one step made of it."""
    if type(first) is int and type(last) is int:  # a counter
        return spec_of((), dtypes.int64, device, True) if abs(first) < 2**62 else None
    if isinstance(last, Spec) and not last.shape:
        fits = last.dtype in dtypes.DIFFERENTIABLE or np.array(first).astype(last.dtype) == first
        return last if fits else None
    return None  # Python's floats are more precise than a float32 that stood for them


def _alike(a: Any, b: Any) -> bool:
    """Whether two trees of Specs differ in nothing but the weak type of a number."""

    def strong(leaf: Any) -> Any:
        return (leaf.shape, leaf.dtype, leaf.device) if isinstance(leaf, Spec) else leaf

    return trees.flatten(a, []) == trees.flatten(b, []) and all(
        same(strong(x), strong(y)) for x, y in zip(leaves_of(a), leaves_of(b), strict=True)
    )


def _copies(tree: Any) -> Any:
    return trees.map_tensors(lambda tensor: tensor if tensor._is_variable else alias(tensor), tree)


def _need_functions(owner: str, **functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"ops.{owner}: {name} must be a function or Cell, got {function!r}.")


def device_in(tree: Any) -> Device:
    """Return the device of the first Tensor or Spec in a tree, or else the current one."""
    found = (leaf.device for leaf in leaves_of(tree) if isinstance(leaf, Tensor | Spec))
    return next(found, None) or get_device()


def row_spec(tensor: Tensor) -> Spec:
    """Describe `tensor[0]`."""
    return spec_of(tensor.shape[1:], tensor.dtype, tensor._spec.device, False)


def as_row(result: Any, arguments: Any) -> Any:
    """Turn one step's result into tensors to stack, which later writes do not reach."""
    device = device_in(arguments)
    return map_leaves(lambda leaf: None if leaf is None else alias(as_tensor(leaf, device)), result)


def stacked(owner: str, rows: list[Any]) -> Any:
    """Stack the results of each step along a new first axis."""
    template = specs_of(rows[0])
    for row in rows:
        if trees.flatten(row, []) != trees.flatten(template, []) or _shapes(row) != _shapes(
            rows[0]
        ):
            raise ValueError(
                f"{owner}: results must have one shape to be stacked, got {template} and"
                f" {specs_of(row)}."
            )
    columns = zip(*map(trees.tensors_in, rows), strict=True)
    return filled(template, [stack(column) for column in columns])


def _shapes(tree: Any) -> list[tuple[int, ...]]:
    return [tensor.shape for tensor in trees.tensors_in(tree)]


class WhileLoop:
    """`while_loop`, as MindSpore's operator."""

    def __call__(self, cond_func: Function, loop_func: Function, init_val: Any) -> Any:
        return while_loop(cond_func, loop_func, init_val)


class ForiLoop:
    """`fori_loop`, as MindSpore's operator. `unroll` is a hint, without effect."""

    def __call__(
        self, lower: Any, upper: Any, loop_func: Function, init_val: Any, unroll: bool = True
    ) -> Any:
        return fori_loop(lower, upper, loop_func, init_val)


class Scan:
    """MindSpore's `scan`, whose `xs` and `ys` are lists. `unroll` is a hint, without effect."""

    def __call__(
        self,
        loop_func: Function,
        init: Any,
        xs: Any,
        length: int | None = None,
        unroll: bool = True,
    ) -> tuple[Any, list[Any]]:
        if not isinstance(xs, tuple | list) and (xs is not None or type(length) is not int):
            raise TypeError(
                f"ops.Scan: needs a list or tuple of xs, or a length, got {type(xs).__name__}."
                " To go over the rows of a Tensor, use ops.scan."
            )
        items = [None] * (length or 0) if xs is None else xs
        if length is not None and length != len(items):
            raise ValueError(f"ops.Scan: got {len(items)} xs, but length={length}.")
        if items and _fits_scan(loop_func, init, specs_of(items)):
            carry, ys = scan(loop_func, init, stacked("ops.Scan", list(items)), len(items))
            return carry, [trees.map_tensors(operator.itemgetter(n), ys) for n in range(len(items))]
        carry, results = init, []
        for item in items:
            carry, y = loop_func(_copies(carry), _copies(item))
            results.append(_copies(y))
        return carry, results


def _fits_scan(function: Function, init: Any, items: Sequence[Any]) -> bool:
    """Whether the items, and the function's results for them, are tensors that can be stacked."""
    if not all(_alike(items[0], item) for item in items):
        return False
    body = try_trace(function, (specs_of(init), items[0]))
    if body is None or not isinstance(body.result, tuple | list) or len(body.result) != 2:
        return False
    leaves = leaves_of((items[0], body.result[1]))
    return _alike(specs_of(init), body.result[0]) and all(
        leaf is None or isinstance(leaf, Spec) for leaf in leaves
    )
