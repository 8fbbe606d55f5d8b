"""Running traced functions inside one JAX program, with their state and their run-time checks.

A transform supplies only the JAX part, a `Build`, which threads an opaque `State` through the
traced functions. This module makes it one op, raises for failed checks and commits the writes.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.checks import Rule, require
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.plan import Arrays, Plan
from cellnet.core.settings import GRAPH_MODE, config
from cellnet.core.spec import Spec
from cellnet.core.state import state
from cellnet.core.tape import apply
from cellnet.core.tensor import Tensor
from cellnet.core.trees import map_leaves
from cellnet.core.writes import assign
from cellnet.graph.cache import GraphCache
from cellnet.recording.program import Program
from cellnet.support.tracebacks import hide_internals, user_line
from cellnet.tracing.trace import Trace

_MADE_IN_A_LOOP = 8  # transformed functions from one line, past which they are taken as used once
_made_at: Counter[tuple[str, int]] = Counter()


class State(NamedTuple):
    """What traced functions change besides their results.

    Attributes:
        written: The values of the tensors that they write.
        alarms: For each check, `[1, offender]` if it was the first to fail, and else zeros.
    """

    written: tuple[jax.Array, ...]
    alarms: tuple[jax.Array, ...]

    def failed(self) -> jax.Array:
        """Whether any check has failed."""
        return functools.reduce(jnp.logical_or, [a[0] != 0 for a in self.alarms], jnp.array(False))


#: A traced function. It is a pytree of the arrays that it reads.
Step: TypeAlias = Callable[[State, Arrays], tuple[State, list[jax.Array]]]
#: `(a step for each trace, state, arrays, *options) -> (state, results)`
Build: TypeAlias = Callable[..., tuple[State, Arrays]]


class _Body(NamedTuple):
    """A trace's plan, and where it finds its part of the tensors that all traces share."""

    program: Program  # held, so that tracing the same ops again finds the same plan
    plan: Plan
    written: tuple[int, ...]
    read: tuple[int, ...]
    rules: tuple[Rule, ...]

    def checked(self) -> Sequence[Spec]:
        return self.plan.outputs[len(self.plan.outputs) - len(self.rules) :]

    def step(
        self, first_alarm: int, constants: Arrays, before: State, arrays: Arrays
    ) -> tuple[State, list[jax.Array]]:
        pool, written, alarms = [*before.written, *constants], *map(list, before)
        inputs = [*(pool[at] for at in self.written), *arrays, *(pool[at] for at in self.read)]
        results = iter(self.plan.call(*map(_as_planned, inputs, self.plan.inputs)))
        for at in self.written:
            written[at] = next(results)
        outputs = list(results)
        count = len(outputs) - len(self.rules)
        for at, (values, rule) in enumerate(
            zip(outputs[count:], self.rules, strict=True), first_alarm
        ):
            earlier = State((), tuple(alarms)).failed()
            alarms[at] = jnp.where(earlier, alarms[at], _alarm(values, rule))
        return State(tuple(written), tuple(alarms)), outputs[:count]


def _as_planned(array: jax.Array, spec: Spec) -> jax.Array:
    # `full_like` copies the weak type of a Python number.
    return jax.lax.full_like(0, array) if spec.weak and not array.weak_type else array


def _alarm(values: jax.Array, rule: Rule) -> jax.Array:
    values = jax.lax.stop_gradient(values).ravel()
    invalid = rule.invalid(values, *rule.arguments)
    pair = jnp.stack([jnp.ones((), values.dtype), values[first_true(invalid)]])
    return jnp.where(invalid.any(), pair, jnp.zeros_like(pair))


def first_true(marks: jax.Array) -> jax.Array:
    """Return the index of a vector's first true element, in a dtype that any JAX setting has."""
    return jax.lax.argmax(marks, 0, np.int32)


def _offender(alarm: Any) -> Any:
    return (alarm[0] != 0) & np.array([False, True])


@functools.lru_cache(maxsize=512)
def _plan(
    build: Build,
    options: tuple[Hashable, ...],
    bodies: tuple[_Body, ...],
    specs: tuple[tuple[Spec, ...], ...],
    costly: bool,
) -> Plan:
    written, shared = len(specs[0]), len(specs[0]) + len(specs[1])

    def function(*arrays: jax.Array) -> Arrays:
        steps, alarms = [], list[jax.Array]()
        for body in bodies:
            step = functools.partial(body.step, len(alarms))
            steps.append(jax.tree_util.Partial(step, arrays[written:shared]))
            alarms += [jnp.zeros(2, spec.dtype) for spec in body.checked()]
        before = State(arrays[:written], tuple(alarms))
        after, results = build(steps, before, arrays[shared:], *options)
        return *after.written, *after.alarms, *results

    name = build.__name__.lstrip("_")
    return Plan(name, function, sum(specs, ()), costly=costly, like=bodies[0].plan)


