"""Changing how a gradient is found: by a rule of the user's, or by computing again."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax

from cellnet.core import trees
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.plan import Arrays
from cellnet.core.state import is_differentiating, replaced, state
from cellnet.core.tape import add_custom, alias
from cellnet.core.tensor import Tensor, share
from cellnet.graph.jit import name_of
from cellnet.graph.report import FallbackWarning
from cellnet.kernels.target import materialized
from cellnet.ops._conversion import cast
from cellnet.ops._creation import full_like
from cellnet.support.tracebacks import user_line
from cellnet.tracing.trace import NeedsValuesError, UntraceableError, specs_of, trace, try_trace
from cellnet.transforms.staging import State, Step, filled, run_staged

#: `(saved tensors, a gradient for each output) -> a gradient or None for each input`.
GradientRule: TypeAlias = Callable[[list[Tensor], list[Tensor]], Sequence[Any]]

#: MindSpore's options for how to recompute, none of which changes a result.
RECOMPUTE_HINTS = frozenset(
    {"early_stop", "output_recompute", "use_reentrant", "recompute_slice_activation"}
    | {"mp_comm_recompute", "parallel_optimizer_comm_recompute"}
)


def is_differentiated(tensors: Sequence[Tensor]) -> bool:
    """Whether an active tape wants the gradient of any of these."""
    tape = state.tape
    while tape is not None and not any(tape.wanted(tensors)):
        tape = None if tape.sealed else tape.outer
    return tape is not None


def with_gradient(
    owner: str,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    rule: GradientRule,
    saved: Sequence[Tensor] = (),
) -> list[Tensor]:
    """Return copies of `outputs` whose gradients go to `inputs` by `rule`, and nowhere else."""
    zeros = [(output.shape, output.dtype) for output in outputs]
    wanted = [(tensor.shape, tensor.dtype, tensor.device) for tensor in inputs]

    def checked(saved: Sequence[Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
        found = rule(list(saved), list(gradients))
        return [fitted_gradient(owner, *each) for each in zip(found, wanted, strict=True)]

    record = state.record
    if record is not None and record.differentiable:
        # JAX will differentiate the recording as a whole, so the rule has to be a program.
        body = try_trace(checked, (specs_of(list(saved)), specs_of(list(outputs))))
        if body is not None and not body.written and not body.rules:
            operands = [*outputs, *inputs, *saved]
            results = run_staged(_custom, (body,), operands, len(zeros), len(wanted), costly=False)
            if results is not None:
                return results
        record.leave(f"has a gradient rule that only Python can run ({owner})")
    copies = [Tensor.__new__(Tensor) for _ in outputs]
    for copy, output in zip(copies, outputs, strict=True):
        share(copy, output)

    def pull_back(saved: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> list[Tensor]:
        pairs = zip(gradients, copies, strict=True)
        return checked(saved, [full_like(c, 0) if g is None else alias(g) for g, c in pairs])

    add_custom(inputs, copies, pull_back, list(map(alias, saved)))
    return copies


def fitted_gradient(owner: str, gradient: Any, wanted: tuple[Any, ...]) -> Tensor:
    """Check a user's gradient against a `(shape, dtype, device)`. `None` stands for zeros."""
    shape, dtype, device = wanted
    if gradient is None or dtype not in DIFFERENTIABLE:
        return Tensor(0, dtype, device=device).broadcast_to(shape).clone()
    if not isinstance(gradient, Tensor) or gradient.shape != shape:
        got = gradient.shape if isinstance(gradient, Tensor) else type(gradient).__name__
        raise ValueError(f"{owner}: must give a gradient of shape {shape}, got {got}.")
    return cast(gradient, dtype)


def _custom(
    steps: Sequence[Step], before: State, arrays: Arrays, outputs: int, inputs: int
) -> tuple[State, Arrays]:
    def forward(step: Any, values: Arrays, sources: Arrays, saved: Arrays) -> Any:
        return values, (step, saved)

    def backward(kept: Any, gradients: Arrays) -> Any:
        step, saved = kept
        given = [  # JAX has a dtype of its own for the gradient of an integer
            jax.numpy.zeros(g.shape, dtype) if g.dtype == jax.dtypes.float0 else g
            for g, dtype in zip(gradients, dtypes, strict=True)
        ]
        return None, None, step(before, [*saved, *given])[1], None

    dtypes = [array.dtype for array in arrays[:outputs]]
    passed = jax.custom_vjp(lambda step, values, sources, saved: values)
    passed.defvjp(forward, backward)
    split = outputs + inputs
    return before, passed(steps[0], arrays[:outputs], list(arrays[outputs:split]), arrays[split:])


