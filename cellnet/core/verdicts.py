"""Testing rules inside a program, and reading its verdict: now, or once an accelerator is done."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from cellnet.core.plan import Plan
from cellnet.core.spec import Spec
from cellnet.core.state import state
from cellnet.kernels.target import platform

if TYPE_CHECKING:
    from cellnet.core.checks import Rule


def verdict_on(conditions: Sequence[tuple[jax.Array, Rule]]) -> jax.Array:
    """Inside a program, compute `[the first rule that its array breaks or -1, the offender]`."""
    verdict = jnp.array([-1, 0], jnp.float64)
    for place, (values, rule) in reversed(list(enumerate(conditions))):
        values = jax.lax.stop_gradient(values).ravel()
        invalid = rule.invalid(values, *rule.arguments)
        # On the CPU a failure runs the Python again, which finds the offender itself.
        offender = 0 if platform() == "cpu" else values[invalid.argmax()].real
        verdict = jnp.where(invalid.any(), jnp.array([place, offender], jnp.float64), verdict)
    return verdict


def first_broken(verdict: jax.Array) -> int | None:
    """Wait for a verdict, and return the number of the rule that was broken."""
    number = int(np.asarray(verdict)[0])
    return number if number >= 0 else None


@functools.lru_cache(maxsize=256)
def judge(rule: Rule, spec: Spec) -> Plan:
    """Plan the verdict on one array."""
    return Plan("check", lambda values: (verdict_on([(values, rule)]),), (spec,))


def check_later(verdict: jax.Array, rules: Sequence[Rule]) -> None:
    """Keep a graph's verdict, to be read once its accelerator has finished."""
    state.unread_checks.append((verdict, rules))
    verdict.copy_to_host_async()


def raise_unread_checks(*, wait: bool) -> None:
    """Raise for the first failed check among those that `check_later` put off."""
    unread = state.unread_checks
    while unread and (wait or unread[0][0].is_ready()):
        verdict, rules = unread.popleft()
        if (number := first_broken(verdict)) is not None:
            unread.clear()
            rule, offender = rules[number], np.asarray(verdict).item(1)
            error = rule.error(
                rule.message.format(int(offender) if offender % 1 == 0 else offender)
            )
            error.add_note("An earlier compiled call found this on the GPU, and changed no state.")
            raise error
