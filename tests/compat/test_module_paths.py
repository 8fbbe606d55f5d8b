import importlib
import os
import pickle
import signal
import sys
import warnings

import numpy as np
import pytest

import cellnet as cn
from cellnet import nn, ops
from cellnet.compat import importer
from cellnet.compat.module_paths import HOMES


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(importer._Finder, "packages", importer._Finder.packages)
    cn.compat.install()
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "mindspore"]:
        del sys.modules[name]


def test_every_path_is_one_module_under_both_names(installed):
    for path in HOMES.keys() - {"", "version"}:
        module = importlib.import_module(f"cellnet.{path}")
        assert importlib.import_module(f"mindspore.{path}") is module
        assert module.__name__ == module.__spec__.name == f"cellnet.{path}"
        attribute = cn
        for part in path.split("."):
            attribute = getattr(attribute, part)
        assert attribute is module
        assert all(hasattr(module, name) for name in dir(module))


def test_a_program_imports_mindspore(installed):
    import mindspore as ms
    import mindspore.common.dtype as mstype
    import mindspore.ops.functional as F
    from mindspore import Model, Tensor
    from mindspore.nn.optim.momentum import Momentum
    from mindspore.ops.operations import _inner_ops
    from mindspore.train.callback import LossMonitor
    from mindspore.train.serialization import context, load_checkpoint
    from mindspore.train.summary import SummaryRecord

    assert (Model, Tensor, Momentum) == (cn.Model, cn.Tensor, nn.Momentum)
    assert (mstype.float32, F.relu, context) == (cn.float32, ops.relu, cn.context)
    assert (LossMonitor, load_checkpoint) == (ms.LossMonitor, cn.load_checkpoint)
    assert SummaryRecord is cn.SummaryRecord and callable(cn.summary)
    assert issubclass(_inner_ops.GpuConvertToDynamicShape, ms.ops.Primitive)
    assert ms.__version__ == ms.version.__version__ == "2.10.0"
    assert cn.version.__version__ == cn.__version__ != ms.__version__
    assert pickle.loads(b"cmindspore.common.tensor\nTensor\n.") is Tensor
    with pytest.raises(ModuleNotFoundError, match=r"lacks mindspore\.nn\.optin.*'nn\.optim'"):
        import mindspore.nn.optin  # noqa: F401


def test_a_graph_that_names_mindspore_compiles_once(installed):
    import mindspore as ms

    function = ms.jit(lambda x: ms.ops.function.math_func.neg(x).astype(ms.common.dtype.int8))
    with warnings.catch_warnings(action="error", category=cn.FallbackWarning):
        assert [function(ms.Tensor(x)).item() for x in (1, 2, 3)] == [-1, -2, -3]


def test_a_star_import_of_a_path():
    scope = {}
    exec("from cellnet.train.callback import *", scope)
    assert scope["Callback"] is cn.train.Callback


def test_install_refuses_to_mix_with_mindspore(monkeypatch):
    monkeypatch.setitem(sys.modules, "mindspore", object())
    with pytest.raises(RuntimeError, match="already imported"):
        cn.compat.install()


@pytest.mark.parametrize(
    ("code", "error", "nearest"),
    [
        ("cn.Tenser", AttributeError, "Tensor"),
        ("nn.Conv2D", AttributeError, "Conv2d"),
        ("ops.functional.soft_max", AttributeError, "softmax"),
        ("cn.dataset.vision.Resise", AttributeError, "Resize"),
        ("cn.Tensor(1).as_numpy", AttributeError, "asnumpy"),
        ("from cellnet.nn import Densee", ImportError, "Dense"),
        ("from cellnet.nn.optim import Adamm", ImportError, "Adam"),
    ],
)
def test_a_missing_name_suggests_the_nearest(code, error, nearest):
    with pytest.raises(error, match=f"Did you mean .*'{nearest}'"):
        exec(code)


def test_composite_names_take_tuples():
    ones = ops.composite.ones_like((cn.Tensor([2.0, 3.0]), [5]))
    assert ones[0].tolist() == [1, 1] and ones[1] == [1]


def test_names_that_model_zoos_import():
    from cellnet.nn.loss.loss import _Loss
    from cellnet.nn.wrap.cell_wrapper import _VirtualDatasetCell

    from cellnet.parallel import set_algo_parameters

    with pytest.raises(ValueError, match="fully_use_devices"):
        set_algo_parameters(fully_use_device=True)
    x, loss = cn.Tensor([1.0, 3, 5, 7]), nn.MSELoss()
    for split in (nn.PipelineCell(loss, 2), nn.MicroBatchInterleaved(loss)):
        assert _VirtualDatasetCell(split)(x, x * 0).item() == (1 + 9) / 2 + (25 + 49) / 2
    assert isinstance(loss, _Loss)
    [halved] = cn.amp._grad_unscale_map(4.0, cn.amp._grad_scale_map(2.0, (x,)))
    assert halved.tolist() == [0.5, 1.5, 2.5, 3.5]
    assert isinstance(cn.dataset.NumpySlicesDataset([1]).batch(1), cn.dataset.BatchDataset)
    assert cn.mint.vdot(cn.Tensor([1j, 2]), cn.Tensor([1j, 3])).item() == 7


