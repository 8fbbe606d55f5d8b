import json
import random
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import cellnet as cn
from cellnet import nn, train
from cellnet.dataset import GeneratorDataset, NumpySlicesDataset
from cellnet.experimental import optim
from cellnet.train._checkpoints import read_checkpoint, values_of, write_checkpoint
from tests.train.test_callbacks import Scripted, steps
from tests.train.test_model import BATCHES, X, Y, descended, linear

pytestmark = pytest.mark.usefixtures("ctrl_c")


def noisy_run(seed, folder, data, resume_from=None, format="ckpt", **options):
    cn.set_seed(seed)
    net = nn.SequentialCell(nn.Dense(3, 3), nn.BatchNorm1d(3), nn.Dropout(p=0.5), nn.Dense(3, 1))
    model = cn.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params()), accumulation_steps=3)
    config = train.CheckpointConfig(2, keep_checkpoint_max=99, format=format)
    callbacks = [
        train.ModelCheckpoint("run", folder, config),
        train.LearningRateScheduler(lambda rate, step: rate * (1 - step / 100)),
        train.ReduceLROnPlateau("loss", patience=2, min_delta=1e9),
    ]
    model.train(4, data(), callbacks, resume_from=resume_from, **options)
    return {each.name: each.asnumpy().tobytes() for each in model.train_network.get_parameters()}


def shuffled():
    return NumpySlicesDataset((X, Y)).batch(4)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (shuffled, {}),
        (lambda: BATCHES, {"format": "safetensors"}),
        (shuffled, {"dataset_sink_mode": True, "sink_size": 6}),
    ],
)
def test_resuming_is_bit_for_bit(mode, tmp_path, data, options):
    expected = noisy_run(1, tmp_path, data, **options)
    for name in ("run-2_2", "run-2_4", "run-4_4"):
        (file,) = tmp_path.glob(f"{name}.*")
        assert noisy_run(2, tmp_path / "again", data, file, **options) == expected


def test_resuming_refuses_other_files(tmp_path):
    net, model = linear()
    cn.save_checkpoint(model.train_network, tmp_path / "plain.ckpt")
    saver = train.ModelCheckpoint("a", tmp_path, train.CheckpointConfig(saved_network=net))
    model.train(1, BATCHES, saver)
    with pytest.raises(ValueError, match="ModelCheckpoint did not write it"):
        model.train(2, BATCHES, resume_from=tmp_path / "plain.ckpt")
    with pytest.raises(ValueError, match="lacks"):
        model.train(2, BATCHES, resume_from=saver.latest_ckpt_file_name)


def keeping_all(folder, period=1, **options):
    config = train.CheckpointConfig(period, keep_checkpoint_max=99, **options)
    return train.ModelCheckpoint("run", folder, config)


def test_a_run_that_version_0_1_saved_resumes():
    """Never replace the fixture."""
    (net, model), stopper = linear(), train.EarlyStopping("loss", min_delta=99, patience=2)
    data = NumpySlicesDataset((X, Y), shuffle=False).batch(4)
    model.train(9, data, stopper, resume_from=Path(__file__).parent / "fixtures/cellnet-run.ckpt")
    assert stopper.stopped_epoch == 3
    np.testing.assert_allclose(net.weight.asnumpy(), descended(BATCHES * 3), rtol=1e-5)


class Reshuffled:
    def __iter__(self):
        for at in np.random.permutation(4):
            yield BATCHES[at][0] + random.random(), BATCHES[at][1]


class Augmented:
    def __len__(self):
        return len(X)

    def __getitem__(self, at):
        return X[at] + np.float32(np.random.rand() + random.random()), Y[at]


def jolting(net):
    def jolt(_):
        net.weight.set_data(net.weight + np.random.rand())

    return [train.LambdaCallback(on_train_epoch_end=jolt, on_train_step_begin=jolt)]


@pytest.mark.parametrize(
    ("data", "callbacks"),
    [
        (Reshuffled, lambda net: []),
        (lambda: GeneratorDataset(Augmented(), ["x", "y"]).batch(4), lambda net: []),
        (lambda: GeneratorDataset(Reshuffled(), ["x", "y"]), lambda net: []),
        (shuffled, jolting),
    ],
    ids=["iterable", "indexed", "stream", "callback"],
)
def test_code_that_draws_from_the_global_generators_resumes_exactly(tmp_path, data, callbacks):
    def run(seed, folder, **options):
        cn.set_seed(seed)
        random.seed(seed)
        net, model = linear()
        model.train(3, data(), [*callbacks(net), keeping_all(folder)], **options)
        return net.weight.tolist()

    expected = run(0, tmp_path)
    for name in ("1_1", "2_3", "2_4"):
        assert run(1, tmp_path / name, resume_from=tmp_path / f"run-{name}.ckpt") == expected
    assert run(2, tmp_path / "last", resume_from=tmp_path / "1_1/run-1_3.ckpt") == expected


@pytest.mark.parametrize("format", ["ckpt", "safetensors"])
def test_the_best_weights_and_a_callbacks_own_state_survive(tmp_path, format):
    class Counting(train.Callback):
        count = 0

        def epoch_end(self, run_context):
            self.count += np.int64(1)

        def state_dict(self):
            return {"count": self.count}

        def load_state_dict(self, state):
            self.count = state["count"]

    def run(losses, **options):
        step, counting = Scripted(losses), Counting()
        stopper = train.EarlyStopping("loss", patience=3, restore_best_weights=True)
        saver = keeping_all(tmp_path, format=format)
        cn.Model(step).train(9, steps(1), [stopper, counting, saver], **options)
        return step.weight.item(), stopper.stopped_epoch, counting.count

    assert run([3, 1, 2, 2, 2]) == (2, 5, 5)
    assert run([2], resume_from=tmp_path / f"run-4_1.{format}") == (2, 5, 5)


