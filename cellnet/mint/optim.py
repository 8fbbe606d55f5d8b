"""The optimizers of `cellnet.experimental.optim`, with PyTorch's own Adam."""

from cellnet.experimental import optim as _optim
from cellnet.experimental.optim import SGD, AdamW

__all__ = ["SGD", "Adam", "AdamW"]


class Adam(_optim.Adam):
    """Adam with `eps` added after the bias correction, as in PyTorch."""

    _eps_last = True
