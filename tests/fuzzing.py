"""Damages small files at random, and reads them under a cap on time and memory.

Run `python -m tests.fuzzing FOLDER ROUNDS [READER ...]`. It prints each file that was neither read
nor refused by name, and then the number of files tried.
"""

import gzip
import random
import resource
import signal
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import cellnet as cn
from cellnet import dataset as ds
from tests.dataset.cases import RGB, encoded, idx
from tests.dataset.format_cases import tfrecord

FIXTURES = Path(__file__).parent / "train" / "fixtures"
SECONDS, SPARE_BYTES = 5, 2 << 30
EXTREMES = [
    b"\0" * 8,
    b"\xff" * 8,
    b"\x7f\xff\xff\xff",
    b"\x80" * 9 + b"\x01",
    b"9" * 19,
    b"[" * 2000,
]


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(min(len(data), rng.choice([32, 300, 1 << 20])) + 1)
        extreme, span = rng.choice(EXTREMES), rng.randint(1, 40)
        length, new = rng.choice(
            [
                (1, rng.randbytes(1)),
                (1, rng.randbytes(1)),
                (len(extreme), extreme),
                (0, extreme),
                (0, data[at : at + span]),
                (span, b""),
                (len(data), b""),
            ]
        )
        data[at : at + length] = new
    return data


def drain(source, *args, **kwargs):
    return list(source(*args, **kwargs).create_tuple_iterator(num_epochs=1, output_numpy=True))


def readers(root):
    """Yield a name, a file's path, its clean content, and the function that reads it."""
    for fixture in sorted(FIXTURES.glob("*-*.*")):
        path = root / "checkpoint"
        yield fixture.name, path, fixture.read_bytes(), partial(cn.load_checkpoint, path)
    (root / "train-labels-idx1-ubyte").write_bytes(idx(np.uint8([3, 8])))
    pixels, mnist = idx(np.ones((2, 4, 4), np.uint8)), root / "train-images-idx3-ubyte"
    yield "idx", mnist, pixels, partial(drain, ds.MnistDataset, root)
    yield "gzip", mnist, gzip.compress(pixels, mtime=0), partial(drain, ds.MnistDataset, root)
    yield "cifar", root / "test_batch.bin", bytes(3073), partial(drain, ds.Cifar10Dataset, root)
    (root / "cats").mkdir(exist_ok=True)
    for kind in ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000"):
        read = partial(drain, ds.ImageFolderDataset, root, decode=True)
        yield kind, root / "cats" / "1.png", encoded(RGB, kind), read
    path, table = root / "records", b'a,b,c\n1,2.5,"x, y"\n3,,z\n'
    yield "csv", path, table, partial(drain, ds.CSVDataset, path, ",", [0, 0.0, ""])
    yield "text", path, table, partial(drain, ds.TextFileDataset, path)
    records = tfrecord(n=[1, 2], x=[0.5], s=[b"ab"]) * 2
    yield "tfrecord", path, records, partial(drain, ds.TFRecordDataset, path)
    schema = b'{"columns": {"n": {"type": "int64", "shape": [2]}}, "numRows": 1}'
    yield "schema", path, schema, partial(ds.Schema, path)
    model = cn.export(cn.nn.Dense(2, 2), cn.ops.ones((1, 2)), file_name=root / "model")
    yield "export", model, model.read_bytes(), partial(cn.load, model)


def main(root, rounds, chosen):
    warnings.simplefilter("ignore")
    cases = [case for case in readers(root) if not chosen or case[0] in chosen]
    for _, path, content, read in cases:
        path.write_bytes(content)
        read()
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    for name, path, content, read in cases:
        for seed in range(rounds):
            path.write_bytes(damaged(content, random.Random(f"{name} {seed}")))
            signal.setitimer(signal.ITIMER_PROF, SECONDS)  # which ends the process
            try:
                read()
            except Exception as error:
                if type(error) is not ValueError or str(root) not in str(error):
                    print(f"{name}, seed {seed}: {error!r:.200}", flush=True)
    print(len(cases) * rounds, "files")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
