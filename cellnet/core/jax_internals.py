"""Every use of JAX's private API."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from operator import methodcaller
from typing import Any

import jax
import numpy as np
from jax._src import callback, debugging, distributed, xla_bridge
from jax._src.interpreters import mlir
from jaxlib import _jax, xla_client

from cellnet.core.executable import Executable

_COPY = _jax.HostBufferSemantics.IMMUTABLE_ONLY_DURING_CALL
_SHARE = _jax.HostBufferSemantics.ZERO_COPY


def put(array: np.ndarray, aval: Any, sharding: Any, device: Any, *, copy: bool) -> jax.Array:
    """Place a host array on a device, in a tenth of the time that `jax.device_put` takes."""
    semantics = _COPY if copy else _SHARE
    placed: Any = _jax.batched_device_put(
        aval, sharding, [array], [device], True, copy, semantics, enable_x64=True
    )
    return placed  # type: ignore[no-any-return]


def put_parts(parts: list[np.ndarray], aval: Any, sharding: Any, devices: list[Any]) -> jax.Array:
    """Make one array of a copy of each part on its device. Unlike JAX's, it keeps a weak type."""
    each = aval.update(shape=parts[0].shape)
    placed = [
        put(part, each, jax.sharding.make_single_device_sharding(device), device, copy=True)
        for part, device in zip(parts, devices, strict=True)
    ]
    return _jax.ArrayImpl(aval, sharding, placed, committed=True, _skip_checks=True)  # type: ignore[no-any-return]


def private_cpu_devices(count: int) -> list[Any]:
    """Make CPU devices that `jax.devices()` does not list."""
    client: Any = xla_client.make_cpu_client(num_devices=count)
    return list(client.local_devices())


def has_started_backends() -> bool:
    """Whether it is too late to join other processes."""
    return xla_bridge.backends_are_initialized()


def keep_local_runs_on_loopback() -> None:
    """If the coordinator is on loopback, have Gloo and NCCL listen only there too."""
    run = distributed.global_state
    if str(run.coordinator_address).rpartition(":")[0] in ("127.0.0.1", "localhost"):
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        client: Any = run.client
        gloo = _jax.make_gloo_tcp_collectives(client, hostname="127.0.0.1")
        xla_bridge.register_backend_factory(
            "cpu", lambda: xla_bridge.make_cpu_client(gloo), priority=0, fail_quietly=False
        )


def lower(traced: jax.stages.Traced, rewrites: Mapping[Any, Callable[..., Any]]) -> Any:
    """Lower a function, with each primitive in the form that its rewrite gives, unless `None`."""

    def rule(primitive: Any, context: Any, *operands: Any, **options: Any) -> Any:
        def rewritten(*arrays: jax.Array) -> Any:
            result = rewrites[primitive](*arrays, **options)
            return primitive.bind(*arrays, **options) if result is None else result

        module = context.module_context.replace(lowering_parameters=plain(), lowering_cache=lowered)
        return mlir.lower_fun(rewritten, False)(context.replace(module_context=module), *operands)

    # JAX 0.12 would leave constants over 1 KiB out of the text, which is a program's key on disk.
    plain = partial(mlir.LoweringParameters, hoist_constants_as_args=False)
    lowered: dict[Any, Any] = {}
    rules: Any = tuple((primitive, partial(rule, primitive)) for primitive in rewrites)
    return traced.lower(_private_parameters=plain(override_lowering_rules=rules))


def executable_of(compiled: Any) -> Executable:
    """Return XLA's own entry point. It is quicker than JAX's, as it trusts the arrays' specs."""
    call = compiled._executable.unsafe_call
    if call.has_host_callbacks:
        return Executable.calling(partial(_call_back, compiled), calls_back=True)
    effects = call.ordered_effects or call.has_unordered_effects
    if effects or call.mut or compiled._params.const_args:
        return Executable.calling(compiled)
    collect = methodcaller("consume_with_handlers", call.out_handler.handlers)
    return Executable(call.xla_executable.execute_sharded, collect, False)


def _call_back(compiled: Any, *arrays: jax.Array) -> Any:
    """Run a program that calls Python, which may raise: donate only copies, and wait for it."""
    with jax.enable_x64(True):
        pairs = zip(arrays, compiled.args_info[0], strict=True)
        return jax.block_until_ready(compiled(*(x.copy() if a.donated else x for x, a in pairs)))


def has_effects(traced: jax.stages.Traced) -> bool:
    """Whether a function prints or does I/O, through `jax.debug` or `io_callback`."""
    homes = callback.__name__, debugging.__name__
    return any(type(effect).__module__ in homes for effect in traced.jaxpr.effects)


def hardware_fingerprint(device: Any) -> str:
    """Identify a device's kind and features, as JAX's own compile cache does."""
    try:
        return str(_jax.get_topology_for_devices([device]).fingerprint())
    except _jax.JaxRuntimeError:  # not every platform has a topology
        return str(device.device_kind)
