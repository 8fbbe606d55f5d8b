"""A Plan is a pure function made specific to the shapes, dtypes and device of its inputs.

An op called with new specs makes one. So do its gradient and a whole recorded graph, which is
why each of these can be run, recorded and differentiated in the same way.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.extend.core import jaxprs_in_params

from cellnet.core import compiler, dtypes
from cellnet.core.churn import are_fleeting, interpreted_at_first
from cellnet.core.devices import Device, describe_devices, get_device, to_host
from cellnet.core.executable import Executable
from cellnet.core.jax_internals import has_effects
from cellnet.core.settings import config
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import replaced, unrecorded
from cellnet.kernels.target import TARGET, traced_as

Arrays: TypeAlias = Sequence[jax.Array]

_sharding_of = attrgetter("sharding")


class Plan:
    """A function from flat arrays to flat arrays, traced now and compiled on first use.

    Args:
        name: What error messages call it.
        function: A pure JAX function.
        inputs: The spec of each argument.
        costly: Whether its gradient should keep intermediate values, not compute them again.
        like: A plan whose device, precision and `is_fleeting` this one follows.

    Attributes:
        outputs: The spec of each result.
        call: The function as other plans use it, inside their own traces.
        jaxpr: Its trace.
        is_fleeting: Whether its shapes may not come again, so that a compile has to earn itself.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Arrays],
        inputs: Sequence[Spec],
        *,
        costly: bool = False,
        like: Plan | None = None,
    ) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.costly = costly
        self.device: Device | None = _common_device(name, inputs, like)
        self.mesh = spec_of((), dtypes.float32, self.device, False).mesh
        self.allow_tf32: bool = like.allow_tf32 if like else config.allow_tf32
        self.compile_seconds = 0.0
        self.executable: Executable | None = None
        self._derived: dict[Any, Any] = {}
        self.call = jax.jit(_scoped(name, function, self.device, self.allow_tf32))
        with _tracing():
            traced = self.call.trace(*(spec.abstract() for spec in inputs))
            self.has_effects = has_effects(traced)
            self.jaxpr, results = traced.jaxpr, traced.out_info
        self.outputs = tuple(spec_of(r.shape, r.dtype, self.device, False) for r in results)
        self.is_fleeting: bool = are_fleeting([*inputs, *self.outputs], is_new_op=like is None)
        self.is_fleeting |= like is not None and like.is_fleeting

    @functools.cached_property
    def may_not_return(self) -> bool:
        """Whether it could raise or loop for ever, on values that its caller would have refused."""
        return self._calls_back or any(
            e.primitive.name == "while" for e in equations_of(self.jaxpr)
        )

    @functools.cached_property
    def _calls_back(self) -> bool:
        return any("callback" in step.primitive.name for step in equations_of(self.jaxpr))

    def compile(self, donated: tuple[int, ...] = ()) -> Executable:
        """Build an executable, which may reuse the memory of the `donated` arguments."""
        if self.device is None:
            return Executable.calling(jax.enable_x64(True)(self.call))
        if self.mesh is not None:
            return self._for_any_layout(donated)
        build = functools.partial(self._build, donated, [self.device.sharding] * len(self.inputs))
        if self.is_fleeting and self.device.is_cpu and config.deterministic == "OFF":
            return interpreted_at_first(self.jaxpr, self.outputs, build)
        return build()

    def _for_any_layout(self, donated: tuple[int, ...]) -> Executable:
        """A Spec names no layout on a mesh, so build for those that the arrays come in."""
        build = functools.cache(functools.partial(self._build, donated))
        return Executable.calling(
            lambda *arrays: build(tuple(map(_sharding_of, arrays))).run(arrays),
            calls_back=self._calls_back,
        )

    def _build(self, donated: tuple[int, ...], shardings: Sequence[Any]) -> Executable:
        assert self.device is not None
        start = time.perf_counter()
        with _tracing():
            # Only the outer function is new; the trace of `call` is reused.
            # Unused arguments stay, so that the program's text, its key on disk, is all of it.
            outer = jax.jit(
                self.call,
                donate_argnums=donated,
                out_shardings=None if self.mesh and self.inputs else self.device.sharding,
                keep_unused=True,
            )
            traced = outer.trace(*map(Spec.abstract, self.inputs, shardings))
            executable = compiler.build(traced, self.device)
        self.compile_seconds += time.perf_counter() - start
        return executable

    def run(self, arrays: Arrays) -> Arrays:
        """Compute the results."""
        if self.executable is None:
            self.executable = self.compile()
        return self.executable.run(arrays)

    def derived(self, make: Callable[..., Any], *arguments: Any) -> Any:
        """Return `make(self, *arguments)`, which is kept for as long as this plan."""
        key = (make, *arguments)
        found = self._derived.get(key)
        if found is None:
            found = self._derived[key] = make(self, *arguments)
        return found


class Transfer(Plan):
    """A copy to another device, which no compiled program can contain."""

    def __init__(self, source: Spec, device: Device) -> None:
        super().__init__("to", lambda x: (x,), (source,))
        self.device = None
        self.outputs = (spec_of(source.shape, source.dtype, device, False),)
        self._target = device

    def run(self, arrays: Arrays) -> Arrays:
        if self.inputs[0].mesh or self._target.is_mesh:  # the two may not share a client
            return (self.outputs[0].place(to_host(arrays[0])),)
        with jax.enable_x64(True):
            return (jax.device_put(arrays[0], self._target.sharding),)


transfer = functools.lru_cache(maxsize=1024)(Transfer)


def equations_of(jaxpr: Any) -> Iterator[Any]:
    """List a trace's equations, at any depth."""
    for step in jaxpr.eqns:
        yield step
        for inner in jaxprs_in_params(step.params):
            yield from equations_of(inner)


def _common_device(name: str, inputs: Sequence[Spec], like: Plan | None) -> Device | None:
    found = {spec.device for spec in inputs}
    if len(found - {None}) > 1:
        names = " and ".join(sorted(repr(device) for device in found if device))
        raise ValueError(
            f"{name}: got tensors on {names}; move them to one device with `.to(device)`."
            f" {describe_devices()}"
        )
    if not found:
        return like.device if like else get_device()
    return None if None in found else found.pop()


@contextmanager
def _tracing() -> Iterator[None]:
    with (
        unrecorded(),
        replaced(tracing=True),
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def _scoped(
    name: str, function: Callable[..., Arrays], device: Device | None, allow_tf32: bool
) -> Callable[..., Arrays]:
    platform = (device or get_device()).jax_device.platform
    precision = None if allow_tf32 or platform == "cpu" else "highest"

    def scoped(*arrays: jax.Array) -> Arrays:
        # A kernel tuned for the CPU chooses by size, and `export` leaves some sizes free.
        free = any(jax.export.is_symbolic_dim(size) for x in arrays for size in jnp.shape(x))
        with (
            traced_as(TARGET, "any" if free else platform),
            jax.default_matmul_precision(precision),
        ):
            return tuple(map(_strong, function(*arrays)))

    scoped.__name__ = name
    return scoped


def _strong(array: Any) -> jax.Array:
    """Give a result that came from Python numbers alone the dtype that `Tensor` would."""
    array = jnp.asarray(array)
    if not array.weak_type:
        return array  # type: ignore[no-any-return]
    dtype = dtypes.float32 if array.dtype == dtypes.float64 else array.dtype
    return jax.lax.convert_element_type(array, dtype)
