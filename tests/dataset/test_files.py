import gzip
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from cellnet import dataset as ds
from tests.dataset.cases import RGB, encoded, idx

PIXELS = np.arange(2 * 28 * 28).astype(np.uint8).reshape(2, 28, 28)
LABELS = np.array([3, 8], np.uint8)


def rows(data):
    return list(data.create_tuple_iterator(output_numpy=True))


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_bytes(content)
    return root


@pytest.mark.parametrize(
    ("names", "pack"),
    [
        (["train-{}-idx{}-ubyte.gz"], gzip.compress),
        (["train-{}-idx{}-ubyte.gz"], bytes),
        (["train-{}-idx{}-ubyte"], gzip.compress),
        (["train-{}.idx{}-ubyte"], bytes),
        (["T10K-{}-IDX{}-UBYTE"], bytes),
        (["train-{}-idx{}-ubyte", "train-{}-idx{}-ubyte.gz", "._train-{}-idx{}-ubyte"], bytes),
    ],
)
def test_mnist_as_people_save_it(tmp_path, names, pack):
    for name in names:
        files = {name.format("images", 3): PIXELS, name.format("labels", 1): LABELS}
        write(tmp_path, {name: pack(idx(array)) for name, array in files.items()})
    ((pixels, labels),) = rows(ds.MnistDataset(tmp_path, shuffle=False).batch(9))
    np.testing.assert_array_equal(pixels, PIXELS[..., None])
    assert labels.tolist() == [3, 8]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an IDX file"),
        (b"<!DOCTYPE html><title>Not found</title>", "not an IDX file"),
        (idx(PIXELS)[:-1], "holds 1567 bytes"),
        (idx(PIXELS[:1]), "has 1 images"),
        (struct.pack(">4I", 2051, *[2**32 - 1] * 3), "the limit is"),
        (gzip.compress(idx(PIXELS))[:-20], "damaged gzip"),
        (gzip.compress(idx(PIXELS)) + gzip.compress(bytes(1 << 20)) * 999, "holds more"),
    ],
    ids=["empty", "web page", "cut", "too few", "absurd header", "cut gzip", "gzip bomb"],
)
def test_broken_mnist_is_named(tmp_path, content, message):
    write(tmp_path, {"train-images-idx3-ubyte": content, "train-labels-idx1-ubyte": idx(LABELS)})
    with pytest.raises(ValueError, match=f"train-images-idx3-ubyte .*{message}"):
        ds.MnistDataset(tmp_path)


def test_missing_files_are_explained(tmp_path):
    write(tmp_path, {"train-images-idx3-ubyte": idx(PIXELS), "data_batch_1": b"a pickle"})
    with pytest.raises(FileNotFoundError, match="lacks train-labels"):
        ds.MnistDataset(tmp_path)
    with pytest.raises(FileNotFoundError, match="binary version"):
        ds.Cifar10Dataset(tmp_path)
    with pytest.raises(FileNotFoundError, match="a folder for each class"):
        ds.ImageFolderDataset(tmp_path)


@pytest.mark.parametrize("content", [b"", bytes(3072), b"\x0a" * 3073], ids=len)
def test_broken_cifar_is_named(tmp_path, content):
    with pytest.raises(ValueError, match=r"test_batch\.bin is not in"):
        ds.Cifar10Dataset(write(tmp_path, {"test_batch.bin": content}))


def test_an_ordinary_image_folder(tmp_path):
    grey = RGB[..., 0]
    palette = Image.fromarray(grey).convert("P")
    images = {
        "a/1.PNG": encoded(RGB),
        "a/2 really a bitmap.jpg": encoded(RGB, "BMP"),
        "a/3.tiff": encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
        "b é/4.png": encoded(grey.astype(np.uint16) * 257),
        "b é/5.png": encoded(palette),
        "b é/6.png": encoded(np.dstack([grey, grey])),
    }
    clutter = ["a/.DS_Store", "a/._1.PNG", "a/Thumbs.db", ".git/7.png", "__MACOSX/a.png", "README"]
    clutter.append("$RECYCLE.BIN/8.png")
    write(tmp_path, images | dict.fromkeys(clutter, b"clutter"))
    data = ds.ImageFolderDataset(tmp_path, shuffle=False, decode=True).batch(9)
    ((pixels, labels),) = rows(data)
    np.testing.assert_array_equal(pixels, [RGB] * 3 + [np.dstack([grey] * 3)] * 3)
    assert labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert (data.get_class_indexing(), data.num_classes()) == ({"a": 0, "b é": 1}, 2)


def test_choosing_files_and_classes(tmp_path):
    write(tmp_path, {"a/1.png": b"1", "a/2.TXT": b"2", "b/3.png": b"3"})
    with pytest.warns(UserWarning, match=r"left out 1 .*2\.TXT"):
        assert len(ds.ImageFolderDataset(tmp_path)) == 2
    assert rows(ds.ImageFolderDataset(tmp_path, extensions=[".txt"]))[0][0].tobytes() == b"2"
    data = ds.ImageFolderDataset(tmp_path, class_indexing={"b": 5}, decrypt=lambda path: b"plain")
    assert [(image.tobytes(), label) for image, label in rows(data)] == [(b"plain", 5)]
    assert len(data) == 1


def test_csv_as_spreadsheets_save_it(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(b"\xef\xbb\xbfage, score\r\n31.0, 1.5\r\n  \r\n,\r\n")
    (row,) = ds.CSVDataset(path, ",", [0, 0.0]).create_dict_iterator(1, output_numpy=True)
    assert row == {"age": 31, "score": 1.5}
    for text, message in [
        ("age;score\n31;1", "Pass field_delim=';'"),
        ("age,score\n31,n/a", "line 2: column 'score' needs float32 values, got 'n/a'"),
        ("age,score\n31,1e50", "got '1e50'"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            ds.CSVDataset(path, ",", [0, 0.0])


def png_claiming(side):
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
    content = encoded(RGB)
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize("in_map", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not an image"),
        (encoded(RGB)[:100], "truncated"),
        (png_claiming(100_000), "decompression bomb"),
        (encoded(np.full((2, 2), 0.5, np.float32), "TIFF"), "float32 pixels have no scale"),
    ],
    ids=["empty", "postscript", "cut", "bomb", "floats"],
)
def test_a_broken_image_is_named(tmp_path, content, message, in_map):
    data = ds.ImageFolderDataset(write(tmp_path, {"a/bad.png": content}), decode=not in_map)
    with pytest.raises(ValueError, match=rf"bad\.png.*{message}"):
        rows(data.map(ds.vision.RandomCropDecodeResize(4)) if in_map else data)
