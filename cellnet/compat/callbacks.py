"""Training helpers that MindSpore's scripts import, beyond those of `cellnet.train`."""

import os
import signal
from typing import Any, Self

from cellnet.train._callback import Callback, RunContext
from cellnet.train._checkpoints import save_checkpoint
from cellnet.train._model import Model

__all__ = ["ConvertModelUtils", "OnRequestExit"]


class ConvertModelUtils:
    """MindSpore's scripts pass every Model through this, in case its optimizer is THOR."""

    @staticmethod
    def convert_to_thor_model(model: Model, network: Any, *args: Any, **kwargs: Any) -> Model:
        """Return `model`, since `nn.thor` trains in an ordinary Model."""
        return model


class OnRequestExit(Callback):
    """On the signal `sig`, finish the step, save `<file_name>_train.ckpt` or `_eval`, and stop.

    `save_mindir` and `config_file` are refused; see `cellnet.export`.
    """

    def __init__(
        self,
        save_ckpt: bool = True,
        save_mindir: bool = False,
        file_name: str = "Net",
        directory: str = "./",
        config_file: str | None = None,
        sig: int = signal.SIGTERM,
    ) -> None:
        if save_mindir or config_file is not None:
            raise ValueError("OnRequestExit: save_mindir and config_file are not supported.")
        self.save_ckpt = save_ckpt
        self.prefix = os.path.join(os.path.abspath(directory), file_name)
        self.sig = sig
        self._requested = False

    def __enter__(self) -> Self:
        self._requested = False
        self._previous = signal.signal(self.sig, self._request)
        return self

    def __exit__(self, *error: Any) -> None:
        signal.signal(self.sig, self._previous)

    def _request(self, *_: Any) -> None:
        self._requested = True

    def step_end(self, run_context: RunContext) -> None:
        if not self._requested:
            return
        run = run_context.original_args()
        if self.save_ckpt:
            os.makedirs(os.path.dirname(self.prefix), exist_ok=True)
            save_checkpoint(run[f"{run.mode}_network"], f"{self.prefix}_{run.mode}.ckpt")
        run_context.request_stop()
