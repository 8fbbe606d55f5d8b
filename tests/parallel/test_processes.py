"""Two real processes on loopback, and MindSpore's data-parallel names in one."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import cellnet as cn
from cellnet import communication, mint, nn, ops
from tests.parallel import worker
from tests.parallel.programs import losses, training_step

ROOT = Path(__file__).parents[2]
LAUNCH = [sys.executable, "-m", "cellnet.parallel"]
SECONDS_TO_END = 10  # after another process has failed


def launch(folder, scenario, *commands):
    """Run launchers side by side, and return their statuses, their output and when they ended."""
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "PYTHONPATH": str(ROOT),
        "XLA_FLAGS": "--xla_backend_optimization_level=0",  # compiling is most of the time
    }
    with ExitStack() as stack:
        log, launchers = stack.enter_context(open(folder / "log", "w")), []
        for options in commands:
            command = [*LAUNCH, *options, worker.__file__, scenario, str(folder)]
            launcher = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            stack.enter_context(launcher)
            stack.callback(launcher.terminate)  # it then ends its own children
            launchers.append(launcher)
        statuses = [launcher.wait(timeout=200) for launcher in launchers]
    ended, output = time.time(), (folder / "log").read_text()
    results = [folder / f"{scenario}{rank}.json" for rank in (0, 1)]
    assert all(each.exists() for each in results), output
    return statuses, output, ended, [json.loads(each.read_text()) for each in results]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One run on one host, in which a process is killed, and one on "two hosts" that resumes it."""
    pytest.importorskip("orbax.checkpoint")
    folder = tmp_path_factory.mktemp("runs")
    first = launch(folder, "first", ["--processes=2"])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        hosts = ["--processes=1", "--hosts=2", f"--coordinator=127.0.0.1:{probe.getsockname()[1]}"]
    second = launch(folder, "second", [*hosts, "--host-rank=0"], [*hosts, "--host-rank=1"])
    return folder, first, second


@pytest.fixture(autouse=True)
def alone_on_the_cpu():
    with cn.using_device("cpu"):
        yield
    cn.reset_auto_parallel_context()


def adaptive_sum(a, b):
    return (1 - a @ b / (2 * a @ a)) * a + (1 - a @ b / (2 * b @ b)) * b


def check_adaptive_training(found):
    (a, next_a), (b, next_b) = (worker.adaptive_rows(rank)[:, 0] for rank in (0, 1))
    moves = {
        "gradients": 1.9 * adaptive_sum(a, b) + adaptive_sum(next_a, next_b),
        "steps": adaptive_sum(a, b) + adaptive_sum(0.9 * a + next_a, 0.9 * b + next_b),
        "overflow": 0 * a,
        "team": 1.9 * (a + b) + next_a + next_b,
    }
    for name, move in moves.items():
        np.testing.assert_allclose(found[name], -0.5 * move, rtol=1e-5, err_msg=name)