def test_hints_for_automatic_parallelism():
    from cellnet.parallel.nn import GradAccumulation

    layout = cn.Layout((2, 2), ("dp", "mp"))
    assert cn.shard(ops.relu, (layout("dp", "None"),)) is ops.relu
    with pytest.raises(ValueError, match="'dp', 'mp', 'None', got 'tp'"):
        layout(("dp", "tp"))
    assert GradAccumulation(nn.ReLU(), 2)(cn.Tensor([1.0, 2.0])).tolist() == [3]


def test_merging_slices():
    slices = [cn.Parameter(rows, "w", False) for rows in ([[1.0]], [[2.0], [3.0]])]
    merged = cn.train.merge_sliced_parameter(slices)
    assert (merged.tolist(), merged.name, merged.requires_grad) == ([[1], [2], [3]], "w", False)
    with pytest.raises(ValueError, match="one name"):
        cn.merge_sliced_parameter([merged, cn.Parameter([[0.0]], "b")])
    with pytest.raises(TypeError, match="layout from build_searched_strategy"):
        cn.train.serialization.merge_sliced_parameter(slices, {"w": [[2, 1]]})


def test_a_slot_takes_the_name_of_its_weight():
    weight, slot = cn.Parameter([1.0], "w", False), cn.Parameter([0.0])
    slot.param_info = weight.param_info.clone()
    slot.name = f"m.{slot.name}"
    assert (slot.name, slot.requires_grad, slot.item(), weight.name) == ("m.w", False, 0, "w")


def test_get_grad():
    weight = cn.Parameter([3.0], name="w")
    gradients = cn.grad(lambda x, y: x * y * weight, (0, 1), [weight], return_ids=True)
    found = gradients(cn.Tensor([2.0]), cn.Tensor([5.0]))
    assert [cn.get_grad(found, key).item() for key in (0, 1, weight)] == [15, 6, 10]
    with pytest.raises(ValueError, match="no gradient"):
        cn.get_grad(found, 2)


def test_the_profiler_writes_a_trace(tmp_path):
    profiler = cn.Profiler(output_path=tmp_path)
    cn.Tensor(1.0) + 1
    profiler.analyse()
    assert list(tmp_path.rglob("*.xplane.pb"))


def test_a_signal_saves_and_stops_training(tmp_path):
    steps = []

    def interrupt(context):
        steps.append(context.original_args().cur_step_num)
        os.kill(os.getpid(), signal.SIGUSR1)

    net = nn.Dense(1, 1)
    rows = cn.dataset.NumpySlicesDataset((np.ones((4, 1), "f"),) * 2, ["x", "y"]).batch(1)
    callbacks = [
        cn.LambdaCallback(on_train_step_begin=interrupt),
        cn.OnRequestExit(directory=tmp_path, sig=signal.SIGUSR1),
    ]
    cn.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params())).train(2, rows, callbacks)
    assert steps == [1]
    assert cn.load_checkpoint(tmp_path / "Net_train.ckpt")["bias"].item() == net.bias.item()
    assert signal.getsignal(signal.SIGUSR1) is signal.SIG_DFL


@pytest.mark.parametrize(
    "older",
    [
        "compat.operators.arrays.Tril",
        "compat.operators.math.L2Normalize",
        "core.context.set_context",
        "dataset._files.MnistDataset",
        "dataset._records.CSVDataset",
        "dataset._sources.Schema",
        "dataset._stages.BatchInfo",
        "experimental.optim._optimizers.Optimizer",
        "graph.shapes.TensorInfo",
        "ops._reordering.depth_to_space",
    ],
)
def test_older_pickles_find_what_has_moved(older):
    module, _, name = older.rpartition(".")
    found = pickle.loads(f"ccellnet.{module}\n{name}\n.".encode())
    assert found.__name__ == name and found.__module__ != f"cellnet.{module}"


def test_private_helpers_of_training_loops():
    from cellnet.train.callback import _CallbackManager
    from cellnet.train.serialization import _update_param

    heard, weight = [], cn.Parameter([1.0])
    with _CallbackManager([cn.train.LambdaCallback(on_train_step_end=heard.append)] * 2) as both:
        both.on_train_step_end("context")
    _update_param(weight, cn.Parameter(cn.Tensor([2.0], cn.float16)))
    assert (heard, weight.item(), weight.dtype) == (["context"] * 2, 2, cn.float32)
