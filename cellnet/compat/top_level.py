"""The less common names of MindSpore's top level. They are imported on first use."""

from typing import Any

from cellnet.compat.functional_idioms import RowTensor, get_grad
from cellnet.compat.profiler import Profiler
from cellnet.compat.runtime import launch_blocking, set_memory, synchronize
from cellnet.core.random import set_seed as manual_seed
from cellnet.dtype import TensorType, Type, tensor_type
from cellnet.graph.jit import jit as ms_function
from cellnet.log import get_level
from cellnet.ops._sparse_tensors import COOTensor, CSRTensor
from cellnet.transforms.gradients import no_grad as _no_grad

__all__ = [
    "COMPATIBLE",
    "LAX",
    "STRICT",
    "COOTensor",
    "CSRTensor",
    "Profiler",
    "RowTensor",
    "TensorType",
    "Type",
    "_no_grad",
    "enable_dynamic",
    "get_grad",
    "get_level",
    "launch_blocking",
    "manual_seed",
    "ms_function",
    "no_inline",
    "set_memory",
    "synchronize",
    "tensor_type",
]

#: The values of the hint `jit_syntax_level`.
STRICT, COMPATIBLE, LAX = range(3)


def enable_dynamic(**inputs: Any) -> Any:
    """Decorate a function with a hint of which sizes vary. Graph mode takes any by itself."""
    return no_inline


def no_inline(fn: Any = None) -> Any:
    """Decorate a function with a hint for MindSpore's compiler, without effect."""
    return no_inline if fn is None else fn
