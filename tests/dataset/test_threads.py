import signal
import threading
import time

import numpy as np
import pytest

from cellnet import dataset as ds
from cellnet.dataset import _threads, transforms, vision


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("cellnet-data")]


def numbers(n=1000):
    return ds.GeneratorDataset(range(n), ["x"], shuffle=False)


def rows(data):
    return data.create_tuple_iterator(output_numpy=True)


def test_arrays_are_batched_without_a_thread():
    running = rows(ds.NumpySlicesDataset(np.arange(99)).map(transforms.TypeCast(float)).batch(2))
    next(running)
    assert not workers()


def test_prefetch_works_ahead_but_only_so_far():
    made, full = [], threading.Event()

    def source():
        for i in range(100):
            made.append(i)
            if i == 3:
                full.set()
            yield i

    ds.config.set_prefetch_size(3)
    running = rows(ds.GeneratorDataset(source, ["x"]))
    next(running)
    assert full.wait(10)
    running.stop()
    assert made == [0, 1, 2, 3]


def test_an_abandoned_iterator_leaves_no_thread():
    for _ in rows(numbers()):
        assert workers()
        break
    assert not workers()


def test_a_source_that_is_its_own_iterator_is_not_read_ahead():
    cursor = iter(range(100))
    next(rows(ds.GeneratorDataset(cursor, ["x"])))
    assert next(cursor) == 1


@pytest.mark.parametrize("error", [KeyError, StopIteration, SystemExit])
def test_a_workers_error_reaches_the_caller(monkeypatch, error):
    def fail(x):
        if x == 40:
            raise error("row 40")
        return x

    monkeypatch.setattr(_threads, "_WORTH_A_THREAD_SECONDS", 0)
    with pytest.raises(RuntimeError if error is StopIteration else error):
        list(rows(numbers().map(fail, num_parallel_workers=3).batch(16)))
    assert not workers()


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_interrupts_a_stuck_source_and_keeps_the_position(monkeypatch):
    consumed, release = threading.Event(), threading.Event()

    def source():
        yield 0
        consumed.wait(10)
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(10)
        yield 1

    monkeypatch.setattr(_threads, "_GRACE_SECONDS", 0.01)
    data = ds.GeneratorDataset(source, ["x"])
    with pytest.raises(KeyboardInterrupt):
        for _ in rows(data):
            consumed.set()
    (stuck,) = workers()
    release.set()
    stuck.join(10)
    assert not workers() and data.state_dict()["step"] == 1


def test_results_do_not_depend_on_the_worker_count(monkeypatch):
    monkeypatch.setattr(_threads, "_WORTH_A_THREAD_SECONDS", 0)
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)
    steps = [vision.RandomResizedCrop(6), vision.RandomColorAdjust(0.4), vision.CutOut(2)]
    ds.set_seed(3)
    one, four = (
        next(rows(ds.NumpySlicesDataset(images).map(steps, num_parallel_workers=n).batch(40)))[0]
        for n in (1, 4)
    )
    np.testing.assert_array_equal(one, four)


def test_workers_really_run_together(monkeypatch):
    monkeypatch.setattr(_threads, "_WORTH_A_THREAD_SECONDS", 0)
    meeting = threading.Barrier(3, timeout=10)
    data = numbers(4).map(lambda x: meeting.wait() if x else -1, num_parallel_workers=3)
    assert sorted(next(rows(data.batch(4)))[0]) == [-1, 0, 1, 2]


def test_a_source_meant_for_processes_is_called_from_one_thread(monkeypatch):
    class Source:
        def __len__(self):
            return 32

        def __getitem__(self, index):
            return threading.get_ident()

    monkeypatch.setattr(_threads, "_WORTH_A_THREAD_SECONDS", 0)
    data = ds.GeneratorDataset(Source(), ["x"], num_parallel_workers=4).batch(32)
    assert len(set(next(rows(data))[0].tolist())) == 1
