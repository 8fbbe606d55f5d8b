"""Saving a model as a `jax.export` file, which needs only JAX to run, and loading it again."""

from __future__ import annotations

import functools
import os
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cellnet.core import trees
from cellnet.core.devices import to_host
from cellnet.core.random import Stream
from cellnet.core.spec import Spec, spec_of
from cellnet.core.state import note_effect, replaced, unrecorded
from cellnet.core.tensor import Tensor
from cellnet.graph.arguments import classes_in
from cellnet.support.arguments import file_path
from cellnet.tracing.shapes import home_of
from cellnet.tracing.trace import Trace, trace
from cellnet.train._writing import replacing
from cellnet.transforms.staging import call_once, filled, stage

SUFFIX = ".jaxexport"
_FOREIGN = (".mindir", ".onnx", ".air", ".ckpt", ".safetensors")
_CRC_MARK = b"cellnet.crc32"  # it and four bytes end a file; JAX's reader looks at neither


def export(
    net: Any,
    *inputs: Any,
    file_name: str | os.PathLike[str],
    file_format: str = "JAX",
    free_batch: bool = True,
) -> Path:
    """Save what `net(*inputs)` computes, with its present weights, and return the file's path.

    Args:
        net: A Cell or function that changes no state and draws no random numbers.
        *inputs: Example Tensors or arrays. `Tensor(shape=(None, 3))` marks the sizes that may
            vary. Without any such, the first axis may, in each input where it is as in the first.
        file_name: The path, to which `.jaxexport` is added unless it ends so.
        file_format: Only `"JAX"`.
        free_batch: Set to false to fix the examples' first axis.
    """
    if str(file_format).upper() != "JAX":
        raise ValueError(
            f"export: cellnet cannot write the format {file_format!r}. Use file_format='JAX'."
        )
    if not callable(net):
        raise TypeError(f"export: needs a Cell or function, got {net!r:.60}.")
    path = _with_suffix(file_path("export", "file_name", file_name))
    note_effect("exports a model")
    with unrecorded(), replaced(tape=None), jax.enable_x64(True):
        fixed, specs = _input_specs(net, inputs, False), _input_specs(net, inputs, free_batch)
        if fixed != specs:
            _traced(net, fixed)  # errors are plainer with the examples' own sizes
        try:
            content = _exported(_traced(net, specs), specs).serialize()
        except Exception as error:
            if any(jax.export.is_symbolic_dim(size) for spec in specs for size in spec.shape):
                error.add_note(
                    "export traced the model with free sizes. If it needs to know them, as len(x)"
                    " does, use x.shape[0], or pass free_batch=False and inputs of fixed shapes."
                )
            raise
    with replacing(path) as partial:
        partial.write_bytes(content + _CRC_MARK + _crc(content))
    return path


def _crc(content: bytes | bytearray | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _with_suffix(file_name: str) -> Path:
    return Path(file_name.removesuffix(SUFFIX) + SUFFIX)


@functools.cache
def _scope() -> jax.export.SymbolicScope:
    return jax.export.SymbolicScope()  # one for all, as plans are cached by their shapes' names


def _input_specs(net: Any, inputs: tuple[Any, ...], free_batch: bool) -> list[Spec]:
    for each in inputs:
        if not isinstance(each, Tensor | np.ndarray | jax.Array):
            raise TypeError(f"export: inputs must be Tensors or arrays, got {each!r:.60}.")
    shapes = [[None if size == -1 else size for size in each.shape] for each in inputs]
    if free_batch and not any(None in shape for shape in shapes):
        batch = next((shape[:1] for shape in shapes if shape), None)
        shapes = [[None, *shape[1:]] if shape[:1] == batch else shape for shape in shapes]
    device = home_of(net, list(inputs))

    def symbolic(shape: list[int | None]) -> tuple[Any, ...]:
        names = [
            str(size) if size is not None else f"size{axis}" if axis else "batch"
            for axis, size in enumerate(shape)
        ]
        return tuple(jax.export.symbolic_shape(",".join(names), scope=_scope()))

    return [
        spec_of(symbolic(shape), np.dtype(each.dtype), device, False)
        for shape, each in zip(shapes, inputs, strict=True)
    ]


def _traced(net: Any, specs: list[Spec]) -> Trace:
    body = trace(net, specs)
    if body.written:
        what = "draws random numbers" if type(body.written[0]) is Stream else "changes state"
        raise ValueError(
            f"export: the model {what}, which a file cannot do. Call set_train(False) first."
        )
    return body


def _exported(body: Trace, specs: list[Spec]) -> jax.export.Exported:
    staged = stage(call_once, (body,), specs)
    constants: list[Any] = [x._array if x._spec.weak else to_host(x._array) for x in staged.read]
    plain = set(classes_in(trees.flatten(body.result, []))) <= {tuple, list, dict}

    def model(*arrays: jax.Array) -> Any:
        _, results = staged.call([*constants, *arrays])
        return filled(body.result, results) if plain else tuple(results)

    device = staged.plan.device
    platforms = None if device is None else ["cpu" if device.is_cpu else device.kind]
    shapes = [jax.ShapeDtypeStruct(spec.shape, spec.dtype) for spec in specs]
    return jax.export.export(jax.jit(model), platforms=platforms)(*shapes)


def load(file_name: str | os.PathLike[str]) -> jax.export.Exported:
    """Read a file that `export` wrote, for `nn.GraphCell`. It is a program, so trust it first."""
    file_name = file_path("load", "file_name", file_name)
    given, path = Path(file_name), _with_suffix(file_name)
    if given.suffix.lower() not in _FOREIGN:
        path = given if given.is_file() else path
    elif not path.is_file():
        raise ValueError(
            f"load: cannot read the format of {file_name!r}. It reads files from export; for"
            " weights, use load_checkpoint."
        )
    content = bytearray(path.read_bytes())
    # MLIR's reader would take changed weights, and a changed program can crash it.
    end = -len(_CRC_MARK) - 4
    if content[end:-4] == _CRC_MARK and content[-4:] != _crc(memoryview(content)[:end]):
        raise ValueError(f"load: {str(path)!r} is damaged: its checksum does not match.")
    try:
        with jax.enable_x64(True):
            graph = jax.export.deserialize(content)
        graph.mlir_module()
    except Exception as error:
        raise ValueError(
            f"load: {str(path)!r} is damaged, is not a file from export, or was written by a JAX"
            f" too much newer or older than this one, {jax.__version__}."
        ) from error
    return graph
