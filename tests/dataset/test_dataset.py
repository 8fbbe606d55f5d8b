import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from cellnet import dataset as ds
from cellnet.core.tensor import Tensor
from cellnet.dataset import config, transforms, vision


def values(data):
    return [row[0].tolist() for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def count(n=10, **options):
    return ds.NumpySlicesDataset(np.arange(n), ["x"], **({"shuffle": False} | options))


SOURCES = {
    "arrays": count,
    "indexed": lambda n: ds.GeneratorDataset(range(n), ["x"], shuffle=False),
    "stream": lambda n: ds.GeneratorDataset(lambda: iter(range(n)), ["x"]),
}
# Each stage, and what it does to a Python list.
STAGES = {
    "take": (lambda d, k: d.take(k), lambda xs, k: xs[:k]),
    "skip": (lambda d, k: d.skip(k), lambda xs, k: xs[k:]),
    "repeat": (lambda d, k: d.repeat(k % 2 + 1), lambda xs, k: xs * (k % 2 + 1)),
    "filter": (lambda d, k: d.filter(lambda x: x % k), lambda xs, k: [x for x in xs if x % k]),
    "map": (lambda d, k: d.map(lambda x: x + k), lambda xs, k: [x + k for x in xs]),
    "cast": (lambda d, k: d.map(transforms.TypeCast(np.int32)), lambda xs, k: xs),
    "concat": (lambda d, k: d + count(k), lambda xs, k: xs + list(range(k))),
}
recipes = st.lists(st.tuples(st.sampled_from(list(STAGES)), st.integers(1, 7)), max_size=4)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(
    st.sampled_from(list(SOURCES)), st.integers(1, 40), recipes, st.integers(1, 6), st.booleans()
)
def test_stages_act_like_list_operations(source, n, recipe, size, drop):
    data, wanted = SOURCES[source](n), list(range(n))
    for name, k in recipe:
        data, wanted = STAGES[name][0](data, k), STAGES[name][1](wanted, k)
    batches = [wanted[i : i + size] for i in range(0, len(wanted), size)]
    batches = [batch for batch in batches if len(batch) == size or not drop]
    assert values(data.batch(size, drop)) == batches
    assert data.batch(size, drop).get_dataset_size() == len(batches)


@quick
@given(st.sampled_from(list(SOURCES)), recipes, st.integers(0, 12))
def test_resuming_continues_exactly_even_without_a_seed(source, recipe, steps):
    def build():
        data = SOURCES[source](20).shuffle(6)
        for name, k in recipe:
            data = STAGES[name][0](data, k)
        return data.map(lambda x: x + ds.row_rng().random()).batch(3)

    first, second = build(), build()
    values(first)
    rows = first.create_tuple_iterator(output_numpy=True)
    for _ in range(steps):
        next(rows, None)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert values(second) == [row[0].tolist() for row in rows]
    assert values(second) == values(first)


def test_resuming_reads_no_earlier_row():
    read = []
    data = count(100).map(lambda x: read.append(int(x)) or x).batch(10)
    data.set_epoch(3, step=9)
    assert values(data) == [list(range(90, 100))] == [read]
    assert data.state_dict() | {"seed": 0} == {"seed": 0, "epoch": 4, "step": 0}


def test_order_depends_on_seed_and_epoch_alone(monkeypatch):
    monkeypatch.setattr(config.core_random, "get_seed", lambda: 1)
    data = count(50, shuffle=True)
    epochs = [values(data), values(data)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == list(range(50))
    other = count(50, shuffle=True)
    other.get_dataset_size(), other.output_shapes()
    assert values(other) == epochs[0]
    ds.set_seed(2)
    assert values(count(50, shuffle=True)) != epochs[0]


def test_unseeded_pipelines_differ():
    assert values(count(50, shuffle=True)) != values(count(50, shuffle=True))


def test_each_round_of_repeat_has_a_new_order():
    rounds = values(count(30, shuffle=True).repeat().batch(30).take(2))
    assert rounds[0] != rounds[1] and sorted(rounds[0]) == sorted(rounds[1])


def test_endless_repeat_of_nothing_ends():
    assert values(count().skip(10).repeat()) == []


@pytest.mark.parametrize("source", SOURCES)
def test_shuffle_draws_from_its_buffer(source):
    order = values(SOURCES[source](200).shuffle(5))
    assert sorted(order) == list(range(200)) != order
    assert all(value < position + 5 for position, value in enumerate(order))


def test_shards_cover_the_rows_whatever_their_seeds():
    def shard(number):
        ds.set_seed(number)
        return values(count(12, shuffle=True, num_shards=3, shard_id=number))

    assert sorted(shard(0) + shard(1) + shard(2)) == list(range(12))


def test_unseeded_shards_of_a_part_are_disjoint():
    parts = [count(40).split([30, 10])[0] for _ in range(2)]
    for number, part in enumerate(parts):
        part.use_sampler(ds.DistributedSampler(2, number))
    assert len({*values(parts[0]), *values(parts[1])}) == 30


def test_split_holds_a_users_sampler_still_and_ends_on_an_endless_source():
    class Own(ds.Sampler):
        def __iter__(self):
            return iter(ds.row_rng().sample(range(20), 20))

    class Unseeded:
        def __iter__(self):
            return iter(np.random.permutation(20))

    for data in (count(20, sampler=Own()), count(20, sampler=Unseeded()), count(20).repeat()):
        train, test = data.split([0.5, 0.5])
        assert {*values(train), *values(train)}.isdisjoint(values(test))


def test_measuring_uses_up_no_iterator():
    sampled, stream = count(sampler=iter([4, 2])), ds.GeneratorDataset(map(int, "12"), ["x"])
    assert len(sampled) == 2 and values(sampled) == values(sampled) == [4, 2]
    with pytest.raises(TypeError, match="use it up"):
        stream.output_shapes()
    assert [int(x) for (x,) in list(stream)] == [1, 2]


def test_column_names_pick_from_a_dict():
    assert values(ds.NumpySlicesDataset({"x": [1], "y": [2]}, ["y", "x"])) == [2]


def test_padded_batch_pads_by_default():
    assert values(count(3).map(np.ones).padded_batch(3)) == [[[0, 0], [1, 0], [1, 1]]]


def test_unseeded_shards_cover_every_epoch_exactly():
    shards = [count(12, shuffle=True, num_shards=3, shard_id=i) for i in range(3)]
    epochs = [[x for shard in shards for x in values(shard)] for _ in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(12))
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize("randomize", [True, False])
@pytest.mark.parametrize("source", SOURCES)
def test_split_of_a_shuffled_source_never_leaks(source, randomize):
    def build():
        return SOURCES[source](50).shuffle(50).map(lambda x: x).split([0.8, 0.2], randomize)

    train, test = build()
    held_out = set(values(build()[1]))
    for _ in range(3):
        assert set(values(test)) == held_out and len(held_out) == 10
        assert set(values(train)) == set(range(50)) - held_out


def test_augmentation_changes_with_epoch_row_and_branch():
    noisy = count(5).map(lambda x: ds.row_rng().random()).split([4, 1])[0]
    both = noisy + noisy
    assert len(set(values(both) + values(both))) == 16


def test_samplers():
    class Evens(ds.Sampler):
        def __iter__(self):
            return iter(range(0, self.dataset_size, 2))

    assert values(count(sampler=Evens(3))) == [0, 2, 4]
    assert sorted(values(count(sampler=ds.SubsetRandomSampler([7, 2, 5])))) == [2, 5, 7]
    assert len(set(values(count(100, sampler=ds.RandomSampler(True))))) < 100
    ds.set_seed(0)
    drawn = values(count(4000, sampler=ds.WeightedRandomSampler([1, 0, 3])))
    np.testing.assert_allclose(np.bincount(drawn) / 4000, [0.25, 0, 0.75], atol=0.03)


def test_iterators_give_tensors_and_count_epochs():
    data = ds.NumpySlicesDataset({"x": np.ones((2, 3), np.float32), "name": ["a", "b"]}).batch(2)
    x, name = next(iter(data))
    assert isinstance(x, Tensor) and x.shape == (2, 3) and sorted(name) == ["a", "b"]
    rows = data.create_dict_iterator(num_epochs=2)
    assert [list(row) for _ in range(2) for row in rows] == [["x", "name"]] * 2
    with pytest.raises(RuntimeError, match="2 epochs"):
        next(rows)


def test_dict_columns_are_stacked_by_key():
    data = ds.GeneratorDataset([{"ids": [1, 2]}, {"ids": [3, 4]}], ["x"], shuffle=False)
    assert next(iter(data.batch(2)))[0]["ids"].asnumpy().tolist() == [[1, 2], [3, 4]]


def test_writes_never_reach_the_source():
    def spoil(x):
        x += 1
        return x

    array = np.zeros((2, 1), int)
    for data in (ds.NumpySlicesDataset(array), ds.GeneratorDataset(array, ["x"])):
        assert values(data.map(spoil)) == values(data.map(spoil)) == [[1], [1]]


def test_a_source_may_reuse_its_buffer():
    def source():
        buffer = np.zeros(1, int)
        for buffer[0] in range(3):
            yield buffer

    assert values(ds.GeneratorDataset(source, ["x"]).batch(3)) == [[[0], [1], [2]]]


def test_a_generator_object_never_loses_rows_silently():
    data = ds.GeneratorDataset((i for i in range(3)), ["x"])
    with pytest.raises(TypeError, match="use it up"):
        data.get_dataset_size()
    assert values(data) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="used up"):
        values(data)


def batched(batch_sampler, **options):
    return ds.GeneratorDataset(range(0, 100, 10), "x", batch_sampler=batch_sampler, **options)


def test_a_batch_sampler_draws_anew_each_epoch_and_resumes():
    class Pairs:
        def __iter__(self):
            batch = []  # one list for every batch
            for index in ds.row_rng().sample(range(10), 10):
                batch.append(index)
                if len(batch) == 2:
                    yield batch
                    batch.clear()

    data, resumed = batched(Pairs()), batched(Pairs())
    data.load_state_dict({"seed": 3, "epoch": 0, "step": 0})
    first, second = values(data), values(data)
    assert first != second
    assert sorted(np.ravel(first)) == sorted(np.ravel(second)) == list(range(0, 100, 10))
    resumed.load_state_dict({"seed": 3, "epoch": 1, "step": 2})
    assert values(resumed) == second[2:]
    once = batched(iter([[2], [0, 1]]), collate_fn=sum)
    assert values(once) == values(once) == [20, 10]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: count().batch(0), "batch_size must be at least 1"),
        (lambda: count().map(abs, "y"), "no column 'y'"),
        (lambda: count().map(vision.HWC2CHW), r"write HWC2CHW\(\)"),
        (lambda: count().batch(2, 4), "drop_remainder must be True or False"),
        (lambda: count().map(lambda x: x or "none").batch(2), "mixes rows of text and of numbers"),
        (lambda: count().map(lambda x: {int(x): x}).batch(2), r"keys \[0\] and of the keys \[1\]"),
        (lambda: count().map(lambda x: [[1], []]), "does not make an array"),
        (lambda: count().padded_batch(2, pad_info={"x": ([None], 0)}), "cannot pad shape"),
        (lambda: count().batch(1).map(transforms.PadEnd([2], "x")), "cannot pad int64 with 'x'"),
        (lambda: ds.NumpySlicesDataset([["a"]]).map(transforms.PadEnd([2], 10)), "with 10"),
        (lambda: ds.GeneratorDataset([{"k": 1}], "a", [np.int64]), "must be int64"),
        (lambda: count(sampler=ds.SequentialSampler(10)), "10 is outside"),
        (lambda: ds.GeneratorDataset("rows.csv", ["x"]), "must give rows"),
        (lambda: count().map(lambda x: (x, x)), "returned 2 values"),
        (lambda: count().map(lambda x: None), "got None"),
        (lambda: count().map(np.arange).batch(2), "column 'x' must have one shape"),
        (lambda: count().map(transforms.OneHot(5)), r"in \[0, 5\)"),
        (lambda: count().zip(count()), "distinct"),
        (lambda: count() + count().rename("x", "y"), "columns differ"),
        (lambda: count().split([5, 4]), "does not divide 10"),
        (lambda: count().split([0.5, 0.4]), "add up to 1"),
        (lambda: count(num_shards=2), "together"),
        (lambda: count(num_shards=2, shard_id=2), "below 2"),
        (lambda: count(sampler=[1], shuffle=True), "sampler decides"),
        (lambda: count(sampler=[-1]), "index -1 is outside"),
        (lambda: count(sampler=[0.5]), "must be integers"),
        (lambda: batched([[0]], shuffle=False), "batch_sampler decides"),
        (lambda: batched(None, collate_fn=list), "needs a batch_sampler"),
        (lambda: batched([[0]], collate_fn=3), "collate_fn must be callable"),
        (lambda: batched([[0]], collate_fn=lambda x: (x, x)), "returned 2 values"),
        (lambda: batched([0, 1]), "must list some indices, got 0"),
        (lambda: batched([[0], []]), r"must list some indices, got \[\]"),
        (lambda: batched([[0], [-1]]), "index -1 is outside"),
        (lambda: batched([[0.5]]), "must be integers"),
        (lambda: ds.GeneratorDataset(list, "x", batch_sampler=[[0]]), "__getitem__"),
        (lambda: count().load_state_dict({"epoch": 1}), "needs seed"),
        (lambda: ds.NumpySlicesDataset(([1], [1, 2])), "same, non-zero length"),
        (lambda: ds.NumpySlicesDataset([[1], [2]], ["a", "b"]), "a list is one column"),
        (lambda: ds.GeneratorDataset([(1, 2)], ["a"]), "gave 2 values"),
        (lambda: ds.GeneratorDataset([1], ["a"], [np.float32]), "must be float32"),
        (lambda: ds.GeneratorDataset(list, ["a"], num_shards=2, shard_id=0), "__getitem__"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        values(build())


def test_arrays_need_no_pillow():
    program = """
import sys, numpy as np
from cellnet.dataset import NumpySlicesDataset, vision
data = NumpySlicesDataset(np.zeros((2, 4, 4, 3))).map([vision.Resize(6), vision.RandomCrop(5)])
assert data.output_shapes() == [[5, 5, 3]] and "PIL" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_use_sampler_replaces_a_sources_order_and_shards_a_concat():
    for source in (count(3, shuffle=True), ds.GeneratorDataset(range(3), ["x"])):
        source.use_sampler(ds.SequentialSampler())
        padded = source + ds.PaddedDataset([{"x": -1}])
        padded.use_sampler(ds.DistributedSampler(2, 1, shuffle=False))
        assert (values(source), values(padded), len(padded)) == ([0, 1, 2], [1, -1], 2)


def test_a_row_drawn_twice_is_augmented_twice():
    class Noise:
        def __len__(self):
            return 1

        def __getitem__(self, index):
            return ds.row_rng().random()

    assert len(set(values(ds.GeneratorDataset(Noise(), ["x"], sampler=[0, 0])))) == 2


def test_a_stream_says_that_it_cannot_shuffle():
    with pytest.warns(UserWarning, match="its own order"):
        ds.GeneratorDataset(lambda: range(3), ["x"], shuffle=True)


def test_split_refuses_an_iterable_that_shuffles_itself():
    rng = np.random.default_rng(0)
    train, _ = ds.GeneratorDataset(lambda: rng.permutation(20), "x").split([0.5, 0.5])
    with pytest.raises(RuntimeError, match="could share rows"):
        list(train.create_tuple_iterator(output_numpy=True))


def test_split_keeps_to_a_random_filters_first_verdicts():
    parts = count(60).filter(lambda x: ds.row_rng().random() < 0.5).split([0.5, 0.5])
    train, test, again = (
        sorted(int(x) for (x,) in part.create_tuple_iterator(output_numpy=True))
        for part in (*parts, parts[0])
    )
    assert train == again and set(train).isdisjoint(test)
    assert [len(train), len(test)] == list(map(len, parts))
