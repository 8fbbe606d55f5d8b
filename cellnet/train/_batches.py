"""Reading any iterable of batches as epochs of Tensors, from any position."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from cellnet.core.arguments import positive_int
from cellnet.core.devices import DeviceLike, get_device
from cellnet.core.tensor import Tensor
from cellnet.parallel._mesh import Mesh


class DatasetHelper:
    """Each iteration is one epoch of `dataset`, as tuples of Tensors.

    Args:
        dataset: A `Dataset`, or any iterable of batches. A batch is a tuple, list or dict of
            columns, or one array.
        dataset_sink_mode: Whether `sink_size` applies.
        sink_size: The steps in an epoch, which then carries on where the last one ended, and
            goes round the dataset as needed. With -1, an epoch is one pass.
        epoch_num: A hint, without effect.
        device: Where arrays go; by default the current device. Tensors stay where they are.
            A mesh joins the batches that its processes read.
    """

    def __init__(
        self,
        dataset: Iterable[Any],
        dataset_sink_mode: bool = True,
        sink_size: int = -1,
        epoch_num: int = 1,
        *,
        device: DeviceLike = None,
    ) -> None:
        if not isinstance(dataset, Iterable) and not hasattr(dataset, "__getitem__"):
            raise TypeError(f"Model: needs an iterable of batches, got {type(dataset).__name__}.")
        if sink_size != -1:
            positive_int(self, "sink_size", sink_size)
        self.dataset: Any = dataset
        self._limit = sink_size if dataset_sink_mode and sink_size != -1 else None
        self._device = get_device(device)
        self._is_pipeline = all(
            hasattr(dataset, name) for name in ("create_tuple_iterator", "state_dict")
        )
        self._taken = 0  # batches from the current pass
        self._start = self.state_dict()["step"]  # of the next pass
        self._endless: Iterator[tuple[Any, ...]] | None = None

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self.rest_of_epoch(0)

    def rest_of_epoch(self, done: int) -> Iterator[tuple[Any, ...]]:
        """Iterate over an epoch of which `done` steps were taken before `load_state_dict`."""
        if self._limit is None:
            return self._one_pass()
        if self._endless is None:
            self._endless = (batch for _ in itertools.count() for batch in self._one_pass())
        return itertools.islice(self._endless, max(self._limit - done, 0))

    def _one_pass(self) -> Iterator[tuple[Any, ...]]:
        self._taken, self._start = self._start, 0
        if self._is_pipeline:
            batches = self.dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
        else:
            batches = itertools.islice(self.dataset, self._taken, None)
        for batch in batches:
            self._taken += 1
            if isinstance(batch, Mapping):
                batch = tuple(batch.values())
            columns = batch if isinstance(batch, tuple | list) else [batch]
            yield tuple([placed(column, self._device, own_rows=True) for column in columns])
        if not self._taken:
            raise ValueError(
                "Model: the dataset gave no batch. It is empty, or is an iterator or generator"
                " that an earlier epoch used up."
            )
        self._taken = 0

    def state_dict(self) -> dict[str, int]:
        """Return the position in the dataset."""
        return self.dataset.state_dict() if self._is_pipeline else {"step": self._taken}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Continue from a position. Other iterables than a `Dataset` read and drop batches."""
        if self._is_pipeline:
            self.dataset.load_state_dict(state)
        self._taken = self._start = state["step"]

    def skip_epochs(self, count: int) -> None:
        """Give a `Dataset` that has not been read the order that it has after `count` epochs."""
        if self._is_pipeline and self._limit is None:
            position = self.state_dict()
            if position["epoch"] == position["step"] == 0:
                self.dataset.set_epoch(count)

    def sink_size(self) -> int | None:
        """Return the steps in an epoch, or `None` if the dataset cannot tell."""
        try:
            return self._limit or len(self.dataset)
        except TypeError:
            return None

    def types_shapes(self) -> tuple[list[Any], list[Any]]:
        """Return the dtypes and the shapes of a `Dataset`'s columns."""
        return self.dataset.output_types(), self.dataset.output_shapes()

    def release(self) -> None:
        """Abandon the current pass, which ends its threads."""
        self._endless = None


def placed(value: Any, device: DeviceLike, *, own_rows: bool = False) -> Any:
    """Turn the arrays and numbers in a column into Tensors. Text stays as it is.

    With `own_rows`, a mesh joins each array to those of its other processes.
    """
    if isinstance(value, np.ndarray):
        return value if value.dtype.kind in "OSU" else _tensor(value, device, own_rows)
    if isinstance(value, Tensor | str):
        return value
    if isinstance(value, dict):
        return {key: placed(item, device, own_rows=own_rows) for key, item in value.items()}
    if isinstance(value, tuple | list) and not _is_numbers(value):
        return tuple(placed(item, device, own_rows=own_rows) for item in value)
    if isinstance(value, Number | tuple | list) or hasattr(value, "__array__"):
        return _tensor(value, device, own_rows)
    return value


def _tensor(value: Any, device: DeviceLike, own_rows: bool) -> Tensor:
    if own_rows and isinstance(device, Mesh) and np.ndim(value):
        return device.join(value)
    return Tensor(value, device=device)


def _is_numbers(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_numbers, value))
    return isinstance(value, Number)


def connect_network_with_dataset(network: Any, dataset_helper: DatasetHelper) -> Any:
    """Return `network`: a `DatasetHelper` always hands over the batches themselves."""
    return network
