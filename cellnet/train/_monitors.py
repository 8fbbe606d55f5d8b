"""Callbacks that report on a run."""

import math
import sys
import time
from typing import Any

from tqdm import tqdm

from cellnet.core import trees
from cellnet.support.arguments import integer
from cellnet.support.missing import from_extra
from cellnet.train._callback import Callback, RunContext, loss_of, step_in_epoch


def say(line: str) -> None:
    """Print a line, above any progress bar."""
    tqdm.write(line, sys.stdout, nolock=True)
    sys.stdout.flush()


class LossMonitor(Callback):
    """Prints the loss every `per_print_times` steps (never, if 0), and each validation's metrics.

    It reads every step's loss, and raises `ValueError` at one that is not finite. A step that
    returns a tuple, as with loss scaling, is only read to be printed.
    """

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = integer(self, "per_print_times", per_print_times, 0)

    def step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        due = self._per_print_times and params.cur_step_num % self._per_print_times == 0
        alone = not isinstance(params.net_outputs, tuple | list)
        if due or alone:
            loss = loss_of(params.net_outputs)
            where = f"epoch: {params.get('cur_epoch_num', 1)} step: {step_in_epoch(params)}"
            if alone and loss is not None and not math.isfinite(loss):
                raise ValueError(f"LossMonitor: at {where} the loss is {loss}; training stops.")
            if due:
                say(f"{where}, loss is {params.net_outputs if loss is None else loss}")

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if params.get("metrics"):
            say(f"Eval result: epoch {params.cur_epoch_num}, metrics: {params.metrics}")
        self.epoch_end(run_context)


class TimeMonitor(Callback):
    """Prints each epoch's time, and the time for each of its steps.

    Args:
        data_size: The steps in an epoch, for a loop that does not tell.
        data_time: Also print how long each training step waited for its batch.
    """

    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size = data_size
        self.data_time = data_time
        self._began: dict[str, tuple[float, int]] = {}  # a validation lies inside an epoch
        self._waited = self._idle_since = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        params, now = run_context.original_args(), time.perf_counter()
        self._began[params.get("mode", "")] = now, params.get("cur_step_num", 0)
        if params.get("mode") != "eval":
            self._waited, self._idle_since = 0.0, now

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self._waited += time.perf_counter() - self._idle_since
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)
        self._idle_since = time.perf_counter()

    def epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        for tensor in trees.tensors_in(params.get("net_outputs")):
            tensor.block_until_ready()
        mode = params.get("mode", "")
        began, first = self._began[mode]
        steps = (params.get("cur_step_num", 0) - first) or self.data_size or 1
        spent = (time.perf_counter() - began) * 1000
        line = f"{mode.title()} epoch time: {spent:5.3f} ms, per step time: {spent / steps:5.3f} ms"
        if self.data_time and mode != "eval":
            line += f" (data time: {self._waited * 1000 / steps:5.3f} ms)"
        say(line)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_begin(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        self.epoch_end(run_context)


class History(Callback):
    """Keeps each epoch's last loss, as `"net_output"`, and its validation's metrics.

    Attributes:
        epoch: `{"epoch": [1, 2, ...]}`.
        history: A list of values under each name.
    """

    def __init__(self) -> None:
        self.epoch: dict[str, list[int]] = {"epoch": []}
        self.history: dict[str, list[Any]] = {}
        self._epochs_of: dict[str, list[int]] = {}

    def epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        epoch = params.get("cur_epoch_num", 1)
        self.epoch["epoch"].append(epoch)
        values = {"net_output": loss_of(params.net_outputs), **params.get("metrics", {})}
        for name, value in values.items():
            self.history.setdefault(name, []).append(value)
            self._epochs_of.setdefault(name, []).append(epoch)

    def plot(self, *names: str) -> Any:
        """Return a matplotlib figure of these series; by default, of all that are numbers."""
        with from_extra("plot"):
            from matplotlib import pyplot

        names = names or tuple(n for n, v in self.history.items() if isinstance(v[0], float | int))
        if not names or not self.history.keys() >= set(names):
            raise ValueError(f"History.plot: there are {list(self.history)}, got {list(names)}.")
        figure, rows = pyplot.subplots(len(names), sharex=True, squeeze=False, layout="constrained")
        for (axes,), name in zip(rows, names, strict=True):
            axes.plot(self._epochs_of[name], self.history[name], marker=".")
            axes.set_ylabel("loss" if name == "net_output" else name, parse_math=False)
        axes.set_xlabel("epoch")
        axes.xaxis.get_major_locator().set_params(integer=True)
        return figure


class ProgressBar(Callback):
    """The bar that `Model` shows on a terminal. It reads the loss only when it redraws."""

    def __init__(self) -> None:
        self._bars: list[Any] = []

    def epoch_begin(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        title = f"epoch {params.cur_epoch_num}" if params.mode == "train" else "eval"
        done = params.cur_step_in_epoch
        self._bars.append(tqdm(None, title, params.batch_num, False, initial=done, unit="step"))

    def step_end(self, run_context: RunContext) -> None:
        params, bar = run_context.original_args(), self._bars[-1]
        if bar.update() and params.mode == "train":
            bar.set_postfix(loss=loss_of(params.net_outputs))

    def epoch_end(self, run_context: RunContext) -> None:
        self._bars.pop().close()

    def __exit__(self, *error: Any) -> None:
        while self._bars:
            self._bars.pop().close()

    on_eval_epoch_begin, on_eval_step_end, on_eval_epoch_end = epoch_begin, step_end, epoch_end
