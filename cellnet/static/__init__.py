"""Feed-and-fetch programs: declare inputs, apply ops and Cells to them, and run what is needed.

A call that is given a `Variable` is only noted. `Executor.run` makes the same call on Tensors.
"""

from cellnet.static._building import (
    data,
    default_main_program,
    default_startup_program,
    disable_static,
    enable_static,
    in_static_mode,
    program_guard,
)
from cellnet.static._executor import Executor
from cellnet.static._variables import (
    Call as _Call,  # noqa: F401 (older pickles name it here)
    Program,
    Variable,
    _FreeSize as _FreeSize,  # likewise
)
from cellnet.tracing.shapes import TensorInfo

__all__ = [
    "Executor",
    "Program",
    "TensorInfo",
    "Variable",
    "data",
    "default_main_program",
    "default_startup_program",
    "disable_static",
    "enable_static",
    "in_static_mode",
    "program_guard",
]
