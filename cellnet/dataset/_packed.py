"""Sources whose binary files are read into memory at once: MNIST and CIFAR."""

import gzip
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from cellnet.dataset._arrays import array_table
from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._files import (
    Folder,
    check_size,
    content_of,
    entries,
    existing_folder,
    matching,
)
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Array
from cellnet.dataset._samplers import sampled


class _PackedDataset(Dataset):
    """A training part and a test part in binary files, which are read into memory at once."""

    _names: Sequence[str] = ("image", "label")
    _parts: Sequence[str] = ("train", "test")
    _expected: str

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        owner = type(self).__name__
        if usage not in ("train", "test", "all", None):
            raise ValueError(f"{owner}: usage must be 'train', 'test' or 'all', got {usage!r}.")
        dataset_dir = existing_folder(owner, dataset_dir)
        parts = [part for part in self._parts if usage in (part, "all", None)]
        pieces = [piece for part in parts for piece in self._read(dataset_dir, part)]
        if not pieces:
            raise FileNotFoundError(
                f"{owner}: {dataset_dir} holds no files for usage={usage!r}. It needs "
                f"{self._expected}, and has {[p.name for p in entries(dataset_dir)[:8]]}."
            )
        arrays = [np.ascontiguousarray(np.concatenate(c)) for c in zip(*pieces, strict=True)]
        sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
        open_pass = sampled(owner, array_table(arrays), *sampling)
        super().__init__(list(self._names), open_pass, Traits())

    def _read(self, folder: Path, part: str) -> Iterator[Sequence[Array]]:
        raise NotImplementedError


class MnistDataset(_PackedDataset):
    """MNIST's IDX files, gzipped or not: uint8 ``image`` ``(28, 28, 1)`` and uint32 ``label``.

    ``usage`` is ``"train"``, ``"test"`` or, by default, ``"all"`` that the folder holds. The
    other arguments are those of ``NumpySlicesDataset``.
    """

    _parts = ("test", "train")
    _expected = "train-images-idx3-ubyte and train-labels-idx1-ubyte, or the same for t10k"

    def _read(self, folder: Path, part: str) -> Iterator[Sequence[Array]]:
        prefix = "train" if part == "train" else "t10k"
        image_files = matching(folder, rf"{prefix}-images[-.]idx3-ubyte(\.gz)?")
        label_files = matching(folder, rf"{prefix}-labels[-.]idx1-ubyte(\.gz)?")
        if not image_files and not label_files:
            return
        if not image_files or not label_files:
            lacking = "labels-idx1" if image_files else "images-idx3"
            raise FileNotFoundError(f"MnistDataset: {folder} lacks {prefix}-{lacking}-ubyte.")
        pixels, labels = _read_idx(image_files[0], 3), _read_idx(label_files[0], 1)
        if len(pixels) != len(labels):
            raise ValueError(
                f"MnistDataset: {image_files[0]} has {len(pixels)} images, but {label_files[0]} "
                f"has {len(labels)} labels."
            )
        yield pixels[..., None], labels.astype(np.uint32)


class FashionMnistDataset(MnistDataset):
    """Fashion-MNIST, which has MNIST's files and columns."""


def _read_idx(path: Path, rank: int) -> Array:
    with path.open("rb") as raw:
        # Browsers unpack a download and keep its name, so the suffix proves nothing.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            header = file.read(4 + 4 * rank)
            if len(header) < 4 + 4 * rank or header[:4] != bytes([0, 0, 8, rank]):
                raise ValueError(
                    f"MnistDataset: {path} is not an IDX file of bytes with {rank} axes; "
                    f"it starts with {header!r}."
                )
            shape = np.frombuffer(header, ">u4")[1:].tolist()
            size = math.prod(shape)
            check_size(path, size)
            content = file.read(size + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"MnistDataset: {path} is a damaged gzip file: {error}") from error
    if len(content) != size or size == 0:
        found = "more" if len(content) > size else len(content)
        raise ValueError(f"MnistDataset: {path} declares shape {shape} but holds {found} bytes.")
    return np.frombuffer(content, np.uint8).reshape(shape)


class _CifarDataset(_PackedDataset):
    _patterns: Mapping[str, str]
    _label_counts: Sequence[int]

    def _read(self, folder: Path, part: str) -> Iterator[Sequence[Array]]:
        labels = len(self._label_counts)
        record = labels + 3 * 32 * 32
        for path in matching(folder, self._patterns[part]):
            content = content_of(path)
            size = len(content)
            refusal = f"{type(self).__name__}: {path} is not in this data set's binary form"
            if size == 0 or size % record:
                raise ValueError(f"{refusal}: {size} bytes do not make records of {record}.")
            records = np.frombuffer(content, np.uint8).reshape(-1, record)
            if (records[:, :labels] >= self._label_counts).any():
                raise ValueError(f"{refusal}: it has the label {records[:, :labels].max()}.")
            pixels = records[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            yield pixels, *records[:, :labels].T.astype(np.uint32)


class Cifar10Dataset(_CifarDataset):
    """CIFAR-10 in binary form: uint8 ``image`` ``(32, 32, 3)`` and uint32 ``label``.

    The arguments are those of ``MnistDataset``.
    """

    _patterns = {"train": r"data_batch_\d+\.bin", "test": r"test_batch\.bin"}  # noqa: RUF012
    _label_counts = (10,)
    _expected = "the binary version's data_batch_1.bin and so on, or test_batch.bin"


class Cifar100Dataset(_CifarDataset):
    """CIFAR-100 in binary form: ``image``, ``coarse_label`` and ``fine_label``.

    The arguments are those of ``MnistDataset``.
    """

    _names = ("image", "coarse_label", "fine_label")
    _parts = ("test", "train")
    _patterns = {"train": r"train\.bin", "test": r"test\.bin"}  # noqa: RUF012
    _label_counts = (20, 100)
    _expected = "the binary version's train.bin or test.bin"
