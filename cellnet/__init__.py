"""Neural networks on JAX: stateful Python, and a graph mode that gives eager mode's answer."""

import importlib as _importlib
import typing as _typing

from cellnet import ops as ops  # before `nn`, which its compatibility names import in turn

# isort: split
from cellnet import (
    common as common,
    communication as communication,
    compat as compat,
    context as context,
    dtype as dtype,
    initializers as initializers,
    log as log,
    nn as nn,
    parallel as parallel,
)
from cellnet.compat.compiler_hints import (
    JitConfig as JitConfig,
    constexpr as constexpr,
    jit_class as jit_class,
    lazy_inline as lazy_inline,
    mutable as mutable,
    set_recursion_limit as set_recursion_limit,
)
from cellnet.compat.importer import serve_module_paths as _serve_module_paths
from cellnet.context import get_context as get_context, set_context as set_context
from cellnet.core.devices import (
    Device as Device,
    devices as devices,
    get_default_device as get_default_device,
    get_device as get_device,
    set_device as set_device,
    using_device as using_device,
)
from cellnet.core.dtypes import (
    bfloat16 as bfloat16,
    bool_ as bool_,
    complex64 as complex64,
    complex128 as complex128,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from cellnet.core.parameter import Parameter as Parameter, ParameterTuple as ParameterTuple
from cellnet.core.random import (
    get_rng_state as get_rng_state,
    get_seed as get_seed,
    set_rng_state as set_rng_state,
    set_seed as set_seed,
)
from cellnet.core.settings import (
    GRAPH_MODE as GRAPH_MODE,
    PYNATIVE_MODE as PYNATIVE_MODE,
    config as config,
    using_config as using_config,
    using_mode as using_mode,
)
from cellnet.core.tensor import Tensor as Tensor
from cellnet.debug import MismatchError as MismatchError, verify as verify
from cellnet.dtype import (
    bool as bool,
    byte as byte,
    cdouble as cdouble,
    cfloat as cfloat,
    double as double,
    dtype_to_nptype as dtype_to_nptype,
    dtype_to_pytype as dtype_to_pytype,
    float as float,
    get_py_obj_dtype as get_py_obj_dtype,
    half as half,
    int as int,
    intc as intc,
    intp as intp,
    long as long,
    pytype_to_dtype as pytype_to_dtype,
    short as short,
    single as single,
    ubyte as ubyte,
    uintc as uintc,
    uintp as uintp,
    ushort as ushort,
)
from cellnet.graph.jit import explain as explain, jit as jit
from cellnet.graph.report import FallbackError as FallbackError, FallbackWarning as FallbackWarning
from cellnet.ops._construction import (
    array as array,
    asarray as asarray,
    ascontiguousarray as ascontiguousarray,
    from_dlpack as from_dlpack,
    from_numpy as from_numpy,
    tensor as tensor,
)
from cellnet.ops._deferrable import make_deferrable as _make_deferrable
from cellnet.ops._properties import is_tensor as is_tensor
from cellnet.ops._ranges import arange as arange
from cellnet.ops._selection import nonzero as nonzero
from cellnet.ops._ufunc_reductions import (
    reduce_add as reduce_add,
    reduce_bitwise_and as reduce_bitwise_and,
    reduce_bitwise_or as reduce_bitwise_or,
    reduce_bitwise_xor as reduce_bitwise_xor,
    reduce_logical_and as reduce_logical_and,
    reduce_logical_or as reduce_logical_or,
    reduce_logical_xor as reduce_logical_xor,
    reduce_maximum as reduce_maximum,
    reduce_minimum as reduce_minimum,
    reduce_multiply as reduce_multiply,
)
from cellnet.parallel._context import (
    ParallelMode as ParallelMode,
    get_auto_parallel_context as get_auto_parallel_context,
    reset_auto_parallel_context as reset_auto_parallel_context,
    set_auto_parallel_context as set_auto_parallel_context,
)
from cellnet.tracing.shapes import TensorInfo as TensorInfo, output_shapes as output_shapes
from cellnet.transforms import tensor_hooks as _tensor_hooks  # noqa: F401
from cellnet.transforms.custom import recompute as recompute
from cellnet.transforms.gradients import (
    grad as grad,
    no_grad as no_grad,
    value_and_grad as value_and_grad,
)
from cellnet.transforms.jacobians import jacfwd as jacfwd, jacrev as jacrev, jvp as jvp, vjp as vjp
from cellnet.transforms.mapping import vmap as vmap
from cellnet.transforms.pure import as_function as as_function

__version__ = "0.1.0"

_make_deferrable(globals())

# These are imported on first use, to keep `import cellnet` quick. Each is listed with its package.
_LATE = {
    "amp": "amp",
    "boost": "boost",
    "DynamicLossScaleManager": "amp",
    "FixedLossScaleManager": "amp",
    "LossScaleManager": "amp",
    "build_train_network": "amp",
    "dataset": "dataset",
    "mint": "mint",
    "numpy": "numpy",
    "static": "static",
    "disable_static": "static",
    "enable_static": "static",
    "train": "train",
    "DatasetHelper": "train",
    "Model": "train",
    "SummaryCollector": "train",
    "SummaryRecord": "train",
    "connect_network_with_dataset": "train",
    "export": "train",
    "load": "train",
    "load_checkpoint": "train",
    "load_param_into_net": "train",
    "save_checkpoint": "train",
    "summary": "train._summary",
}

if _typing.TYPE_CHECKING:
    from cellnet import (
        amp as amp,
        boost as boost,
        dataset as dataset,
        mint as mint,
        numpy as numpy,
        static as static,
        train as train,
    )
    from cellnet.amp import (
        DynamicLossScaleManager as DynamicLossScaleManager,
        FixedLossScaleManager as FixedLossScaleManager,
        LossScaleManager as LossScaleManager,
        build_train_network as build_train_network,
    )
    from cellnet.static import disable_static as disable_static, enable_static as enable_static
    from cellnet.train import (
        DatasetHelper as DatasetHelper,
        Model as Model,
        SummaryCollector as SummaryCollector,
        SummaryRecord as SummaryRecord,
        connect_network_with_dataset as connect_network_with_dataset,
        export as export,
        load as load,
        load_checkpoint as load_checkpoint,
        load_param_into_net as load_param_into_net,
        save_checkpoint as save_checkpoint,
    )
    from cellnet.train._summary import summary as summary
else:

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module 'cellnet' has no attribute {name!r}", name=name)
        package = _importlib.import_module(f"cellnet.{_LATE[name]}")
        return package if name == _LATE[name] else getattr(package, name)

    def __dir__():
        return sorted({*globals(), *_LATE})


_serve_module_paths()