def test_two_processes_give_the_results_of_one_and_survive_a_kill(runs, graph_mode):
    # One test, so that no runner starts the processes twice.
    folder, (statuses, output, ended, first), second = runs
    expected = losses(training_step(), range(20))

    for rank, found in enumerate(first):
        for message in found["collectives"].pop("unlike"):
            assert f"the processes [{1 - rank}] are not" in message
        assert found["collectives"] == {
            "sum": [3, -6],
            "max": [2, -2],
            "gather": [1, -2, 2, -4],
            "scatter": [[3], [-6]][rank],
            "broadcast": [[2, -4], [2**40 + 2, 2**40 - 4], [True, False]],
            "gradient": [[4, -8], [8, -16]][rank],  # of the sum of both processes' results
        }
        assert found["in place"] == {
            "all_reduce": [[1.5, 10], [1.5, 20]][rank],
            "reduce": [[1, 10], [3, 20]][rank],
            "broadcast": [[2, 10], [2, 20]][rank],
            "all_gather": [1, 2],
            "gather": [[1, 10], [1, 2]][rank],
            "scatter": [[2, 10], [20, 20]][rank],
            "reduce_scatter": [[3, 10], [30, 20]][rank],
            "reduce_scatter_tensor": [[30, 10], [-60, 20]][rank],
            "all_gather_into_tensor": [[10, 10], [10, 20]][rank],
        }
        check_adaptive_training(found["adaptive"])
    assert first[0]["adaptive"] == first[1]["adaptive"]
    np.testing.assert_allclose(np.mean([each["losses"] for each in first], 0), expected, rtol=1e-5)
    whole = np.concatenate(worker.normalized_training(nn.BatchNorm1d, lambda rows: rows))
    mint_whole = np.concatenate(worker.normalized_training(mint.nn.BatchNorm1d, lambda rows: rows))
    for found in first:
        for key in ("norm", "eager norm"):
            np.testing.assert_allclose(np.concatenate(found[key]), whole, atol=1e-5)
        np.testing.assert_allclose(np.concatenate(found["mint norm"]), mint_whole, atol=1e-5)
        assert found["restored"]
        assert found["recordings"] == 2  # the gradients and the update, once each

    killed_at, before = json.loads((folder / "killed").read_text())
    assert statuses[0] != 0 and "Gloo" in output
    assert ended - killed_at < SECONDS_TO_END
    np.testing.assert_allclose(before, expected[:13], rtol=1e-5)

    statuses, output, ended, resumed = second
    cn.set_seed(5)
    weight = worker.wide_weight()[:, ::9999].tolist()
    for rank, found in enumerate(resumed):
        assert (found["resumed"], found["shard"]) == (10, [8, 16])
        np.testing.assert_allclose(found["losses"], expected[10:], rtol=1e-5)
        assert (found["blocks"], found["weight"]) == ([2 * rank, 2 * rank + 1], weight)
        saved = cn.load_checkpoint(folder / f"whole{rank}.safetensors")
        assert (saved["head.weight"].tolist(), found["unique"]) == (found["head"], [0, 1, 2, 3])
        assert found["joined"] == [list(range(rows)) for rows in (6, 4, 3, 1)]
        np.testing.assert_allclose(np.concatenate(found["norm"]), whole, atol=1e-5)
        assert "different values for one tensor" in found["mixed"]
        assert "one shape and dtype" in found["unlike"]
    assert statuses == [1, 1] and "a mistake in one process" in output
    assert ended - (folder / "second1.json").stat().st_mtime < SECONDS_TO_END


def test_a_process_alone_is_a_run_of_one(mode):
    communication.init()
    assert (communication.get_rank(), communication.get_group_size()) == (0, 1)
    cn.context.set_auto_parallel_context(
        parallel_mode=cn.ParallelMode.DATA_PARALLEL, gradients_mean=True, device_num=1
    )
    found = worker.normalized_training(nn.SyncBatchNorm, lambda rows: rows)
    cn.reset_auto_parallel_context()
    assert cn.get_auto_parallel_context("parallel_mode") == "stand_alone"
    assert found == worker.normalized_training(nn.BatchNorm1d, lambda rows: rows)
    x = cn.Tensor([1.0, 2.0])
    assert ops.AllReduce()(x).tolist() == ops.AllGather()(x).tolist() == [1, 2]
    cn.jit(lambda x: mint.distributed.all_reduce(x, async_op=True).wait(), fullgraph=True)(x)
    assert nn.DistributedGradReducer([], True, 4)((x,))[0].tolist() == [0.25, 0.5]


def test_what_cellnet_lacks_is_refused(monkeypatch):
    for options in [
        {"parallel_mode": cn.ParallelMode.SEMI_AUTO_PARALLEL},
        {"parallel_mode": "auto_parallel"},
        {"parallel_mode": "hybrid_parallel"},
        {"pipeline_stages": 2},
        {"full_batch": True},
    ]:
        with pytest.raises(NotImplementedError, match=r"cellnet\.parallel\.Mesh"):
            cn.set_auto_parallel_context(gradients_mean=True, **options)
    assert cn.get_auto_parallel_context("gradients_mean") is False
    with pytest.raises(NotImplementedError, match="the only group"):
        ops.AllReduce(group="pair")
    assert communication.get_group_size("hccl_world_group") == 1
    with pytest.raises(RuntimeError, match="data_parallel"):
        nn.AdaSumByGradWrapCell(nn.SGD([cn.Parameter(1.0)]))
    with pytest.raises(ValueError, match=r"needs the tensors \['float32\[2\]'\], got \[\]"):
        mint.distributed.all_gather([], ops.ones(2))
    with pytest.raises(ValueError, match="rank 0 of 1"):
        mint.distributed.init_process_group(world_size=8)

    cn.set_auto_parallel_context(parallel_mode="data_parallel", device_num=8)
    with pytest.raises(ValueError, match="device_num was set to 8, but it is 1"):
        training_step()
    monkeypatch.setenv("MS_WORKER_NUM", "8")
    with pytest.raises(RuntimeError, match=r"python -m cellnet\.parallel"):
        communication.init()
