"""What each stage of a pipeline does to a pass."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cellnet.dataset._rows import Pass, Positions, Row, Stream, Table, dense_table, resized, unknown
from cellnet.dataset._run import Run, call_seeded
from cellnet.dataset._threads import spread

T = TypeVar("T")


def map_blocks(source: Pass, function: Callable[[Row], Row]) -> Table | None:
    """Apply a function of stacked rows, if ``source`` can supply them."""
    if isinstance(source, Stream) or (block := source.block) is None:
        return None
    return dense_table(source.size, lambda at: function(block(at)))


def map_rows(source: Pass, function: Callable[[Row], Row], key: int = 0, workers: int = 1) -> Pass:
    """Apply ``function`` to each row, seeded by ``key`` and the row's position."""
    if isinstance(source, Table):
        return map_table(source, function, key, workers)
    rows = (call_seeded(key + i, function, row) for i, row in enumerate(source.rows))
    return Stream(source.size, rows)


def map_table(source: Table, function: Callable[[Row], Row], key: int, workers: int) -> Table:
    """Do as ``map_rows``, on up to ``workers`` threads."""

    def apply(numbered: tuple[int, Row]) -> Row:
        return call_seeded(key + numbered[0], function, numbered[1])

    def rows(at: Positions) -> list[Row]:
        return spread(apply, list(zip(at.tolist(), source.rows(at), strict=True)), workers)

    return Table(source.size, rows, chunk=source.chunk)


def shuffle(source: Pass, buffer_size: int, rng: np.random.Generator) -> Pass:
    """Draw rows from a sliding buffer. A table shuffles only its positions."""
    if isinstance(source, Stream):
        return Stream(source.size, _through_buffer(source.rows, buffer_size, rng))
    if buffer_size >= source.size:
        return source.select(rng.permutation(source.size))
    order = _through_buffer(range(source.size), buffer_size, rng)
    return source.select(np.fromiter(order, np.intp))


def _through_buffer(items: Iterable[T], size: int, rng: np.random.Generator) -> Iterator[T]:
    rest = iter(items)
    buffer = list(itertools.islice(rest, size))
    slots = (slot for _ in itertools.count() for slot in rng.integers(size, size=1024).tolist())
    for item, slot in zip(rest, slots, strict=False):
        yield buffer[slot]
        buffer[slot] = item
    for slot in rng.permutation(len(buffer)).tolist():
        yield buffer[slot]


def take(source: Pass, count: int) -> Pass:
    """Keep the first ``count`` rows."""
    if isinstance(source, Table):
        return source.select(np.arange(min(count, source.size)))
    size = None if source.size is None else min(count, source.size)
    return Stream(size, itertools.islice(source.rows, count))


def skip(source: Pass, count: int) -> Pass:
    """Drop the first ``count`` rows."""
    if isinstance(source, Table):
        return source.select(np.arange(count, source.size))
    return Stream(resized(source.size, lambda size: max(size - count, 0)), source.read(count))


def pick(source: Pass, positions: Positions) -> Pass:
    """Keep the rows at ``positions``: in that order from a table, as they come from a stream."""
    if isinstance(source, Table):
        return source.select(positions)
    wanted = set(positions.tolist())
    rows = enumerate(itertools.islice(source.rows, max(wanted) + 1))  # it may be endless
    return Stream(len(wanted), (row for i, row in rows if i in wanted))


def keep(source: Pass, predicate: Callable[[Row], Any], run: Run, stage: int) -> Pass:
    """Keep the rows that satisfy ``predicate``. Under ``split``, its first verdicts stand."""
    key = run.noise_key(stage)
    verdicts: dict[int, bool] = run.first_time((predicate, run.order), dict)

    def is_kept(position: int, row: Row) -> bool:
        verdict = bool(call_seeded(key + position, predicate, row))
        return verdict if run.held is None else verdicts.setdefault(position, verdict)

    kept = (row for i, row in enumerate(source.read()) if is_kept(i, row))
    return Stream(unknown(source.size), kept)


def repeat(open_pass: Callable[[Run], Pass], count: int | None, run: Run) -> Pass:
    """Run ``count`` rounds, or go on for ever, each round in a new order."""
    first = open_pass(run)
    if count == 1 or (count is None and run.once):
        return first

    def rounds() -> Iterator[Row]:
        for number in itertools.islice(itertools.count(), count):
            row = None
            for row in (open_pass(run.round(number)) if number else first).read():
                yield row
            if row is None and count is None:
                return

    size = math.inf if count is None else resized(first.size, lambda size: size * count)
    return Stream(size, rounds())


def concat(sources: Sequence[Pass]) -> Pass:
    """Read the passes one after another."""
    tables = [source for source in sources if isinstance(source, Table)]
    if len(tables) < len(sources):
        return Stream(_combined(sources, sum), (row for part in sources for row in part.read()))
    starts = np.cumsum([0, *(table.size for table in tables)])

    def rows(at: Positions) -> list[Row]:
        owners = (np.searchsorted(starts, at, "right") - 1).tolist()
        found = {i: iter(tables[i].rows(at[np.equal(owners, i)] - starts[i])) for i in set(owners)}
        return [next(found[owner]) for owner in owners]

    return Table(int(starts[-1]), rows, chunk=min(table.chunk for table in tables))


def side_by_side(sources: Sequence[Pass]) -> Pass:
    """Join the columns of the passes until the shortest ends."""
    groups = zip(*(source.read() for source in sources), strict=False)
    return Stream(_combined(sources, min), ([v for row in rows for v in row] for rows in groups))


def _combined(sources: Sequence[Pass], combine: Callable[[list[float]], float]) -> float | None:
    sizes = [source.size for source in sources if source.size is not None]
    return combine(sizes) if len(sizes) == len(sources) else None
