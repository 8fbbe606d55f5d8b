"""Names that only MindSpore's inner modules have, but that model zoos import from there."""

from types import SimpleNamespace
from typing import Any

from cellnet.compat.compiler_hints import constexpr
from cellnet.compat.functional_idioms import identity
from cellnet.compat.runtime import synchronize
from cellnet.dataset._images import is_pil
from cellnet.nn._cell import Cell
from cellnet.nn._losses import LossBase as _Loss
from cellnet.nn._optimizer import opt_init_args_register
from cellnet.train._callback import CallbackParams as _InternalCallbackParam

__all__ = [
    "INT32_MAX",
    "_InternalCallbackParam",
    "_Loss",
    "_VirtualDatasetCell",
    "_get_cache_prim",
    "_primexpr",
    "_pynative_executor",
    "augment_error_message",
    "is_pil",
    "opt_init_args_register",
]

INT32_MAX = 2**31 - 1
augment_error_message = "The image must be a Pillow image, got {}."
_primexpr = constexpr
_get_cache_prim = identity  # making an operator is cheap
_pynative_executor = SimpleNamespace(sync=synchronize)


class _VirtualDatasetCell(Cell):
    """Calls `backbone`. In MindSpore it also marks where automatic parallelism splits the data."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *inputs: Any) -> Any:
        return self._backbone(*inputs)
