"""Mixed precision: computing in 16 bits with float32 weights, and scaling the loss to suit."""

from cellnet.amp._precision import (
    _ByOp as _ByOp,  # older pickles name it here
    _UnderPolicy as _UnderPolicy,  # likewise
    auto_mixed_precision,
    custom_mixed_precision,
    get_black_list,
    get_white_list,
)
from cellnet.amp._scaling import (
    DynamicLossScaleManager,
    DynamicLossScaler,
    FixedLossScaleManager,
    LossScaleManager,
    LossScaler,
    StaticLossScaler,
)
from cellnet.amp._training import (
    _WithWideLoss as _WithWideLoss,  # likewise
    build_train_network,
)
from cellnet.ops._gradient_tools import all_finite

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "LossScaler",
    "StaticLossScaler",
    "all_finite",
    "auto_mixed_precision",
    "build_train_network",
    "custom_mixed_precision",
    "get_black_list",
    "get_white_list",
]
