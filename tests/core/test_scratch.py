import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cellnet.core.scratch import LARGEST_REUSED, SMALLEST_PART, scratch_options
from cellnet.kernels.target import CPU_COMPILER_OPTIONS, materialized


def chain(x):
    for _ in range(6):
        x = materialized(jnp.roll(x, 1, 0) * 2)
    return x.max()


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.complex64])
@pytest.mark.parametrize("rows", [1, 11, 20, 40])
def test_parts_are_reusable_and_cost_no_memory(rows, dtype, capfd):
    lowered = jax.jit(chain).lower(jax.ShapeDtypeStruct((rows, 1 << 18), dtype))
    options = scratch_options(lowered.as_text())
    megabytes = rows * (2 if dtype is np.complex64 else 1)
    assert bool(options) == (megabytes < 25)
    assert all(SMALLEST_PART <= part < LARGEST_REUSED for part in options.values())
    program = lowered.compile(CPU_COMPILER_OPTIONS | options)
    assert program.memory_analysis().temp_size_in_bytes >> 20 <= 2 * megabytes
    assert not capfd.readouterr().err