class Staged(NamedTuple):
    """A plan from `(*written, *read, *operands)` to `(*written, *alarms, *results)`."""

    plan: Plan
    written: list[Tensor]
    read: list[Tensor]
    rules: list[Rule]

    def split(self, outputs: Sequence[Any]) -> tuple[Any, Any, Any]:
        """Return the new values of the written, the alarms and the results."""
        written, checks = len(self.written), len(self.written) + len(self.rules)
        return outputs[:written], outputs[written:checks], outputs[checks:]

    def call(self, arrays: Arrays) -> tuple[Arrays, Arrays]:
        """Return the new values of the written, and the results, inside a trace of JAX's.

        Nothing can be raised there, so a failed check writes nothing and makes the results NaN.
        """
        values, alarms, results = self.split(self.plan.call(*arrays))
        if not alarms:
            return values, results
        failed = State((), alarms).failed()
        spoiler = jnp.where(failed, jnp.nan, 1)
        return (
            [jnp.where(failed, old, new) for old, new in zip(arrays, values, strict=False)],
            [x * spoiler.astype(x.dtype) if x.dtype in DIFFERENTIABLE else x for x in results],
        )

    def run(self, operands: Sequence[Tensor]) -> list[Tensor]:
        """Run as one op, and return the results. If a check fails, nothing is written."""
        values, alarms, results = self.split(
            apply(self.plan, [*self.written, *self.read, *operands])
        )
        for alarm, rule in zip(alarms, self.rules, strict=True):
            require(alarm, rule)
        for target, value in zip(self.written, values, strict=True):
            assign(target, value)
        return results  # type: ignore[no-any-return]


def stage(
    build: Build,
    traces: Sequence[Trace],
    operands: Sequence[Spec],
    *options: Hashable,
    costly: bool = True,
) -> Staged:
    """Join traces into one plan, which is shared by all that have the same structure."""
    written = {id(tensor): tensor for each in traces for tensor in each.written}
    pool = written | {id(tensor): tensor for each in traces for tensor in each.read}
    places = {key: place for place, key in enumerate(pool)}
    bodies: Any = tuple(
        _Body(
            each.program,
            each.program.plan(),
            tuple(places[id(tensor)] for tensor in each.written),
            tuple(places[id(tensor)] for tensor in each.read),
            each.rules,
        )
        for each in traces
    )
    groups = list(written.values()), list(pool.values())[len(written) :]
    specs = (*(tuple(tensor._spec for tensor in group) for group in groups), tuple(operands))
    rules = [
        rule._replace(invalid=_offender, arguments=()) for each in traces for rule in each.rules
    ]
    return Staged(_plan(build, options, bodies, specs, costly), *groups, rules)


def run_staged(
    build: Build,
    traces: Sequence[Trace],
    operands: Sequence[Tensor],
    *options: Hashable,
    costly: bool = True,
) -> list[Tensor] | None:
    """Run traces as one op, or return `None` if no program can hold their tensors."""
    written = {id(tensor) for each in traces for tensor in each.written}
    used = [*operands, *(tensor for each in traces for tensor in (*each.written, *each.read))]
    devices = {tensor._spec.device for tensor in used}
    if len(devices) > 1 or None in devices or any(id(each._base) in written for each in used):
        return None
    specs = [tensor._spec for tensor in operands]
    try:
        staged = stage(build, traces, specs, *options, costly=costly)
    except ValueError:  # an op made a tensor on another device
        return None
    return staged.run(operands)


def call_once(steps: Sequence[Step], before: State, arrays: Arrays) -> tuple[State, Arrays]:
    """The `Build` that only calls its one function."""
    return steps[0](before, arrays)


def filled(template: Any, tensors: Sequence[Any]) -> Any:
    """Rebuild a tree with the next of `tensors` for each Spec."""
    rest = iter(tensors)
    return map_leaves(lambda leaf: next(rest) if isinstance(leaf, Spec) else leaf, template)


class Transformed:
    """A function that a transform returned. In graph mode it compiles by itself."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.fn = function
        line = user_line()
        _made_at[line] += 1
        self._cache = GraphCache(name, short_lived=_made_at[line] > _MADE_IN_A_LOOP)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if config.mode == GRAPH_MODE and state.record is None:
                return self._cache.call(self._run, args, kwargs)
            return self._run(*args, **kwargs)
        except Exception as error:
            hide_internals(error)
            raise

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)
