"""What scripts set for MindSpore's automatic parallelism, even when it is off."""

from typing import Any

from cellnet.support.arguments import one_of

__all__ = ["set_algo_parameters"]

_SEARCH_HINTS = (
    "algo_approxi_epsilon", "elementwise_op_strategy_follow", "enable_algo_approxi",
    "fully_use_devices", "tensor_slice_align_enable", "tensor_slice_align_size",
)  # fmt: skip


def set_algo_parameters(**kwargs: Any) -> None:
    """Accept hints for MindSpore's search of a parallel strategy, without effect."""
    for name in kwargs:
        one_of("set_algo_parameters", "a keyword", name, _SEARCH_HINTS)
