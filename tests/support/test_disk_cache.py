import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from cellnet import ops
from cellnet.core import compiler
from cellnet.support.disk_cache import DiskCache, user_cache

PROGRAM = """
import jax, cellnet as cn
compiles = []
jax.monitoring.register_event_duration_secs_listener(
    lambda name, *_, **__: compiles.append(name) if "backend_compile" in name else None
)
a, b = cn.Tensor([2.0]), cn.Tensor([5.0])
first = cn.grad(lambda a, b: a * b, 0)(a, b)
second = cn.grad(lambda a, b: a * b, 1)(a, b)
print(first.item(), second.item(), cn.jit(lambda x: x * 3 + 1)(a).item(), bool(compiles))
"""


def run(folder):
    environment = {**os.environ, "CELLNET_CACHE_DIR": str(folder)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True)
    return done.stdout.decode().strip() or done.stderr.decode()


def test_a_second_process_compiles_nothing_and_survives_damage(tmp_path):
    assert run(tmp_path) == "5.0 2.0 7.0 True"
    assert run(tmp_path) == "5.0 2.0 7.0 False"
    first, second, *others = sorted((tmp_path / "programs").iterdir())
    first.write_bytes(second.read_bytes())
    for path in [second, *others]:
        path.write_bytes(path.read_bytes()[:-9])
    assert run(tmp_path) == "5.0 2.0 7.0 True"


def test_programs_that_differ_only_inside_a_large_constant_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "user_cache", lambda: DiskCache(tmp_path))
    for middle in (1, 2):
        table = np.arange(100_000.0)
        table[50_000] = middle

        @ops.op
        def shifted(x: jax.Array, table=table):
            return x + table

        np.testing.assert_array_equal(shifted(ops.zeros(())).asnumpy(), table)


def test_the_least_recently_used_go_first(tmp_path):
    cache = DiskCache(tmp_path, limit=10_000)
    for number in range(40):
        cache.store(str(number), os.urandom(1000))
        os.utime(tmp_path / f"{number}.program", (number, number))
        assert cache.load("0") is not None
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 11_000
    assert cache.load("1") is None
    assert cache.load("39") is not None


def test_a_folder_that_vanishes_is_no_error(tmp_path):
    cache = DiskCache(tmp_path / "gone")
    cache.store("key", b"data")
    assert cache.load("key") is None


@pytest.mark.parametrize("shared", ["programs", "."])
def test_a_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch, shared):
    monkeypatch.setenv("CELLNET_CACHE_DIR", str(tmp_path))
    assert user_cache.__wrapped__() is not None
    (tmp_path / shared).chmod(0o777)
    assert user_cache.__wrapped__() is None
