"""The source that reads arrays in memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cellnet.dataset._columns import Names, column_list
from cellnet.dataset._dataset import Dataset
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Array, Table, as_value, dense_table
from cellnet.dataset._run import Run
from cellnet.dataset._samplers import sampled


def array_table(arrays: Sequence[Array]) -> Callable[[Run], Table]:
    """Read rows from the first axis of C-contiguous ``arrays``, one gather per column."""
    table = dense_table(len(arrays[0]), lambda at: [array.take(at, 0) for array in arrays])
    return lambda run: table


class NumpySlicesDataset(Dataset):
    """Rows cut from the first axis of arrays in memory.

    Args:
        data: An array or list (one column), a tuple of them, or a dict of them by column name.
            They are copied, except for memory-mapped files.
        column_names: The dict's keys, or ``column_0`` and so on, by default.
        num_samples: The most rows in an epoch (of this shard).
        num_parallel_workers: A tuning hint without effect.
        shuffle: Use a new random order in every epoch; true by default.
        sampler: A ``Sampler`` or an iterable of indices, instead of the other options.
        num_shards: Divide the rows into this many equal shards.
        shard_id: The shard to read, from 0.
    """

    def __init__(
        self,
        data: Any,
        column_names: Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        owner = "NumpySlicesDataset"
        if not isinstance(data, Mapping):
            columns = data if isinstance(data, tuple) else (data,)
            data = {f"column_{i}": column for i, column in enumerate(columns)}
        names = column_list(owner, column_names or list(data))
        if set(names) == set(data):  # keys in another order still name their own arrays
            data = {name: data[name] for name in names}
        arrays = [
            np.ascontiguousarray(column) if isinstance(column, np.memmap) else as_value(column)
            for column in data.values()
        ]
        shapes = [np.shape(array) for array in arrays]
        if len(names) != len(arrays):
            raise ValueError(
                f"{owner}: got {len(arrays)} columns for the names {names}. "
                "Pass several columns as a tuple or a dict; a list is one column."
            )
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1 or shapes[0][0] == 0:
            raise ValueError(f"{owner}: columns need the same, non-zero length, got {shapes}.")
        sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
        super().__init__(names, sampled(owner, array_table(arrays), *sampling), Traits())
