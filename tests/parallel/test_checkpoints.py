"""Sharded checkpoints, across meshes."""

import numpy as np
import pytest

import cellnet as cn
from cellnet import nn, ops
from cellnet.parallel import Checkpoints, Mesh, shard_shape

pytest.importorskip("orbax.checkpoint")


class State(nn.Cell):
    def __init__(self, rows=8):
        super().__init__()
        self.dense = nn.Dense(4, rows)
        self.half_width = nn.Dense(4, 4, has_bias=False, dtype=cn.bfloat16)
        self.wide = cn.Parameter(np.random.randint(2**50, size=4))
        self.scalar = cn.Parameter(np.random.rand())
        self.empty = cn.Parameter(np.zeros((0, 4), np.float32))


def values(cell):
    return {each.name: (each.dtype, each.tolist()) for each in cell.get_parameters()}


def made_on(device, **options):
    with cn.using_device(device):
        return State(**options)


def test_a_checkpoint_restores_on_another_mesh_and_on_one_device(tmp_path):
    saved = made_on(Mesh(data=4, fully_sharded=True, kind="cpu"))
    ops.rand_like(saved.dense.bias)
    Checkpoints(tmp_path, saved).save(7)
    noise = ops.rand_like(saved.dense.bias).tolist()
    columns = Mesh(model=2, rules={"weight": (None, "model")}, kind="cpu")
    for device, shape in [(columns, (8, 2)), ("cpu", (8, 4))]:
        restored = made_on(device)
        assert Checkpoints(tmp_path, restored).restore() == 7
        assert values(restored) == values(saved)
        assert shard_shape(restored.dense.weight) == shape
        assert ops.rand_like(restored.dense.bias).tolist() == noise


def test_the_latest_are_kept_and_none_is_overwritten(tmp_path):
    state = State()
    checkpoints = Checkpoints(tmp_path, state, keep=2)
    assert checkpoints.restore() == 0
    for step in (1, 2, 3):
        state.scalar.set_data(step)
        checkpoints.save(step)
    with pytest.raises(ValueError, match="already has step 3"):
        checkpoints.save(3)
    with pytest.raises(ValueError, match=r"has steps \[2, 3\], got 1"):
        checkpoints.restore(1)
    assert (checkpoints.restore(2), state.scalar.item()) == (2, 2)

    part = nn.Cell()
    part.dense = nn.Dense(4, 8)
    Checkpoints(tmp_path, part).restore()
    assert values(part.dense) == values(state.dense)

    other = State(rows=12)
    before = values(other)
    with pytest.raises(ValueError, match=r"'dense.weight' is float32\[12, 4\] here, but float32"):
        Checkpoints(tmp_path, other).restore()
    assert values(other) == before
    with pytest.raises(ValueError, match="two parameters are named"):
        Checkpoints(tmp_path, state, other).save(9)


def test_a_numbered_folder_of_the_users_is_not_taken_for_an_old_checkpoint(tmp_path):
    (tmp_path / "1").mkdir()
    with pytest.raises(ValueError, match="holds a folder 1 that is not a checkpoint"):
        Checkpoints(tmp_path, State(), keep=1).save(2)
    assert [each.name for each in tmp_path.iterdir()] == ["1"]


def test_a_damaged_checkpoint_is_named_and_changes_nothing(tmp_path):
    Checkpoints(tmp_path, State()).save(1)
    for file in tmp_path.glob("1/parameters/**/d/*"):
        file.write_bytes(b"")
    state = State()
    before = values(state)
    with pytest.raises(ValueError, match=r"step 1 of .* is damaged"):
        Checkpoints(tmp_path, state).restore()
    assert values(state) == before
