"""The callback protocol."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from cellnet.core.refusals import name_constructor_refusals
from cellnet.support.arguments import function

_EVENTS = ("begin", "epoch_begin", "step_begin", "step_end", "epoch_end", "end")
_HOOKS = (*_EVENTS, *(f"on_{phase}_{event}" for phase in ("train", "eval") for event in _EVENTS))


class CallbackParams(dict[str, Any]):
    """What callbacks are told, as a dict whose keys are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The run has no {name!r}; it has {', '.join(self)}.") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class RunContext:
    """A callback's view of the run, and its way to stop it."""

    def __init__(self, original_args: dict[str, Any]) -> None:
        if not isinstance(original_args, dict):
            raise TypeError(f"RunContext: needs a dict, got {type(original_args).__name__}.")
        self._original_args = original_args
        self._stop_requested = False

    def original_args(self) -> Any:
        """Return the run's state: `cur_epoch_num`, `cur_step_num`, `net_outputs` and so on."""
        return self._original_args

    def request_stop(self) -> None:
        """End the run after this step."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        """Whether a callback has asked to stop."""
        return self._stop_requested


def _forward_to(event: str) -> Callable[[Any, RunContext], None]:
    def hook(self: Any, run_context: RunContext) -> None:
        getattr(self, event)(run_context)

    hook.__doc__ = f"Call `{event}`, unless overridden."
    return hook


class Callback:
    """Code that `Model` calls at points in a run. It is entered as a context manager around it.

    Override `on_train_*` and `on_eval_*`, or the short names, which stand for both. The
    validation inside `Model.fit` calls only `on_eval_*`.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        name_constructor_refusals(cls)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        """Return what a checkpoint keeps for resuming: numbers, text, Tensors or such lists."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back a `state_dict`, after the resumed run's `on_train_begin`."""

    def begin(self, run_context: RunContext) -> None:
        """Called before the run."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Called before each epoch."""

    def step_begin(self, run_context: RunContext) -> None:
        """Called before each step."""

    def step_end(self, run_context: RunContext) -> None:
        """Called after each step."""

    def epoch_end(self, run_context: RunContext) -> None:
        """Called after each epoch, and after its validation."""

    def end(self, run_context: RunContext) -> None:
        """Called after the run, unless it ends with an error."""

    on_train_begin = on_eval_begin = _forward_to("begin")
    on_train_epoch_begin = on_eval_epoch_begin = _forward_to("epoch_begin")
    on_train_step_begin = on_eval_step_begin = _forward_to("step_begin")
    on_train_step_end = on_eval_step_end = _forward_to("step_end")
    on_train_epoch_end = on_eval_epoch_end = _forward_to("epoch_end")
    on_train_end = on_eval_end = _forward_to("end")


Hook = Callable[[RunContext], object]


class LambdaCallback(Callback):
    """A callback made of functions, each of which takes the `RunContext`."""

    def __init__(
        self,
        on_train_epoch_begin: Hook | None = None,
        on_train_epoch_end: Hook | None = None,
        on_train_step_begin: Hook | None = None,
        on_train_step_end: Hook | None = None,
        on_train_begin: Hook | None = None,
        on_train_end: Hook | None = None,
        on_eval_epoch_begin: Hook | None = None,
        on_eval_epoch_end: Hook | None = None,
        on_eval_step_begin: Hook | None = None,
        on_eval_step_end: Hook | None = None,
        on_eval_begin: Hook | None = None,
        on_eval_end: Hook | None = None,
    ) -> None:
        for name, hook in dict(locals()).items():
            if name in _HOOKS and hook is not None:
                setattr(self, name, function(self, name, hook))


def listed(callbacks: Callback | Iterable[Callback] | None) -> list[Callback]:
    """Return no callback, one or several as a list."""
    found = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks] if callbacks else []
    for each in found:
        if not isinstance(each, Callback):
            raise TypeError(f"Model: callbacks must be Callback objects, got {each!r}.")
        strangers = [name for name in dir(each) if name.startswith("on_") and name not in _HOOKS]
        if strangers and not any(_overrides(each, name) for name in _HOOKS):
            raise TypeError(
                f"Model: nothing would call {type(each).__name__}.{strangers[0]}. The hooks are"
                f" {', '.join(_HOOKS[len(_EVENTS) :])}."
            )
    return found


def entered(callbacks: list[Callback]) -> ExitStack:
    """Enter each callback, and return what exits them."""
    with ExitStack() as stack:
        for callback in callbacks:
            stack.enter_context(callback)
        return stack.pop_all()


class Events:
    """Calls the hooks of one phase, `"train"` or `"eval"`, leaving out those that do nothing."""

    def __init__(
        self, callbacks: list[Callback], phase: str, params: CallbackParams, *, nested: bool = False
    ) -> None:
        self.context = RunContext(params)
        self._hooks = {
            event: [
                getattr(callback, f"on_{phase}_{event}")
                for callback in callbacks
                if _overrides(callback, f"on_{phase}_{event}")
                or (not nested and _overrides(callback, event))
            ]
            for event in _EVENTS
        }

    def __call__(self, event: str) -> None:
        for hook in self._hooks[event]:
            hook(self.context)


def _overrides(callback: Callback, name: str) -> bool:
    return getattr(getattr(callback, name), "__func__", None) is not getattr(Callback, name)


def loss_of(outputs: Any) -> float | None:
    """Read the mean loss from a step's outputs: a loss, or a tuple that starts with one."""
    loss = outputs[0] if isinstance(outputs, tuple | list) and outputs else outputs
    if not isinstance(loss, int | float) and not hasattr(loss, "__array__"):
        return None
    return float(np.asarray(loss).astype(np.float64).mean())


def step_in_epoch(params: CallbackParams) -> int:
    """Return the step's number from 1, also for a loop of the user's that gives `batch_num`."""
    if "cur_step_in_epoch" in params:
        return int(params.cur_step_in_epoch)
    return int((params.cur_step_num - 1) % params.batch_num + 1)
