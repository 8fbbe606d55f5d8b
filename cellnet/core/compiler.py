"""From a traced JAX function to an executable, through the cache on disk."""

import functools
import hashlib
import os
import pickle
from contextlib import suppress
from typing import Any

import jax
import jaxlib.version
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from cellnet.core.devices import Device
from cellnet.core.jax_internals import Executable, executable_of, hardware_fingerprint, lower
from cellnet.core.scratch import have_blocks_reused, scratch_options
from cellnet.core.settings import config
from cellnet.kernels.rewrites import CPU_REWRITES
from cellnet.kernels.target import CPU_COMPILER_OPTIONS
from cellnet.support.disk_cache import user_cache

_GPU_OPTIONS: dict[str, Any] = {"OFF": None, "ON": {"xla_gpu_deterministic_ops": True}}


def build(traced: jax.stages.Traced, device: Device) -> Executable:
    """Compile for `device`, unless an earlier process has."""
    have_blocks_reused()
    lowered = lower(traced, CPU_REWRITES if device.is_cpu else {})
    text = lowered.as_text()
    if device.is_cpu:
        options = CPU_COMPILER_OPTIONS | scratch_options(text)
    else:
        options = _GPU_OPTIONS[config.deterministic]
    # Processes that share a program compile it together, so none may skip that.
    cache = user_cache() if device.sharding.is_fully_addressable else None
    if cache is None or "callback" in text:  # a Python callback is not part of the text
        return executable_of(lowered.compile(options))
    facts = (_environment(device), options, traced.args_info)
    key = hashlib.sha256(f"{facts}{text}".encode()).hexdigest()
    if (stored := cache.load(key)) is not None:
        with suppress(Exception):
            where = sorted(device.sharding.device_set, key=lambda each: each.id)
            program, inputs, outputs = pickle.loads(stored)
            loaded = deserialize_and_load(program, inputs, outputs, where[0].client, where)
            return executable_of(loaded)
    compiled = lowered.compile(options)
    with suppress(NotImplementedError, ValueError, jax.errors.JaxRuntimeError):
        cache.store(key, pickle.dumps(serialize(compiled)))
    return executable_of(compiled)


@functools.cache
def _environment(device: Device) -> str:
    """Describe everything besides the program that its executable depends on."""
    where = device.jax_device
    versions = (jax.__version__, jaxlib.version.__version__, where.client.platform_version)
    hardware = (device.name, where.id, hardware_fingerprint(where), os.cpu_count())
    return f"{versions}{hardware}{os.environ.get('XLA_FLAGS')}"
