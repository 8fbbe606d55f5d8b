"""Sampling the rows of files that hold one record after another."""

import enum
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from cellnet.dataset._rows import Positions, Row, Table
from cellnet.dataset._run import Run
from cellnet.dataset._samplers import Sampled, sampled


class Shuffle(enum.StrEnum):
    """What takes a new order in every epoch: nothing, all rows, or only the files."""

    FALSE = "false"
    GLOBAL = "global"
    FILES = "files"


def sampled_records(
    owner: str,
    paths: Sequence[Path],
    counts: Sequence[int],
    read: Callable[[int], Row],
    num_samples: int | None,
    shuffle: Shuffle | bool,
    num_shards: int | None,
    shard_id: int | None,
) -> Sampled:
    """Sample the rows of files that hold ``counts`` each. ``read`` numbers them throughout."""
    if not sum(counts):
        raise ValueError(f"{owner}: there are no rows in {', '.join(map(str, paths[:3]))}.")
    table = Table(sum(counts), lambda at: [read(index) for index in at.tolist()])
    by_file: list[Positions] = np.split(np.arange(table.size), np.cumsum(counts)[:-1])

    def open_table(run: Run) -> Table:
        if shuffle != Shuffle.FILES:
            return table
        order = run.order_rng(0).permutation(len(counts))
        return table.select(np.concatenate([by_file[at] for at in order]))

    rows = shuffle == Shuffle.GLOBAL if isinstance(shuffle, Shuffle) else shuffle
    return sampled(owner, open_table, num_samples, rows, None, num_shards, shard_id)
