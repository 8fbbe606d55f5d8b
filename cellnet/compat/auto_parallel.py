"""What scripts use of MindSpore's automatic parallelism, even when it is off."""

import copy
from collections.abc import Callable
from typing import Any, Self, TypeVar

from cellnet.support.arguments import one_of

__all__ = ["Layout", "set_algo_parameters", "shard"]

F = TypeVar("F", bound=Callable[..., Any])

_SEARCH_HINTS = (
    "algo_approxi_epsilon", "elementwise_op_strategy_follow", "enable_algo_approxi",
    "fully_use_devices", "tensor_slice_align_enable", "tensor_slice_align_size",
)  # fmt: skip


def set_algo_parameters(**kwargs: Any) -> None:
    """Accept hints for MindSpore's search of a parallel strategy, without effect."""
    for name in kwargs:
        one_of("set_algo_parameters", "a keyword", name, _SEARCH_HINTS)


class Layout:
    """A grid of devices with named axes, for the hints that `shard` methods take."""

    def __init__(
        self,
        device_matrix: tuple[int, ...],
        alias_name: tuple[str, ...],
        rank_list: list[int] | None = None,
    ) -> None:
        if len(device_matrix) != len(alias_name) or len(set(alias_name)) < len(alias_name):
            raise ValueError(
                f"Layout: each axis of {device_matrix} needs a name of its own, got {alias_name}."
            )
        self.device_matrix, self.alias_name, self.rank_list = device_matrix, alias_name, rank_list
        self.tensor_map: tuple[str | tuple[str, ...], ...] = ()

    def __call__(self, *tensor_map: str | tuple[str, ...]) -> Self:
        """Return the layout in which these grid axes, or `"None"`, split a tensor's axes."""
        for names in tensor_map:
            for name in names if isinstance(names, tuple) else (names,):
                one_of(self, "an axis", name, (*self.alias_name, "None"))
        layout = copy.copy(self)
        layout.tensor_map = tensor_map
        return layout


def shard(fn: F, in_strategy: Any, out_strategy: Any = None, parameter_plan: Any = None) -> F:
    """Return `fn`. Like `Cell.shard`, this is a hint: a `parallel.Mesh` splits work by itself."""
    return fn
