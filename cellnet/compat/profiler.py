"""MindSpore's profiler over JAX's, whose traces TensorBoard and Perfetto read."""

import enum
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import jax

from cellnet.compat.runtime import synchronize
from cellnet.support.arguments import integer
from cellnet.train._callback import Callback, RunContext

__all__ = [
    "AicoreMetrics", "DynamicProfilerMonitor", "ExportType", "HostSystem", "Profiler",
    "ProfilerAction", "ProfilerActivity", "ProfilerLevel", "_ExperimentalConfig", "profile",
    "schedule", "tensorboard_trace_handler",
]  # fmt: skip

Folder = str | os.PathLike[str]

ProfilerAction = enum.Enum("ProfilerAction", "NONE WARM_UP RECORD RECORD_AND_SAVE", start=0)

# The choices of what to collect are hints, without effect.
ProfilerActivity = enum.Enum("ProfilerActivity", "NPU GPU CPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "LevelNone Level0 Level1 Level2")
ExportType = enum.Enum("ExportType", "Text Db")
HostSystem = enum.Enum("HostSystem", "CPU MEM DISK NETWORK OSRT")
AicoreMetrics = enum.Enum(
    "AicoreMetrics",
    "PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache"
    " MemoryAccess AiCoreNone",
)
_ExperimentalConfig = dict


class schedule:
    """Record `active` steps after each `wait + warmup`, `repeat` times; with 0, for ever."""

    def __init__(
        self, *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
    ) -> None:
        self.wait, self.active = integer(self, "wait", wait, 0), integer(self, "active", active, 1)
        self.warmup = integer(self, "warmup", warmup, 0)
        self.repeat = integer(self, "repeat", repeat, 0)
        self.skip_first = integer(self, "skip_first", skip_first, 0)

    def __call__(self, step: int) -> ProfilerAction:
        idle = self.wait + self.warmup
        cycle, place = divmod(step - self.skip_first, idle + self.active)
        if cycle < 0 or 0 < self.repeat <= cycle or place < self.wait:
            return ProfilerAction.NONE
        if place < idle:
            return ProfilerAction.WARM_UP
        is_last = place == idle + self.active - 1
        return ProfilerAction.RECORD_AND_SAVE if is_last else ProfilerAction.RECORD


class tensorboard_trace_handler:
    """As `on_trace_ready`, puts traces in `dir_name/worker_name`. The other two are hints."""

    def __init__(
        self,
        dir_name: Folder | None = None,
        worker_name: str | None = None,
        analyse_flag: bool = True,
        async_mode: bool = False,
    ) -> None:
        self.folder = Path(dir_name or "./data", worker_name or "")


class Profiler:
    """Traces the host and the devices, and writes `plugins/profile/` under `output_path`.

    Args:
        output_path: The folder.
        start_profile: Start now, rather than at `start()`.
        schedule: Maps the number of calls of `step` to a `ProfilerAction`. Each run of recorded
            steps is a trace of its own, in the subfolder `step_N` after its first step.
        on_trace_ready: A `tensorboard_trace_handler`, or a function that is called with the
            profiler after each trace.
        **hints: MindSpore's choices of what to collect, without effect.
    """

    def __init__(
        self,
        *,
        output_path: Folder = "./data",
        start_profile: bool = True,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: tensorboard_trace_handler | Callable[[Any], Any] | None = None,
        **hints: Any,
    ) -> None:
        if isinstance(on_trace_ready, tensorboard_trace_handler):
            output_path, on_trace_ready = on_trace_ready.folder, None
        self.output_path = os.fspath(output_path)
        self.schedule, self.on_trace_ready, self.step_num = schedule, on_trace_ready, 0
        self._started = self._tracing = False
        if start_profile:
            self.start()

    def _action(self) -> ProfilerAction:
        return self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD

    def _records(self) -> bool:
        return self._action() in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)

    def start(self) -> None:
        """Start tracing, or following the schedule."""
        self._started = True
        if self._records() and not self._tracing:
            part = f"step_{self.step_num}" if self.schedule else ""
            jax.profiler.start_trace(os.path.join(self.output_path, part))
            self._tracing = True

    def step(self) -> None:
        """Mark the end of a step."""
        if self._started:
            saves = self._action() is ProfilerAction.RECORD_AND_SAVE
            self.step_num += 1
            if saves or not self._records():
                self.stop()
            self.start()

    def stop(self) -> None:
        """Wait for the devices, stop tracing and write the trace."""
        self._started = False
        if self._tracing:
            self._tracing = False
            try:
                synchronize()
            finally:
                jax.profiler.stop_trace()
            if self.on_trace_ready:
                self.on_trace_ready(self)

    analyse = stop

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()


def profile(activities: Any = None, **options: Any) -> Profiler:
    """Return a `Profiler`, for a `with` block. `activities` is a hint, without effect."""
    return Profiler(**options)


class DynamicProfilerMonitor(Callback):
    """Traces the steps that `cfg_path/profiler_config.json` names, which may change during a run.

    The file holds `{"start_step": 3, "stop_step": 5}`. Steps count from 1, and both are included.
    It is read before each step, so `poll_interval` is without effect. Outside `Model.train`, call
    `step()` before each step.
    """

    def __init__(
        self,
        cfg_path: Folder | None = None,
        output_path: Folder = "./dyn_profile_data",
        poll_interval: int = 2,
        **hints: Any,
    ) -> None:
        if cfg_path is None:
            raise ValueError("DynamicProfilerMonitor: needs cfg_path, the folder of its file.")
        self.file = Path(cfg_path, "profiler_config.json")
        self.profiler = Profiler(output_path=output_path, schedule=self._action)
        self.step = self.profiler.step

    def _action(self, step: int) -> ProfilerAction:
        try:
            wanted = json.loads(self.file.read_bytes())
            records = max(wanted["start_step"], 1) <= step <= wanted["stop_step"]
        except (OSError, ValueError, LookupError, TypeError):
            records = False  # the file may be half written, and must not end the training
        return ProfilerAction.RECORD if records else ProfilerAction.NONE

    def step_begin(self, run_context: RunContext) -> None:
        self.step()

    def __exit__(self, *error: Any) -> None:
        self.profiler.stop()
