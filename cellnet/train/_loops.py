"""The loops of `Model`. All their state is in the `CallbackParams` that callbacks see."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from cellnet.core import trees
from cellnet.core.verdicts import raise_unread_checks
from cellnet.nn._cell import Cell
from cellnet.nn._training import WithEvalCell
from cellnet.support.interrupts import interrupts_delayed
from cellnet.train._batches import DatasetHelper
from cellnet.train._callback import CallbackParams, Events, entered
from cellnet.train._metrics import Loss, Metric
from cellnet.train._resuming import Resumption
from cellnet.train._saving import ModelCheckpoint

_training = ContextVar("training", default=False)
is_training = _training.get


def train(
    params: CallbackParams, epochs: int, valid_epochs: Collection[int], resumed: Resumption | None
) -> None:
    """Run until `epochs` are finished, or a callback stops it."""
    first = params.cur_epoch_num = params.finished_epochs
    events = Events(params.list_callback, "train", params)
    saved = any(getattr(each, "saves_on_errors", False) for each in params.list_callback)
    whole = interrupts_delayed if saved else nullcontext  # so that no half step is saved
    with entered(params.list_callback) as stack:
        stack.callback(_training.reset, _training.set(True))
        stack.callback(params.dataset_helper.release)
        events("begin")
        if resumed:
            resumed.restore_callbacks()
            resumed.undo_repeated_hooks()
        while params.finished_epochs < epochs and not events.context.get_stop_requested():
            if params.cur_epoch_num > first:  # only the first may be resumed halfway
                params.cur_step_in_epoch = 0
            params.cur_epoch_num += 1
            events("epoch_begin")
            if resumed and params.cur_step_in_epoch:
                resumed.undo_repeated_hooks()
            finished = _train_epoch(params, events, whole)
            raise_unread_checks(wait=True)
            if params.valid_dataset is not None and params.cur_epoch_num in valid_epochs:
                evaluate(validation := CallbackParams(params), nested=True)
                params.metrics, params.eval_results = validation.metrics, validation.eval_results
            with whole():
                params.finished_epochs += finished
                events("epoch_end")
            params.pop("metrics", None)
            params.pop("eval_results", None)
        events("end")


def _train_epoch(params: CallbackParams, events: Events, whole: Callable[[], Any]) -> bool:
    """Take the epoch's remaining steps, and return whether no callback cut it short."""
    network, step, takes_pairs = params.network, params.train_network, params.loss_fn is not None
    batches = params.dataset_helper
    savers = [each for each in params.list_callback if isinstance(each, ModelCheckpoint)]
    for batch in batches.rest_of_epoch(params.cur_step_in_epoch):
        with whole():
            params["in_step"] = True
            params["cur_step_num"] += 1
            params["cur_step_in_epoch"] += 1
            params["train_dataset_element"] = batch
            if takes_pairs:
                _require_pair(batch)
            events("step_begin")
            if not network.training:
                step.set_train()
            params["net_outputs"] = step(*batch)
            params["in_step"] = batches.in_hand = False
            events("step_end")
            for saver in savers:
                saver._catch_up(params)
        if events.context.get_stop_requested():
            return False
    return True


def evaluate(params: CallbackParams, *, nested: bool) -> None:
    """Go through `valid_dataset`, and set `metrics` and `eval_results`."""
    network, metrics, indexes = params.eval_network, params.metric_fns, params.eval_indexes
    batches = DatasetHelper(params.valid_dataset, device=params.device)
    params.update(mode="eval", batch_num=batches.sink_size(), cur_step_num=0, cur_step_in_epoch=0)
    with_loss = nested and indexes is not None and "eval_loss" not in metrics
    loss, rows = 0.0, 0
    for metric in metrics.values():
        metric.clear()
    events = Events(params.list_callback, "eval", params, nested=nested)
    with evaluating(network):
        events("begin")
        events("epoch_begin")
        for batch in batches:
            if type(network) is WithEvalCell:
                _require_pair(batch)
            params.cur_step_in_epoch = params.cur_step_num = params.cur_step_num + 1
            params.eval_dataset_element = batch
            events("step_begin")
            outputs = params.net_outputs = network(*batch)
            events("step_end")
            outputs = _chosen(outputs, indexes)
            for metric in metrics.values():
                metric.update(*_inputs_of(metric, outputs, indexes))
            if with_loss:  # a short last batch counts for less
                count = _rows_in(batch)
                loss, rows = loss + count * Loss()(outputs[0]), rows + count
            if events.context.get_stop_requested():
                break
        events("epoch_end")
        params.metrics = {name: metric.eval() for name, metric in metrics.items()}
        params.eval_results = params.metrics | ({"eval_loss": loss / rows} if with_loss else {})
        events("end")


def _chosen(outputs: Any, indexes: Sequence[int] | None) -> Sequence[Any]:
    """Return an evaluation's results: all of them, or its loss, outputs and label."""
    results: Sequence[Any] = outputs if isinstance(outputs, tuple | list) else (outputs,)
    if indexes is not None and len(results) <= max(indexes):
        raise ValueError(
            f"Model: eval_indexes is {indexes}, but eval_network gave {len(results)} results."
        )
    return results if indexes is None else [results[index] for index in indexes]


def _inputs_of(metric: Metric, results: Sequence[Any], indexes: object) -> Sequence[Any]:
    if indexes is None:
        return results
    return results[:1] if isinstance(metric, Loss) else results[1:]


def _rows_in(batch: Sequence[Any]) -> int:
    return next((len(each) for each in trees.tensors_in(batch) if each.ndim), 1) or 1


@contextmanager
def evaluating(network: Cell) -> Iterator[None]:
    """Enter evaluation mode. Within a training run, each Cell then gets its mode back."""
    training = [cell for _, cell in network.cells_and_names() if cell.training]
    if training:
        network.set_train(False)
    try:
        yield
    finally:
        if is_training():
            for cell in training:
                cell.training = True


def _require_pair(batch: Sequence[Any]) -> None:
    if len(batch) != 2:
        raise ValueError(
            f"Model: with a loss_fn, a batch must be (data, label), got {len(batch)} columns."
            " For others, leave loss_fn out and have the network return the loss."
        )
