"""Programs that run on either library, so that MindSpore's results can be recorded."""

import contextlib
import io
import os
import tempfile

import numpy as np

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
EXTRAS = {"epoch": 3, "rate": 0.5, "done": True}


def arrays():
    """The contents of the checkpoint fixtures, but for the bfloat16 tensor and the extras."""
    found = {f"of.{name}": np.arange(6).reshape(2, 3).astype(name) for name in DTYPES}
    found["scalar"] = np.array(7)
    found["sliced"] = np.arange(700, dtype=np.float32).reshape(7, 100) / 3
    found["权重"] = np.array([np.inf, -0.0], np.float32)
    return found


# MindSpore cannot take the checksum of bfloat16 in safetensors, so two files share that format.
FILES = {
    "all.ckpt": (True, True),
    "crc.safetensors": (True, False),
    "bf16.safetensors": (False, True),
}


def save_fixture(lib, folder, kind):
    crc, has_bfloat16 = FILES[kind]
    format = kind.partition(".")[2]
    values = {name: lib.Parameter(lib.Tensor(array)) for name, array in arrays().items()}
    extras = dict(EXTRAS)
    if format == "ckpt" or lib.__name__ == "cellnet":  # MindSpore cannot put text in safetensors
        extras["note"] = "naïve 文"
    if has_bfloat16:
        values["brain"] = lib.Parameter(lib.Tensor([1.5, -2.0, 2.0**127], lib.bfloat16))
    path = folder / f"{lib.__name__}-{kind}"
    lib.save_checkpoint(values, str(path), append_dict=extras, crc_check=crc, format=format)
    return path


def check_fixture(lib, path, kind):
    crc, has_bfloat16 = FILES[kind]
    format = kind.partition(".")[2]
    loaded = lib.load_checkpoint(str(path), crc_check=crc, format=format)
    if format == "ckpt" or (lib.__name__ == "cellnet" and path.name.startswith("cellnet")):
        assert loaded.pop("note") == "naïve 文"
    if has_bfloat16:
        brain = loaded.pop("brain")
        assert brain.dtype == lib.bfloat16
        assert brain.astype(lib.float32).asnumpy().tolist() == [1.5, -2, 2.0**127]
    expected = arrays() | {"epoch": np.int64(3), "rate": np.float32(0.5), "done": np.bool_(True)}
    assert loaded.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(loaded[name].asnumpy(), array, strict=True, err_msg=name)


def metrics(lib):
    rng, t = np.random.default_rng(0), lib.train
    scores, labels = rng.random((24, 6)), rng.integers(0, 6, 24)
    bits, other_bits = rng.integers(0, 2, (2, 24, 3, 5))
    classes, flags = (scores, labels), (bits[..., 0], other_bits[..., 0])
    cases = {
        "accuracy": (t.Accuracy(), classes),
        "one-hot": (t.Accuracy(), (scores, np.eye(6)[labels])),
        "pixels": (t.Accuracy(), (rng.random((24, 2, 5)), bits[:, 0])),
        "rearranged": (t.Accuracy().set_indexes([2, 0]), (labels, bits, scores)),
        "multilabel": (t.Accuracy("multilabel"), (bits, other_bits)),
        "loss": (t.Loss(), (scores[:, 0],)),
        "top 1": (t.Top1CategoricalAccuracy(), classes),
        "top 3": (t.TopKCategoricalAccuracy(3), classes),
        "top 5": (t.Top5CategoricalAccuracy(), classes),
        "precision": (t.Precision(), classes),
        "recall": (t.Recall(), classes),
        "multilabel precision": (t.Precision("multilabel"), flags),
        "multilabel recall": (t.Recall("multilabel"), flags),
        "f1": (t.F1(), classes),
        "f2": (t.Fbeta(2), classes),
        "mae": (t.MAE(), (scores, scores[::-1])),
        "mse": (t.MSE(), (scores[:, :1], scores[:, 1])),
        "dice": (t.Dice(), (bits, other_bits)),
        "perplexity": (t.Perplexity(ignore_label=2), classes),
        "threshold": (t.ConfusionMatrix(2, threshold=0.3), (scores[:, 0], labels % 2)),
    }
    for kind in ("no_norm", "target", "prediction", "all"):
        cases[kind] = t.ConfusionMatrix(6, kind), classes
    for name in "tpr tnr ppv npv fnr fpr fdr for pt ts acc ba f1 mcc fm bm mk".split():  # noqa: SIM905
        cases[f"pooled {name}"] = t.ConfusionMatrixMetric(False, name), (bits, other_bits)
    cases["averaged"] = t.ConfusionMatrixMetric(True, "precision", True), (bits, other_bits)
    results = {}
    for name, (metric, inputs) in cases.items():
        alone = [slice(row, row + 1) for row in range(24)]  # as MindSpore's Dice needs them
        for part in alone if name == "dice" else (slice(10), slice(10, None)):
            metric.update(*(lib.Tensor(np.ascontiguousarray(each[part])) for each in inputs))
        results[name] = np.asarray(metric.eval()).tolist()
    for name in ("precision", "multilabel recall", "f1"):
        results[f"average {name}"] = float(cases[name][0].eval(average=True))
    return results


