"""From a traced JAX function to an executable, through the cache on disk."""

import functools
import hashlib
import os
import pickle
import time
from contextlib import suppress
from typing import Any

import jax
import jaxlib.version
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from cellnet.core.devices import Device
from cellnet.core.executable import Executable
from cellnet.core.jax_internals import executable_of, hardware_fingerprint, lower
from cellnet.core.scratch import have_blocks_reused, mapping_seconds, parts
from cellnet.core.settings import config
from cellnet.kernels.rewrites import CPU_REWRITES
from cellnet.kernels.target import CPU_COMPILER_OPTIONS
from cellnet.support.disk_cache import DiskCache, user_cache

_GPU_OPTIONS: dict[str, Any] = {"OFF": {}, "ON": {"xla_gpu_deterministic_ops": True}}


def build(traced: jax.stages.Traced, device: Device) -> Executable:
    """Compile for `device`, unless an earlier process has."""
    have_blocks_reused()
    if device.is_cpu:
        lowered, options = lower(traced, CPU_REWRITES), CPU_COMPILER_OPTIONS
    else:
        lowered, options = lower(traced, {}), _GPU_OPTIONS[config.deterministic]
    text = lowered.as_text()
    in_parts = parts(text) if device.is_cpu else {}

    def unsaved() -> Executable:
        return executable_of(lowered.compile(options | in_parts))

    # Processes that share a program compile it together, so none may skip that.
    cache = user_cache() if device.sharding.is_fully_addressable else None
    if cache is None or "callback" in text:  # a Python callback is not part of the text
        return unsaved()
    facts = (_environment(device), options, traced.args_info)
    key = hashlib.sha256(f"{facts}{text}".encode()).hexdigest()
    compiled, seconds = _load(cache, key, device) or _compile(cache, key, lowered, options)
    # XLA cannot save a program whose scratch memory is in parts, so that form has to earn itself.
    if in_parts and (waste := mapping_seconds(compiled)):
        return executable_of(compiled).until(seconds / waste, unsaved)
    return executable_of(compiled)


def _load(cache: DiskCache, key: str, device: Device) -> tuple[Any, float] | None:
    """Return a stored program, and how many seconds it took to compile."""
    if (stored := cache.load(key)) is not None:
        with suppress(Exception):
            where = sorted(device.sharding.device_set, key=lambda each: each.id)
            (program, inputs, outputs), seconds = pickle.loads(stored)
            return deserialize_and_load(program, inputs, outputs, where[0].client, where), seconds
    return None


def _compile(cache: DiskCache, key: str, lowered: Any, options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    compiled = lowered.compile(options)
    seconds = time.perf_counter() - start
    with suppress(NotImplementedError, ValueError, jax.errors.JaxRuntimeError):
        cache.store(key, pickle.dumps((serialize(compiled), seconds)))
    return compiled, seconds


@functools.cache
def _environment(device: Device) -> str:
    """Describe everything besides the program that its executable depends on."""
    where = device.jax_device
    versions = (jax.__version__, jaxlib.version.__version__, where.client.platform_version)
    hardware = (device.name, where.id, hardware_fingerprint(where), os.cpu_count())
    return f"{versions}{hardware}{os.environ.get('XLA_FLAGS')}"
