"""TensorBoard logs, written by tensorboardX."""

import os
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from cellnet.nn._cell import Cell
from cellnet.nn._summaries import take_summaries
from cellnet.support.arguments import file_path, integer, one_of, positive_int
from cellnet.support.missing import from_extra
from cellnet.train._callback import Callback, RunContext, loss_of
from cellnet.train._checkpoints import FileName


def _refuse_options(owner: object, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise NotImplementedError(f"{type(owner).__name__}: {name} is not supported.")


class SummaryRecord:
    """Writes values for TensorBoard: `add_value` for each, and then `record(step)`.

    Args:
        log_dir: The folder to give to `tensorboard --logdir`.
        file_prefix: Goes into the file's name, after the part that TensorBoard looks for.
        file_suffix: Ends the file's name.
        num_process: A hint, without effect.
        network: A Cell, whose `repr` is logged as text.
        max_file_size: Must be `None`, as must `export_options`.
        raise_exception: A hint, without effect: errors are always raised.
    """

    def __init__(
        self,
        log_dir: FileName,
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Cell | None = None,
        max_file_size: None = None,
        raise_exception: bool = False,
        export_options: None = None,
    ) -> None:
        with from_extra("tensorboard"):
            from tensorboardX import SummaryWriter  # type: ignore[import-untyped]

        _refuse_options(self, max_file_size=max_file_size, export_options=export_options)
        self.log_dir = os.path.abspath(file_path(self, "log_dir", log_dir))
        # tensorboardX names files by the second, and would overwrite one of the same second.
        ending = f".{file_prefix}.{os.urandom(4).hex()}{file_suffix}"
        self._writer = SummaryWriter(self.log_dir, filename_suffix=ending)
        self._values: list[tuple[str, str, Any]] = []
        self._described = False
        self._describe(network)

    def _describe(self, network: Cell | None) -> None:
        if network is not None and not self._described:
            self.add_value("text", "network", repr(network))
            self._described = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

    def add_value(self, plugin: str, name: str, value: Any) -> None:
        """Hold a value for the next `record`.

        Args:
            plugin: `"scalar"`, `"histogram"`, `"tensor"` (shown as a histogram), `"image"`
                (`(N, C, H, W)`, uint8 or from 0 to 1) or `"text"`.
            name: Its tag in TensorBoard.
            value: A Tensor, array or number, or the text.
        """
        one_of(self, "plugin", plugin, ("scalar", "histogram", "tensor", "image", "text"))
        if plugin == "text":
            value = textwrap.indent(str(value), "    ")  # so that it is not read as Markdown
        else:
            value = np.array(value)
            value = value if value.dtype == np.uint8 else value.astype(np.float64)
            if (plugin == "scalar" and value.size != 1) or (plugin == "image" and value.ndim != 4):
                raise ValueError(f"SummaryRecord: the {plugin} {name!r} cannot be {value.shape}.")
        self._values.append((plugin, name, value))

    def record(
        self,
        step: int,
        train_network: Cell | None = None,
        plugin_filter: Callable[[str], bool] | None = None,
    ) -> bool:
        """Write the values that were added, of the plugins that `plugin_filter` accepts."""
        step = integer(self, "step", step, 0)
        self._describe(train_network)
        for kept in take_summaries():
            self.add_value(*kept)
        values, self._values = self._values, []
        for plugin, name, value in values:
            if plugin_filter is not None and not plugin_filter(plugin):
                continue
            if plugin == "scalar":
                self._writer.add_scalar(name, value.item(), step)
            elif plugin == "image":
                self._writer.add_images(name, value, step)
            elif plugin == "text":
                self._writer.add_text(name, value, step)
            elif np.isfinite(value).any():
                self._writer.add_histogram(name, value[np.isfinite(value)], step)
        return True

    def flush(self) -> None:
        """Write what was recorded to the file."""
        self._writer.flush()

    def close(self) -> None:
        """Finish the file."""
        self._writer.close()


_DEFAULTS: dict[str, Any] = {
    "collect_metric": True,
    "collect_graph": True,
    "collect_train_lineage": True,
    "collect_eval_lineage": True,
    "collect_dataset_graph": True,
    "collect_input_data": False,
    "histogram_regular": None,
}


class SummaryCollector(Callback):
    """Logs the loss, validation results and histograms of parameters for TensorBoard.

    Args:
        summary_dir: The folder to give to `tensorboard --logdir`.
        collect_freq: The steps between records, after one at the first.
        num_process: A hint, without effect.
        collect_specified_data: Switches: `collect_metric` (the loss), `collect_eval_lineage`
            (metrics), `collect_input_data` (the first column, as images), and as text
            `collect_graph`, `collect_train_lineage` and `collect_dataset_graph`. The pattern
            `histogram_regular` picks parameters, in place of the first five.
        keep_default_action: Whether switches that are not given are on (but for the images).
        custom_lineage_data: Further settings, to log as text.
        collect_tensor_freq: The steps between histograms; by default `collect_freq`.
        max_file_size: Must be `None`, as must `export_options`.
    """

    def __init__(
        self,
        summary_dir: FileName,
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: Mapping[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: Mapping[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: None = None,
        export_options: None = None,
    ) -> None:
        _refuse_options(self, max_file_size=max_file_size, export_options=export_options)
        self._folder = os.path.abspath(file_path(self, "summary_dir", summary_dir))
        self._period = positive_int(self, "collect_freq", collect_freq)
        self._tensor_period = positive_int(
            self, "collect_tensor_freq", collect_tensor_freq or collect_freq
        )
        self._wanted = dict(_DEFAULTS) if keep_default_action else {}
        for key, value in (collect_specified_data or {}).items():
            self._wanted[one_of(self, "a key of collect_specified_data", key, _DEFAULTS)] = value
        self._settings = dict(custom_lineage_data or {})
        self._trained_steps = 0

    def __enter__(self) -> Self:
        self._record = SummaryRecord(self._folder)
        return self

    def __exit__(self, *error: Any) -> None:
        self._record.close()

    def on_train_begin(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        facts = {
            "collect_graph": {"network": params.network},
            "collect_train_lineage": {
                "optimizer": type(params.optimizer).__name__,
                "epochs": params.epoch_num,
            },
            "collect_dataset_graph": {
                "dataset": f"{type(params.train_dataset).__name__}, {params.batch_num} batches"
            },
        }
        for texts in [self._settings, *(facts[key] for key in facts if self._wanted.get(key))]:
            for name, value in texts.items():
                self._record.add_value("text", name, value)

    def on_train_step_end(self, run_context: RunContext) -> None:
        params, add = run_context.original_args(), self._record.add_value
        step = self._trained_steps = params.cur_step_num
        if step == 1 or step % self._period == 0:
            if self._wanted.get("collect_metric"):
                add("scalar", "loss", loss_of(params.net_outputs))
            first = params.train_dataset_element[0]
            if self._wanted.get("collect_input_data") and np.ndim(first) == 4:
                add("image", "input_data", first)
        if "histogram_regular" in self._wanted and (step == 1 or step % self._tensor_period == 0):
            pattern, found = self._wanted["histogram_regular"], params.network.trainable_params()
            for each in [p for p in found if re.match(pattern, p.name)] if pattern else found[:5]:
                add("histogram", each.name, each)
        self._record.record(step)

    def on_eval_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if self._wanted.get("collect_eval_lineage"):
            for name, value in params.get("eval_results", params.metrics).items():
                is_number = np.size(value) == 1 and not isinstance(value, str | dict | None)
                self._record.add_value("scalar" if is_number else "text", f"eval/{name}", value)
            self._record.record(self._trained_steps)
