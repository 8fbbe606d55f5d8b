"""The benchmark's bookkeeping: no wrong or absent result may turn into a ratio."""

import numpy as np
import pytest

from benchmarks import chart, growth, lengths, report, results, targets
from benchmarks.driver import Result, Settings, check_agreement, check_learning, measure
from benchmarks.libraries import LIBRARIES
from benchmarks.options import select
from benchmarks.workloads import TASKS, WORKLOADS


def timed(ours, theirs):
    return {"cellnet-graph": Result(seconds=ours), "flax": Result(seconds=theirs)}


def test_filters_narrow_only_their_own_kind():
    words = ["mlp", "cellnet", "torch-eager"]
    assert select(WORKLOADS, words) == ["mlp-small", "mlp-deep", "mlp-wide"]
    assert select(LIBRARIES, words) == ["cellnet-graph", "cellnet-eager", "torch-eager"]
    assert select(TASKS, words) == ["train", "infer", "decode"]


@pytest.mark.parametrize("wrong", [[2.0, 1.01], [2.0, float("nan")], [2.0]])
def test_a_wrong_result_is_blamed_on_cellnet(wrong):
    outputs = {"cellnet-graph": wrong, "cellnet-eager": [2.0, 1.0001], "flax": [2.0, 1.0]}
    results = {name: Result() for name in outputs}
    check_agreement(results, outputs, 1e-3)
    assert [result.status for result in results.values()] == ["disagrees", "ok", "ok"]


def test_the_fastest_peer_is_a_library_that_agrees():
    row = {
        "cellnet-graph": Result(seconds=2),
        "cellnet-eager": Result(seconds=4),
        "jax": Result(seconds=1),
        "torch-eager": Result(seconds=12),
        "flax": Result("disagrees", seconds=3),
        "equinox": Result(seconds=6),
    }
    assert results.ratios(row) == {
        "fastest peer / cellnet-graph": 3,
        "fastest peer / cellnet-eager": 1.5,
        "jax / cellnet-graph": 0.5,
        "torch-eager / cellnet-eager": 3,
    }


def test_libraries_that_cannot_run_are_reported(tmp_path):
    broken = tmp_path / "python"
    broken.write_text("#!/bin/sh\necho 'ImportError: no torch today' >&2\n")
    broken.chmod(0o700)
    settings = Settings("gpu", rounds=1, turn=0.01, timeout=60, interpreters={"torch": str(broken)})
    row = measure("lenet", "train", ["torch-eager", "mindspore-graph"], settings)
    text = report.as_markdown({"device": "gpu"}, {("lenet", "train"): row})
    assert "torch-eager failed (every row): ImportError: no torch today" in text
    assert "mindspore-graph skipped" in text


def test_a_silent_library_times_out(tmp_path):
    silent = tmp_path / "python"
    silent.write_text("#!/bin/sh\nsleep 60\n")
    silent.chmod(0o700)
    settings = Settings(timeout=0.1, interpreters={"flax": str(silent)})
    row = measure("lenet", "train", ["flax"], settings)
    assert (row["flax"].status, results.figures(row)) == ("timed out", {})


def test_a_step_that_does_not_learn_disagrees():
    falls = {"cellnet-graph": 0.0, "cellnet-eager": 1.01e-4, "flax": 1e-4}
    row = {name: Result(reference="flax") for name in falls}
    check_learning(row, falls)
    assert [result.status for result in row.values()] == ["disagrees", "ok", "ok"]


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_reported_sizes_are_not_those_tuned_on(name):
    workload = WORKLOADS[name]
    assert workload.arguments("reported") != workload.arguments("tuning")


@pytest.mark.parametrize("sizes", ["tuning", "reported"])
def test_the_branching_batches_take_every_path(sizes):
    problem = WORKLOADS["branches"](np.random.default_rng(0), sizes)
    paths = set()
    for x, _ in problem.batches:
        y = x
        for layer in problem.weights["stages"][0]["layers"]:
            last = y @ layer["weight"].T + layer["bias"]
            y = np.maximum(last, 0)
        first = x[:, 0].mean() > 0
        paths.add((first, (x + (y if first else np.tanh(last)))[:, 1].mean() > 0))
    assert len(paths) == 4


def test_a_target_is_met_only_on_all_its_rows():
    def judge(rows):
        return [line[2:] for line in targets.verdicts(rows)]

    rows = {key: timed(1, 3) for key in results.ALL_ROWS}
    assert judge(rows) == [["3.00", "met", ""]] * 2
    rows["gru", "infer"] = timed(1, 0.999)
    assert judge(rows)[1] == ["0.99", "missed", "gru infer 0.99"]
    rows["gru", "infer"]["keras"] = Result("timed out")
    assert judge(rows) == [["3.00", f"open ({len(rows) - 1} of {len(rows)} judged)", ""]] * 2


def test_runs_merge_by_whole_rows_and_only_if_alike(tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    gru, lenet, machine = ("gru", "infer"), ("lenet", "train"), {"device": "cpu"}
    first.write_text(results.as_json(machine, {gru: timed(1, 2), lenet: timed(4, 1)}))
    alone = {"cellnet-graph": Result(seconds=0.5)}
    second.write_text(results.as_json(machine, {gru: alone}))
    _, rows = results.merge([first, second])
    assert list(rows.items()) == [(lenet, timed(4, 1)), (gru, alone)]
    assert "lenet train 0.25" in report.as_markdown(machine, rows)

    chart.draw(machine, rows, tmp_path / "chart.svg")
    picture = (tmp_path / "chart.svg").read_text()
    assert chart.LOSS in picture and chart.WIN not in picture and ">0.25<" in picture

    second.write_text(results.as_json({"device": "gpu"}, {gru: alone}))
    with pytest.raises(ValueError, match=r"second\.json was run with"):
        results.merge([first, second])
    second.write_text("[]")
    with pytest.raises(ValueError, match="is not what"):
        results.merge([second])


def test_new_lengths_are_judged_only_if_all_ran_and_agreed():
    batches = lengths.make_problem("tiny").batches
    assert len({x.shape[1] for x, _ in batches}) == len(batches) == 200
    theirs = np.stack([np.arange(1, 201), np.ones(200)], axis=1)
    runs = [theirs * [3, 1], theirs * [3.1, 1], theirs[:199], theirs * [1, 1.01]]
    verdicts = [lengths.compare("graph-buckets", ours, theirs)[-1] for ours in runs]
    assert verdicts == ["met", "missed", "timed out", "disagrees"]


def test_growth_names_what_outgrew_the_work():
    small = Result(seconds=1, first_call=3, step_bytes=2**21)
    large = Result(seconds=10, first_call=31, step_bytes=2**24)
    assert growth.compare(small, large, 10)[-1] == "missed: compile"
    assert growth.compare(small, large, 11)[-1] == "met"
    assert growth.compare(small, Result("timed out"), 10)[-1] == "timed out"
