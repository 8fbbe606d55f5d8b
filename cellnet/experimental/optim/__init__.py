"""Optimizers in PyTorch's style, whose settings are in `param_groups`, and their schedulers."""

from cellnet.experimental.optim import lr_scheduler as lr_scheduler
from cellnet.experimental.optim._optimizers import (
    SGD as SGD,
    Adam as Adam,
    AdamW as AdamW,
    Optimizer as Optimizer,
)
