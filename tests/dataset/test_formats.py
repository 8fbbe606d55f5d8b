"""What the recorded cases cannot show: chance, bad input, and where MindSpore is wrong."""

import numpy as np
import pytest
from PIL import Image

import cellnet.dataset as ds
from cellnet.dataset import audio, text, vision
from tests.dataset.format_cases import RGB, tfrecord


def first_column(data):
    return [row[0].item() for row in data.create_tuple_iterator(output_numpy=True)]


def test_random_affine_shifts_within_its_range_and_treats_both_kinds_alike():
    dot = np.zeros((10, 10), np.uint8)
    dot[5, 5] = 1
    shift = vision.RandomAffine(0, (-0.2, 0.1, 0.3, 0.3))
    places = {tuple(np.argwhere(shift(dot))[0]) for _ in range(200)}
    assert places == {(8, 3), (8, 4), (8, 5), (8, 6)}
    turned = vision.RandomAffine((90, 90))(Image.fromarray(RGB[:, :7]))
    np.testing.assert_array_equal(turned, np.rot90(RGB[:, :7], -1))


def test_policies_keep_their_probabilities():
    def outcomes(transform):
        data = ds.NumpySlicesDataset(np.zeros(2000, int)).map(transform)
        data.load_state_dict({"seed": 1, "epoch": 0, "step": 0})
        return np.bincount(first_column(data)) / 2000

    one, two = (lambda x: x + 1), (lambda x: x + 2)
    policy = vision.RandomSelectSubpolicy([[(one, 0.5)], [(one, 1), (two, 0.8)]])
    np.testing.assert_allclose(outcomes(policy), [0.25, 0.35, 0, 0.4], atol=0.04)
    uniform = vision.UniformAugment([one, two], 1)
    np.testing.assert_allclose(outcomes(uniform), [0.5, 0.25, 0.25], atol=0.04)


def test_a_batch_of_sound_is_its_rows():
    sound = np.random.default_rng(0).normal(size=(3, 40)) * [[1], [1e3], [0]]
    steps = [audio.Spectrogram(8), audio.MelScale(2, n_stft=5), audio.AmplitudeToDB(top_db=9)]
    data = ds.NumpySlicesDataset(sound, shuffle=False).map(steps).batch(3)
    [[batch]] = data.create_tuple_iterator(output_numpy=True)
    np.testing.assert_allclose(batch, [ds.transforms.Compose(steps)(row) for row in sound])
    assert (batch[2] == -100).all()  # silence is `amin`


def test_lower_case_keeps_reserved_words_once():
    tokens = text.BasicTokenizer(lower_case=True)("Àb [CLS] Cd [SEP]")
    assert tokens.tolist() == ["ab", "[CLS]", "cd", "[SEP]"]


def test_a_csv_file_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "a [1].csv").write_bytes(b'\xef\xbb\xbfn;word\r\n;"a\r\nb"\r\n2;\xc3\xa9\r\n\r\n')
    data = ds.CSVDataset(tmp_path / "a [1].csv", ";", [7, ""], shuffle=False)
    rows = data.create_dict_iterator(output_numpy=True)
    assert [(row["n"], row["word"]) for row in rows] == [(7, "a\r\nb"), (2, "é")]


def test_shuffled_files_keep_their_rows_together_and_their_shards_apart(tmp_path):
    for at in range(6):
        (tmp_path / f"{at}.txt").write_text(f"{at}a\n{at}b\n")
    data = ds.TextFileDataset(tmp_path / "*", shuffle=ds.Shuffle.FILES)
    passes = {tuple(first_column(data)) for _ in range(6)}
    assert len(passes) > 1
    for lines in passes:
        assert [f"{line[0]}b" for line in lines[::2]] == list(lines[1::2])
    shards = [ds.TextFileDataset(tmp_path / "*", None, 1, ds.Shuffle.FILES, 3, n) for n in range(3)]
    assert sorted(line for shard in shards for line in first_column(shard)) == sorted(lines)


@pytest.mark.parametrize(
    "content", [b"n,word\n,a\n2,b\n", b"n,word,,\n,a,,\n2,b,,\n,,,\n", b" n , word\n ,a\n 2.0 ,b"]
)
def test_empty_fields_at_the_end_and_spaces_around_numbers_change_nothing(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    data = ds.CSVDataset(tmp_path / "file", ",", [7, ""], shuffle=False)
    rows = data.create_dict_iterator(output_numpy=True)
    assert list(rows) == [{"n": 7, "word": "a"}, {"n": 2, "word": "b"}]


def test_empty_lines_count_in_a_vocabulary_but_not_after_it(tmp_path):
    (tmp_path / "file").write_bytes(b"a\r\n\r\n \r\n\r\n\r\n")
    words = text.Vocab.from_file(tmp_path / "file", special_tokens=["<p>"], special_first=False)
    assert words.vocab() == {"a": 0, "": 1, " ": 2, "<p>": 3}


def test_a_changed_bit_anywhere_in_a_tfrecord_file_is_refused(tmp_path):
    content, path = tfrecord(x=[0.5]) + tfrecord(x=[2.0]), tmp_path / "file"
    path.write_bytes(content)
    assert first_column(ds.TFRecordDataset(path, shuffle=False)) == [0.5, 2.0]
    for at, byte in enumerate(content):
        path.write_bytes(content[:at] + bytes([byte ^ 1 << at % 8]) + content[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            first_column(ds.TFRecordDataset(path))


def narrow(path):
    schema = ds.Schema()
    schema.add_column("n", "int32")
    return ds.TFRecordDataset(path, schema)


@pytest.mark.parametrize(
    ("content", "read", "message"),
    [
        (b"a,b\n1\n", ds.CSVDataset, "line 2: there are 1 fields for 2"),
        (b'a\n"open\n', ds.CSVDataset, "unexpected end"),
        (b"a\n1.5\n", lambda path: ds.CSVDataset(path, ",", [0]), "line 2.*'1.5'"),
        (b"a\n3000000000\n", lambda path: ds.CSVDataset(path, ",", [0]), "line 2.*int32"),
        (b"Report,,\na,b,c\n1,2,3\n", ds.CSVDataset, "line 2: .*Remove any title"),
        (b"sep=,\na,b\n1,2\n", ds.CSVDataset, "line 2: .*Remove any title"),
        (b",a\n0,1\n", ds.CSVDataset, "line 1: the header does not name column 1"),
        (b"1,1\n0,1\n", ds.CSVDataset, "line 1: .*pass column_names"),
        (b"name,note\nSmith, J,\n", ds.CSVDataset, "3 fields for 2"),
        (b"a\n", ds.CSVDataset, "no rows"),
        ("a\n".encode("utf-16"), ds.TextFileDataset, "not UTF-8"),
        (b"a\nb\na\n", text.Vocab.from_file, "'a' again"),
        (b"\n", text.Vocab.from_file, "no words"),
        (tfrecord(n=[b"\1\0\0\0"]), narrow, "holds bytes, not int32"),
        (tfrecord(n=[1])[:-1], ds.TFRecordDataset, "cut short"),
        (tfrecord(n=[1]) + tfrecord(m=[1]), ds.TFRecordDataset, "no 'n'"),
        (tfrecord(n=[0.5]), narrow, "do not fit in int32"),
        (b"{}", ds.Schema, "not a schema"),
        (b'{"columns": {"n": {"type": "int32", "rank": "0"}}}', ds.Schema, "rank must be an int"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, read, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        first_column(read(tmp_path / "file"))
