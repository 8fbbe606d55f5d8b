"""Optimizers in PyTorch's style, whose settings are in `param_groups`, and their schedulers."""

from cellnet.experimental.optim import lr_scheduler as lr_scheduler
from cellnet.experimental.optim._groups import Optimizer as Optimizer
from cellnet.experimental.optim._optimizers import (
    ASGD as ASGD,
    SGD as SGD,
    Adadelta as Adadelta,
    Adagrad as Adagrad,
    Adam as Adam,
    Adamax as Adamax,
    AdamW as AdamW,
    NAdam as NAdam,
    RAdam as RAdam,
    RMSprop as RMSprop,
    Rprop as Rprop,
)
