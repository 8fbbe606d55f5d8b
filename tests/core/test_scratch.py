import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cellnet as cn
from cellnet.core import compiler, scratch
from cellnet.core.scratch import LARGEST_REUSED, SMALLEST_PART, parts
from cellnet.kernels.target import CPU_COMPILER_OPTIONS, materialized
from cellnet.support.disk_cache import DiskCache


def chain(x):
    for _ in range(6):
        x = materialized(jnp.roll(x, 1, 0) * 2)
    return x[0, 0]


@pytest.mark.parametrize(
    ("rows", "dtype"),
    [(1, np.float32), (20, np.float32), (40, np.float32), (20, jnp.bfloat16), (11, np.complex64)],
)
def test_parts_are_reusable_and_cost_no_memory(rows, dtype, capfd):
    lowered = jax.jit(chain).lower(jax.ShapeDtypeStruct((rows, 1 << 18), dtype))
    options = parts(lowered.as_text())
    megabytes = rows * (2 if dtype is np.complex64 else 1)
    assert bool(options) == (megabytes < 25)
    assert all(SMALLEST_PART <= part < LARGEST_REUSED for part in options.values())
    program = lowered.compile(CPU_COMPILER_OPTIONS | options)
    assert program.memory_analysis().temp_size_in_bytes >> 20 <= 2 * megabytes
    assert not capfd.readouterr().err


def test_a_pooling_gradient_whose_arrays_xla_enlarges_is_compiled_quietly(capfd):
    def pooled(x):
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 1, 3, 3), (1,) * 4, "SAME").sum()

    lowered = jax.jit(jax.grad(pooled)).lower(jax.ShapeDtypeStruct((16, 64, 48, 48), np.float32))
    lowered.compile(CPU_COMPILER_OPTIONS | parts(lowered.as_text()))
    assert not capfd.readouterr().err


def test_a_large_program_is_stored_whole_and_later_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "user_cache", lambda: DiskCache(tmp_path))
    monkeypatch.setattr(scratch, "_SECONDS_A_BYTE", 1.0)
    compile, cut = jax.stages.Lowered.compile, []

    def noted(lowered, options):
        cut.append("xla_multiheap_size_constraint_per_heap" in options)
        return compile(lowered, options)

    def wide(x: jax.Array):
        copies = materialized([jnp.full((8, 1 << 18), x * n) for n in range(6)])
        return sum(copies).max()

    x = cn.Tensor(2.0)
    monkeypatch.setattr(jax.stages.Lowered, "compile", noted)
    first, second = cn.ops.op(wide), cn.ops.op(wide)
    assert (first(x).item(), second(x).item(), cut) == (30, 30, [False])
    assert (second(x).item(), second(x).item(), cut) == (30, 30, [False, True])


def test_a_step_keeps_its_state_across_the_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "user_cache", lambda: DiskCache(tmp_path))
    monkeypatch.setattr(compiler, "mapping_seconds", lambda compiled: 1e9)
    weight = cn.Parameter(np.ones(3), device="cpu")
    step = cn.jit(lambda: (weight.add_(2.0**-40) * 7).sum())
    before = weight.clone()
    assert [step().item() for _ in range(3)] == [21 * (1 + n * 2.0**-40) for n in (1, 2, 3)]
    assert before.tolist() == [1] * 3