def call_with_bprop(
    owner: str,
    call: Callable[..., Any],
    bprop: Callable[..., Any],
    args: tuple[Any, ...],
    weights: Sequence[Tensor],
) -> Any:
    """Return `call()`, with the gradient that `bprop(*args, result, its gradient)` gives."""
    with replaced(no_grad=True):
        result = call()
    inputs, outputs = trees.tensors_in(args), trees.tensors_in(result)
    call_specs, result_specs = specs_of((*args, result)), specs_of(result)

    def rule(saved: list[Tensor], gradients: list[Tensor]) -> list[Any]:
        given = filled(call_specs, saved)
        found = bprop(*given, filled(result_specs, gradients))
        found = tuple(found) if isinstance(found, tuple | list) else (found,)
        by_weight: dict[int, Any] = {}
        if found and isinstance(found[-1], dict) and all(isinstance(k, Tensor) for k in found[-1]):
            by_weight = {id(weight): gradient for weight, gradient in found[-1].items()}
            found = tuple(found[0]) if isinstance(found[0], tuple | list) else found[:-1]
        if not by_weight.keys() <= set(map(id, weights)):
            raise ValueError(f"{owner}: gave a gradient for a Parameter that is not the Cell's.")
        by_input = gradients_by_tensor(owner, given[:-1], found)
        return [*by_input, *(by_weight.get(id(weight)) for weight in weights)]

    results = with_gradient(owner, outputs, [*inputs, *weights], rule, [*inputs, *outputs])
    return filled(result_specs, results)


def gradients_by_tensor(owner: str, args: Sequence[Any], gradients: Sequence[Any]) -> list[Any]:
    """Turn a gradient for each argument into one for each Tensor in them."""
    if any(map(trees.tensors_in, args[len(gradients) :])) or len(gradients) > len(args):
        raise ValueError(f"{owner}: must give {len(args)} gradients, got {len(gradients)}.")
    found: list[Any] = []
    for arg, gradient in zip(args, gradients, strict=False):
        if isinstance(arg, Tensor):
            found.append(gradient)
        elif isinstance(arg, tuple | list) and isinstance(gradient, tuple | list):
            found += gradients_by_tensor(owner, arg, gradient)
        elif isinstance(arg, dict) and isinstance(gradient, dict):
            found += gradients_by_tensor(owner, list(arg.values()), list(map(gradient.get, arg)))
        elif gradient is None or not trees.tensors_in(arg):
            found += [None] * len(trees.tensors_in(arg))
        else:
            raise ValueError(f"{owner}: a gradient must be nested as its argument is.")
    return found


def recompute(block: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Return `block(*args, **kwargs)`, keeping only its inputs for the gradient.

    The backward pass computes the rest again, with the same random numbers. State, such as
    running statistics, is written once. A block that only Python can run (it prints, or reads a
    tensor's values) is called as usual, with a `FallbackWarning`.
    """
    if not callable(block):
        raise TypeError(f"recompute: needs a function or Cell, got {block!r}.")
    if kwargs.pop("context_fn", None) is not None:
        raise ValueError("recompute: context_fn is not supported.")
    kwargs = {name: value for name, value in kwargs.items() if name not in RECOMPUTE_HINTS}
    return call_recomputed(name_of(block), lambda: block(*args, **kwargs))


def call_recomputed(name: str, call: Callable[[], Any]) -> Any:
    """Return `call()`, as `recompute` does."""
    if not is_differentiating():
        return call()
    try:
        body = trace(call)
    except (NeedsValuesError, UntraceableError) as error:
        reason = str(error)
    else:
        results = run_staged(_recompute, (body,), (), costly=False)
        if results is not None:
            return filled(body.result, results)
        reason = "It uses several devices, or a view of a tensor that it writes."
    message = f"{name} is not recomputed, so it saves no memory. {reason}"
    warnings.warn_explicit(message, FallbackWarning, *user_line(), registry=_warned)
    return call()


_warned: dict[Any, Any] = {}


def _recompute(steps: Sequence[Step], before: State, arrays: Arrays) -> tuple[State, Arrays]:
    # Joining the inputs joins their gradients. XLA would put off the weights' and keep
    # what those need.
    leaves, structure = jax.tree.flatten((steps[0], before))
    inputs = jax.tree.unflatten(structure, materialized(leaves))
    return jax.checkpoint(lambda step, now: step(now, ()))(*inputs)  # type: ignore[no-any-return]
