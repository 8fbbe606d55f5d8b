import numpy as np

import cellnet as cn
from cellnet import nn, profiler


def traces(folder):
    return sorted(path.relative_to(folder).parts[0] for path in folder.rglob("*.xplane.pb"))


def test_a_schedule_writes_one_trace_for_each_cycle(tmp_path):
    plan = profiler.schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    assert [plan(step).value for step in range(11)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0]
    handler = profiler.tensorboard_trace_handler(tmp_path)
    with profiler.profile(schedule=plan, on_trace_ready=handler) as running:
        for _ in range(14):
            running.step()
    assert traces(tmp_path) == ["step_3", "step_7"]


def test_a_monitor_follows_a_file_that_changes(tmp_path):
    def edit(context):
        whole = context.original_args().cur_step_num > 1
        text = '{"start_step": 1, "stop_step": 9}'
        (tmp_path / "profiler_config.json").write_text(text if whole else text[:5])

    net = nn.Dense(1, 1)
    rows = cn.dataset.NumpySlicesDataset((np.ones((4, 1), "f"),) * 2, ["x", "y"]).batch(1)
    monitor = profiler.DynamicProfilerMonitor(tmp_path, tmp_path)
    model = cn.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params()))
    model.train(1, rows, [monitor, cn.LambdaCallback(on_train_step_end=edit)])
    assert traces(tmp_path) == ["step_3"]