def test_the_loss_scale_manager_resumes(tmp_path):
    def run(**options):
        manager = cn.DynamicLossScaleManager(4, scale_window=2)
        linear(loss_scale_manager=manager)[1].train(2, BATCHES, keeping_all(tmp_path), **options)
        return manager.get_loss_scale()

    assert run() == run(resume_from=tmp_path / "run-2_1.ckpt") == 4 * 2**4


def fail(_):
    raise RuntimeError


def press_ctrl_c(_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("trouble", [fail, press_ctrl_c])
@pytest.mark.parametrize("hook", ["train_step_begin", "train_step_end", "eval_step_end"])
@pytest.mark.parametrize("step", [1, 3])
def test_a_breakpoint_loses_no_batch_and_no_validation(tmp_path, trouble, hook, step):
    def once(context):
        if context.original_args().cur_step_num == step:
            trouble(context)

    def data():
        return NumpySlicesDataset((X, Y), shuffle=False).batch(4)

    saver = keeping_all(tmp_path, 99, exception_save=True)
    with pytest.raises((RuntimeError, KeyboardInterrupt)):
        troubled = train.LambdaCallback(**{f"on_{hook}": once})
        linear()[1].fit(2, data(), BATCHES, callbacks=[troubled, saver])
    (net, model), history = linear(metrics={"mse"}), train.History()
    model.fit(2, data(), BATCHES, callbacks=history, resume_from=saver.latest_ckpt_file_name)
    np.testing.assert_allclose(net.weight.asnumpy(), descended(BATCHES * 2), rtol=1e-5)
    assert len(history.history["mse"]) == 2


def test_ctrl_c_between_any_two_calls_loses_nothing(tmp_path):
    def run(calls, **options):
        def count(frame, event, argument):
            nonlocal calls
            if event == "call" and "/train/" in frame.f_code.co_filename:
                calls -= 1
                if calls == 0:
                    press_ctrl_c(None)

        step, data = Summing(), NumpySlicesDataset([1.0, 10.0], shuffle=False)
        start = train.LambdaCallback(on_train_begin=lambda _: sys.setprofile(count))
        saver = keeping_all(tmp_path, 99, exception_save=True)
        try:
            cn.Model(step).train(2, data, [saver, start], **options)
        except KeyboardInterrupt:
            return run(-1, resume_from=saver.latest_ckpt_file_name)
        finally:
            sys.setprofile(None)
        return step.total.item()

    class Summing(nn.Cell):
        def __init__(self):
            super().__init__()
            self.total = cn.Parameter(np.float64(0))

        def construct(self, x):
            self.total += x

    assert {run(calls) for calls in range(1, 100)} == {22}


def test_a_callback_that_reads_the_training_data_does_not_move_the_position(tmp_path):
    data = NumpySlicesDataset((X, Y), shuffle=False).batch(4)
    reader = train.LambdaCallback(on_train_step_begin=lambda _: list(data))
    linear()[1].train(1, data, [reader, keeping_all(tmp_path)])
    net, model = linear()
    model.train(1, data, resume_from=tmp_path / "run-1_2.ckpt")
    np.testing.assert_allclose(net.weight.asnumpy(), descended(BATCHES), rtol=1e-5)


def test_damaged_notes_are_refused_and_change_nothing(tmp_path):
    linear()[1].fit(1, shuffled(), shuffled(), callbacks=keeping_all(tmp_path))
    loaded, text = read_checkpoint(tmp_path / "run-1_2.ckpt", bool)
    notes, (net, model) = json.loads(text), linear()
    beyond = notes["generators"].replace('"pos": ', '"pos": 9999')
    for key in notes:
        for value in ("text", [1], {"step": -1}, beyond):
            damaged = json.dumps(notes | {key: value})
            write_checkpoint(tmp_path / "a", "ckpt", values_of(loaded, None, None), False, damaged)
            with pytest.raises(ValueError, match="cannot resume"):
                model.fit(1, shuffled(), shuffled(), resume_from=tmp_path / "a")
    assert not net.weight.asnumpy().any()


@pytest.mark.parametrize("hook", ["step_end", "epoch_begin", "epoch_end"])
def test_resuming_restores_schedulers_wherever_they_step(mode, tmp_path, hook):
    def run(folder, resume_from=None):
        net, _ = linear()
        optimizer = optim.SGD(net.trainable_params(), 0.1)
        decay = optim.lr_scheduler.StepLR(optimizer, 2, 0.8)
        plateau = optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.9, patience=1)
        stepper = {f"on_train_{hook}": lambda _: (decay.step(), plateau.step(0.1))}
        saver = train.ModelCheckpoint("run", folder, train.CheckpointConfig(keep_checkpoint_max=99))
        callbacks = [saver, train.LambdaCallback(**stepper)]
        cn.Model(net, nn.MSELoss(), optimizer).train(4, BATCHES, callbacks, resume_from=resume_from)
        return net.weight.tolist(), optimizer.lrs[0].item(), decay.last_epoch

    expected = run(tmp_path)
    for step in 1, len(BATCHES):
        assert run(tmp_path / "again", tmp_path / f"run-3_{step}.ckpt") == expected
