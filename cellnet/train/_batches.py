"""Reading any iterable of batches as epochs of Tensors, from any position."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np

from cellnet.core.devices import DeviceLike, get_device
from cellnet.core.tensor import Tensor
from cellnet.parallel._mesh import Mesh
from cellnet.support.arguments import positive_int
from cellnet.train._global_random import GeneratorStates, generator_states, set_generator_states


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
        check_batches("the dataset", dataset)
        if sink_size != -1:
            positive_int(self, "sink_size", sink_size)
        self.dataset: Any = dataset
        self._limit = sink_size if dataset_sink_mode and sink_size != -1 else None
        self._device = get_device(device)
        self._is_pipeline = is_pipeline(dataset)
        self.in_hand = False  # whether the last batch has yet to be trained on; `Model` clears it
        self._taken = 0  # batches from the current pass
        self._start = 0  # of the next pass
        self._keys: dict[Any, None] = {}
        self._position: dict[str, int] = {}  # a Dataset's, in the current pass
        self._generators: GeneratorStates | None = None  # at the start of the current pass
        self._endless: Iterator[tuple[Any, ...]] | None = None

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self.rest_of_epoch(0)

    def rest_of_epoch(self, done: int) -> Iterator[tuple[Any, ...]]:
        """Iterate over an epoch of which `done` steps were taken before `load_state_dict`."""
        if self._limit is None:
            return iter(()) if done and not self._start else self._one_pass()
        if self._endless is None:
            self._endless = (batch for _ in itertools.count() for batch in self._one_pass())
        return itertools.islice(self._endless, max(self._limit - done, 0))

    def _one_pass(self) -> Iterator[tuple[Any, ...]]:
        self._taken, self._start, self._position = self._start, 0, {}
        began_at = self.dataset.state_dict()["step"] if self._is_pipeline else self._taken
        for batch in self._reopened() if self._taken else self._opened():
            if isinstance(batch, Mapping):
                batch = self._in_order(batch)
            columns = batch if isinstance(batch, tuple | list) else [batch]
            tensors = tuple([placed(column, self._device, own_rows=True) for column in columns])
            if self._is_pipeline and not self._position:  # a callback may start another pass
                self._position = self.dataset.state_dict()
                self._taken = self._position["step"] - 1
            self._taken, self.in_hand = self._taken + 1, True
            yield tensors
        if not self._taken and not began_at:
            raise ValueError(
                "Model: the dataset gave no batch. It is empty, or is an iterator or generator"
                " that an earlier epoch used up."
            )
        self._taken, self._position, self._generators = 0, {}, None

    def _in_order(self, batch: Mapping[Any, Any]) -> tuple[Any, ...]:
        """Take a dict's columns in the order of the first batch, if it has the same keys."""
        if self._keys.keys() != batch.keys():
            self._keys = dict.fromkeys(batch)
        return tuple([batch[key] for key in self._keys])

    def _iterator(self) -> Iterator[Any]:
        if self._is_pipeline:
            yield from self.dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
        else:
            yield from self.dataset

    def _opened(self) -> Iterator[Any]:
        self._generators = generator_states()
        return self._iterator()

    def _reopened(self) -> Iterator[Any]:
        """Enter a pass halfway. If it drew from the global generators, it draws the same again."""
        reached = generator_states()
        start = self._generators = self._generators or reached
        batches = self._iterator()
        if self._is_pipeline and start == reached:
            return batches
        set_generator_states(start)
        if self._is_pipeline and self._taken == self._length():
            rest = list(itertools.islice(batches, 1))  # none, unless the dataset is endless
            set_generator_states(reached)
            return itertools.chain(rest, batches)
        if self._is_pipeline:
            self.dataset.set_epoch(self.dataset.state_dict()["epoch"])
        deque(itertools.islice(batches, self._taken), 0)
        # A pipeline that draws runs ahead of its consumer, and so has found its own place.
        if not self._is_pipeline or generator_states() == start:
            set_generator_states(reached)
        return batches

    def state_dict(self) -> dict[str, int]:
        """Return the position in the dataset."""
        position = (self._position or self.dataset.state_dict()) if self._is_pipeline else {}
        return {**position, "step": self._taken}

    @property
    def generators_at_start(self) -> GeneratorStates | None:
        """The global generators as the current pass found them."""
        return self._generators

    def load_state_dict(
        self, state: Mapping[str, int], generators_at_start: GeneratorStates | None = None
    ) -> None:
        """Continue from a position. Other iterables than a `Dataset` read and drop batches."""
        if self._is_pipeline:
            self.dataset.load_state_dict(state)
        self._taken = self._start = state["step"]
        self._generators = generators_at_start

    def skip_epochs(self, count: int) -> None:
        """Give a `Dataset` that has not been read the order that it has after `count` epochs."""
        if self._is_pipeline and self._limit is None:
            position = self.dataset.state_dict()
            if position["epoch"] == position["step"] == 0:
                self.dataset.set_epoch(count)

    def sink_size(self) -> int | None:
        """Return the steps in an epoch, or `None` if the dataset cannot tell."""
        return self._limit or self._length()

    def _length(self) -> int | None:
        try:
            return len(self.dataset)
        except TypeError:
            return None

    def types_shapes(self) -> tuple[list[Any], list[Any]]:
        """Return the dtypes and the shapes of a `Dataset`'s columns."""
        return self.dataset.output_types(), self.dataset.output_shapes()

    def release(self) -> None:
        """Abandon the current pass, which ends its threads."""
        self._endless = None


def is_pipeline(dataset: Any) -> bool:
    """Whether `dataset` works like a `Dataset`, which knows its position."""
    return all(hasattr(dataset, name) for name in ("create_tuple_iterator", "state_dict"))


def check_batches(argument: str, dataset: Any) -> None:
    """Refuse what cannot be an iterable of batches."""
    iterable = isinstance(dataset, Iterable) or hasattr(dataset, "__getitem__")
    if not iterable or isinstance(dataset, str | bytes | dict):
        raise TypeError(
            f"Model: {argument} must be an iterable of batches, such as a Dataset or"
            f" [(data, label), ...], got {type(dataset).__name__}."
        )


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