def training(lib):
    rng, t, nn = np.random.default_rng(0), lib.train, lib.nn
    x, y = rng.normal(size=(12, 4)).astype(np.float32), rng.integers(0, 3, 12).astype(np.int32)
    net = nn.Dense(4, 3, lib.Tensor(x[:3] / 4), "zeros")
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    model = lib.Model(net, nn.CrossEntropyLoss(), optimizer, {"accuracy", "loss"})
    events = []

    def noting(name):
        def note(context):
            p = context.original_args()
            events.append([name, p.mode, p.cur_step_num, p.batch_num, "metrics" in p])

        return note

    class Notes(t.Callback):
        pass

    notes = Notes()
    for phase in ("train", "eval"):
        for event in ("epoch_begin", "step_begin", "step_end", "epoch_end"):
            setattr(notes, f"on_{phase}_{event}", noting(f"{phase} {event}"))

    def data(rows):
        return lib.dataset.NumpySlicesDataset((x[:rows], y[:rows]), shuffle=False).batch(4)

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as out:
        history = t.History()
        config = t.CheckpointConfig(5, keep_checkpoint_max=2, append_info=["epoch_num", "step_num"])
        callbacks = [
            notes,
            history,
            t.LossMonitor(2),
            t.LearningRateScheduler(lambda rate, step: rate / 2 if step == 4 else rate),
            t.ReduceLROnPlateau("loss", 0.5, patience=1, min_delta=10, cooldown=2),
            t.ModelCheckpoint("net", folder, config),
        ]
        model.fit(4, data(12), data(8), 2, callbacks)
        files = sorted(name for name in os.listdir(folder) if name.endswith(".ckpt"))
        saved = lib.load_checkpoint(os.path.join(folder, files[-1]))
    printed = [line.partition(", loss is ") for line in out.getvalue().splitlines()]
    exact = {"events": events, "files": files, "epochs": history.epoch}
    exact["printed"] = [start.partition("{")[0] for start, _, _ in printed]
    close = {f"history {k}": [float(v) for v in values] for k, values in history.history.items()}
    close["printed"] = [float(loss) for _, _, loss in printed if loss]
    close |= {f"saved {name}": value.asnumpy().tolist() for name, value in saved.items()}
    close |= {f"eval {name}": float(value) for name, value in model.eval(data(12)).items()}
    close["rate"] = float(optimizer.learning_rate.asnumpy())
    close["predicted"] = model.predict(lib.Tensor(x[:2])).asnumpy().tolist()
    return {"exact": exact, "close": close}
