"""Tensor and Parameter themselves, and their exchange with NumPy and JAX."""

import copy
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cellnet as cn
from cellnet import ops
from tests.modes import BOTH


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (1.5, "float32", 1.5),
        (1, "int64", 1),
        (True, "bool", True),
        (1j, "complex128", 1j),
        ([], "float32", []),
        ([(1, 2.5)], "float32", [[1, 2.5]]),
        (range(2), "int64", [0, 1]),
        (np.float64(0.1), "float64", 0.1),
        (np.array([1, 2], ">i2"), "int16", [1, 2]),
        (np.arange(4, dtype=np.uint8)[::-2], "uint8", [3, 1]),
        ([np.ones(1), np.zeros(1)], "float32", [[1], [0]]),
    ],
    ids=str,
)
def test_construction_follows_mindspore(data, dtype, values):
    for x in (cn.Tensor(data), cn.Tensor(cn.tensor(data))):
        assert (x.dtype, x.tolist()) == (dtype, values)
    x = cn.Parameter(data)
    assert (x.dtype, x.tolist()) == ("int32" if type(data) is int else dtype, values)


def test_construction_from_tensors_and_jax_arrays():
    assert cn.Tensor([cn.Tensor(1), cn.Tensor(2)]).tolist() == [1, 2]
    assert cn.Tensor(jnp.asarray(2.5), cn.int8).tolist() == 2
    assert (cn.Tensor(jnp.asarray(1.0)) * ops.ones(1, cn.float16)).dtype == cn.float32


@pytest.mark.parametrize("data", [None, "1", [[1], [2, 3]], [None], {1: 2}, 2**64, np.array(["a"])])
def test_what_is_not_numbers_is_refused(data):
    with pytest.raises(TypeError, match="Tensor: "):
        cn.Tensor(data)


@pytest.mark.parametrize("wrap", BOTH)
def test_64_bits_are_real_and_16_bits_stay_narrow(wrap):
    inputs = [cn.Tensor(2**62), cn.Tensor(2**-40, cn.float64), cn.Tensor(2**63, cn.uint64)]
    inputs += [cn.Tensor(2048, cn.float16), cn.Tensor(256, cn.bfloat16)]
    results = wrap(lambda xs: [ops.stack([x + 1])[0] for x in xs])(inputs)
    assert [each.item() for each in results] == [2**62 + 1, 1 + 2**-40, 2**63 + 1, 2048, 256]
    assert [each.asnumpy().dtype for each in results] == [x.dtype for x in inputs]
    assert jnp.ones(1).dtype == np.float32


def aligned_zeros():
    """An array that XLA could use in place."""
    memory = np.zeros(4096 + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:4096]


