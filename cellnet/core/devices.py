"""Devices, by Chainer's names: `native:0` is the CPU and `cuda:0` the first GPU."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import jax
import numpy as np

from cellnet.core.jax_internals import private_cpu_devices
from cellnet.core.settings import SETTINGS, config, set_config, using_config

DeviceLike: TypeAlias = Any  # a Device, its name, a GPU's number, a JAX device or None

_KIND_OF = {"cpu": "native", "gpu": "cuda", "@numpy": "native", "@cupy": "cuda"}
_CPU_COUNT = 8

_made: dict[Any, Device] = {}
_lock = threading.RLock()


class Device:
    """One place where tensors live. `get_device` returns the only object for each.

    A device equals every string that names it: `device == "CPU"`.
    """

    is_mesh = False  # see `cellnet.parallel.Mesh`

    def __init__(self, kind: str, id: int, jax_device: Any) -> None:
        self.kind = kind
        self.id = id
        self.name = f"{kind}:{id}"
        self.is_cpu = kind == "native"
        self.jax_device = jax_device
        self.sharding: Any = jax.sharding.make_single_device_sharding(jax_device)

    def __eq__(self, other: object) -> bool:
        return _parse(other) == (self.kind, self.id) if isinstance(other, str) else self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return get_device, (self.name,)


def _parse(name: str) -> tuple[str, int]:
    kind, colon, number = name.strip().lower().partition(":")
    return _KIND_OF.get(kind, kind), int(number) if number.isdecimal() else -len(colon)


@functools.cache
def _jax_devices(kind: str) -> list[Any]:
    try:
        return list(jax.local_devices(backend="cpu" if kind == "native" else kind or "?"))
    except RuntimeError:
        return []


@functools.cache
def unlisted_cpus() -> list[Any]:
    """Return cellnet's own CPU devices, which exist unless the user gave JAX several."""
    return private_cpu_devices(_CPU_COUNT) if len(_jax_devices("native")) == 1 else []


def _find(kind: str, id: int) -> Device | None:
    with _lock:
        found = _jax_devices(kind)
        if kind == "native" and id >= len(found):
            found = found + unlisted_cpus()[1:]
        if not 0 <= id < len(found):
            return None
        if found[id] not in _made:
            _made[found[id]] = Device(kind, id, found[id])
        return _made[found[id]]


def devices(kind: str | None = None) -> list[Device]:
    """List the devices of one kind (`"native"`, `"cuda"`, ...), or all. The list may be empty."""
    if kind is None:
        return [device for each in {"native": 0, _best().kind: 0} for device in devices(each)]
    kind, found = _parse(kind)[0], list[Device]()
    while device := _find(kind, len(found)):
        found.append(device)
    return found


@functools.cache
def _named(name: str) -> Device:
    device = _find(*_parse(name))
    if device is None:
        raise ValueError(f"There is no device {name!r}. {describe_devices()}")
    return device


@functools.cache
def _best() -> Device:
    return _named(jax.default_backend())


def to_host(array: jax.Array) -> np.ndarray:
    """Return an array's values, read-only. If processes share it, all of them must ask."""
    try:
        return np.asarray(array)
    except RuntimeError:
        if array.is_fully_addressable:
            raise
    from jax.experimental.multihost_utils import process_allgather

    with jax.enable_x64(True):
        return np.asarray(process_allgather(array, tiled=True))


def describe_devices() -> str:
    """Name the devices that exist, for an error message."""
    text = f"This machine has {', '.join(device.name for device in devices())}."
    advice = ' For an NVIDIA GPU, install cellnet with its "cuda" extra: pip install ".[cuda]".'
    return text if devices("cuda") else text + advice


def get_device(spec: DeviceLike = None) -> Device:
    """Return the device that `spec` names.

    Args:
        spec: `"native:1"` or `"cpu:1"`, `"cuda:0"` or `"gpu:0"`, `"CPU"`, `"GPU"`, another JAX
            platform such as `"tpu:0"`, a GPU's number (-1 is the CPU), a JAX device or a
            Device. `None` is the current device.
    """
    if spec is None:
        return config.device or _best()
    if isinstance(spec, Device):
        return spec
    if isinstance(spec, str):
        return _named(spec)
    if type(spec) is int or isinstance(spec, np.integer):
        return _named("native:0" if spec == -1 else f"cuda:{spec}")
    if isinstance(spec, jax.Device):
        for device in [_made[spec]] if spec in _made else devices(spec.platform):
            if device.jax_device == spec:
                return device
    raise TypeError(f'Expected a device such as "native:0" or "cuda:0", got {spec!r}.')


SETTINGS["device"] = get_device


def get_default_device() -> Device:
    """Return where new tensors go: the first GPU if JAX has one, unless set otherwise."""
    return get_device()


def set_device(device_target: DeviceLike, device_id: int | None = None) -> None:
    """Choose where new tensors go, for the whole process: `set_device("GPU", 1)`."""
    device = get_device(device_target)
    set_config("device", device if device_id is None else f"{device.kind}:{device_id}")


@contextmanager
def using_device(device: DeviceLike) -> Iterator[Device]:
    """Make new tensors and parameters on `device` inside a `with` block, in this thread only."""
    with using_config("device", device):
        yield get_device()