class Foreign:
    """Another library's array, which only offers DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "make",
    [
        cn.Tensor,
        cn.Parameter,
        cn.from_numpy,
        cn.asarray,
        cn.from_dlpack,
        lambda array: cn.from_dlpack(Foreign(array)),
        lambda array: cn.Tensor(jax.device_put(array, jax.devices("cpu")[0])),
    ],
)
def test_no_memory_is_shared_with_numpy(make):
    array = aligned_zeros()
    x = make(array)
    array[:] = 1
    x.asnumpy()[:] = 2
    np.asarray(x)[:] = 3
    assert not x.numpy().any()
    x[...] = 4
    assert (array == 1).all()


def test_a_jax_array_is_copied_before_numpy_can_write_to_it():
    memory = np.zeros((1 << 22) + 64, np.uint8)
    array = memory[-memory.ctypes.data % 64 :][: 1 << 22]
    for value in range(1, 9):
        x = cn.Tensor(jax.device_put(array, jax.devices("cpu")[0]).block_until_ready())
        array[-1] = value
        assert x.asnumpy()[-1] == value - 1


def test_no_memory_is_shared_with_jax():
    source = jnp.zeros(4)
    x = cn.Parameter(source)
    exported = x.to_jax()
    x[0] = 1  # in place
    assert source.tolist() == exported.tolist() == [0, 0, 0, 0]
    source.delete()
    x.to_jax().delete()
    assert x.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("dtype", [np.int64, np.float64, np.float16, np.bool_])
def test_dlpack_both_ways(dtype):
    array = np.array([[0, 1, 1], [1, 0, 0]], dtype)
    for source in (Foreign(array), array[:, ::2], Foreign(array.T)):
        x = cn.from_dlpack(source)
        assert x.device == "CPU"
        np.testing.assert_array_equal(np.from_dlpack(x), np.from_dlpack(source), strict=True)


def test_numpy_accepts_tensors_and_its_operators_give_tensors():
    x = cn.Tensor([1.0, 4.0])
    assert np.sqrt(x).tolist() == [1, 2] and np.stack([x, x]).shape == (2, 2)
    for result in (np.ones(2, np.float32) + x, np.float32(1) + x):
        assert isinstance(result, cn.Tensor) and result.tolist() == [2, 5]


def test_python_conversions():
    assert (int(cn.Tensor([2.9])), float(cn.Tensor(2)), "ab"[cn.Tensor(1)]) == (2, 2.0, "b")
    assert [row.tolist() for row in cn.Tensor([[1], [2]])] == [[1], [2]]
    assert f"{cn.Tensor(0.25):.1%}" == "25.0%"
    with pytest.raises(ValueError, match="exactly one element"):
        bool(ops.ones(2))
    for use in (len, list, range):
        with pytest.raises(TypeError):
            use(cn.Tensor(1.0))


def test_repr_and_str():
    with cn.using_device("native:0"):
        x = cn.Tensor([1, 2], cn.int32)
    assert (repr(x), str(x)) == ("Tensor([1, 2], shape=(2,), dtype=int32)", "[1 2]")
    assert repr(x.to("cpu:1")).endswith("dtype=int32, device='native:1')")
    assert "shape=(-1, 3)" in repr(cn.Tensor(shape=[None, 3], dtype=cn.float32))
    assert repr(cn.Parameter(x, "w")) == (
        "Parameter (name=w, shape=(2,), dtype=int32, requires_grad=True)"
    )


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_and_pickles_are_independent(twin):
    x = cn.Tensor([[1, 2]], cn.bfloat16, device="native:1")
    parameter = cn.Parameter(x, "w", requires_grad=False)
    for original in (x, x[:], parameter):
        other = twin(original)
        assert (other.tolist(), other.dtype, other.device) == ([[1, 2]], cn.bfloat16, "native:1")
        other.zero_()
        assert original.tolist() == [[1, 2]]
    assert (type(other), other.name, other.requires_grad) == (cn.Parameter, "w", False)


def test_set_data_keeps_the_object_its_dtype_and_its_shape():
    parameter = cn.Parameter(ops.zeros(2, cn.float16), "w")
    before = parameter.value()
    assert parameter.set_data(np.array([1, 2])) is parameter
    assert (parameter.tolist(), parameter.dtype, before.tolist()) == ([1, 2], cn.float16, [0, 0])
    with pytest.raises(ValueError, match=r"'w'.*needs shape \(2,\)"):
        parameter.set_data(ops.ones(3))
    parameter.data[0] = 5
    assert parameter.tolist() == [5, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[1:, [2, 0]],
        lambda x: x.index_put([cn.Tensor([0]), cn.Tensor([1])], x[1, 1]),
        lambda x: x.clone().T[0].mul_(2),
        lambda x: ops.gather(x, (x[0] > 0).long(), 1),
        lambda x: x.gather(1, (x > 1).long()),
        lambda x: ops.one_hot((x[0] > 0).long(), 3) * x[1],
        lambda x: ops.tensor_scatter_mul(x, [[0], [0]], x),
        lambda x: ops.unsorted_segment_sum(x, [1, -1], 2),
        lambda x: ops.pad(x, (2, 1), "reflect").tril().roll(1).repeat_interleave(2),
        lambda x: ops.concat(x.split(2, 1)[::-1], 1).masked_fill(x > 4, 0.5).diagonal(),
    ],
)
def test_ops_under_a_32_bit_jax_transformation(function):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)

    def total(x):
        return (function(x) ** 2).sum()

    gradient = jax.jit(jax.grad(lambda x: total(cn.Tensor(x)).to_jax()))(array)
    np.testing.assert_allclose(gradient, cn.grad(total)(cn.Tensor(array)).asnumpy(), rtol=1e-6)
    assert gradient.dtype == np.float32 and gradient.any()


def test_importing_starts_no_backend_and_changes_no_jax_setting():
    code = (
        "import jax; before = dict(jax.config.values); import cellnet\n"
        "assert before.items() <= jax.config.values.items()\n"
        "jax.config.update('jax_num_cpu_devices', 3)  # an error once a backend has started\n"
        "assert [d.jax_device for d in cellnet.devices('cpu')] == jax.devices('cpu')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["all", "any", "max", "mean", "min", "prod", "std", "sum", "var"])
def test_numpy_reduces_a_tensor(name):
    values, reduce = np.array([[1.0, 0.0], [3.0, 4.0]]), getattr(np, name)
    assert reduce(cn.Tensor(values)) == reduce(values)
    assert reduce(cn.Tensor(values), axis=0).tolist() == reduce(values, axis=0).tolist()


@pytest.mark.parametrize("function", [np.argwhere, np.flatnonzero, np.nonzero, np.transpose])
def test_numpy_gives_its_own_result_for_a_tensor(function):
    values = np.array([[1, 0], [3, 4]])
    np.testing.assert_array_equal(function(cn.Tensor(values)), function(values))


def test_numpy_joins_tensors_and_reads_a_shape_without_values():
    assert np.concatenate([cn.Tensor([1]), np.array([2])]).tolist() == [1, 2]
    assert np.shape(cn.Tensor(shape=(2, 3))) == (2, 3)
