"""The source that reads a folder of images for each class."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from cellnet.dataset import _images as images
from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._files import Folder, content_of, entries, existing_folder
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._rows import Positions, Row, Table
from cellnet.dataset._samplers import sampled
from cellnet.dataset._threads import spread, worker_count
from cellnet.support.arguments import flag, function, integer


class ImageFolderDataset(Dataset):
    """Images in one folder per class: ``image`` and int32 ``label``.

    Args:
        dataset_dir: The folder of class folders, which are labelled from 0 in order of name.
        extensions: The suffixes to read, in either case; those of image formats by default.
        class_indexing: The label of each class folder to read.
        decode: Give uint8 ``(H, W, 3)`` RGB pixels instead of the file's bytes.
        decrypt: A function from a file's path to its plain bytes.

    The other arguments are those of ``NumpySlicesDataset``.
    """

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
        decrypt: Callable[[str], bytes] | None = None,
    ) -> None:
        owner = "ImageFolderDataset"
        dataset_dir, decode = existing_folder(owner, dataset_dir), flag(owner, "decode", decode)
        if decrypt is not None:
            function(owner, "decrypt", decrypt)
        if not isinstance(class_indexing, Mapping | None):
            raise TypeError(f"{owner}: class_indexing must be a dict, got {class_indexing!r:.80}.")
        folders = {path.name: path for path in entries(dataset_dir) if path.is_dir()}
        labels = class_indexing or {name: label for label, name in enumerate(folders)}
        classes = {name: integer(owner, "a label", label) for name, label in labels.items()}
        if missing := [name for name in classes if name not in folders]:
            raise FileNotFoundError(f"{owner}: {dataset_dir} has no class folder {missing[0]!r}.")
        files = _image_files({folders[name]: classes[name] for name in sorted(classes)}, extensions)
        if not files:
            raise FileNotFoundError(
                f"{owner}: found no images in {dataset_dir}. It needs a folder for each class, "
                "as in cats/1.jpg."
            )
        workers = worker_count(owner, num_parallel_workers, 1 if decrypt else None)

        def read(index: int) -> Row:
            path, label = files[index]
            data = images.FileBytes.of(decrypt(str(path)) if decrypt else content_of(path), path)
            return np.array(images.decode(data)) if decode else data, np.array(label, np.int32)

        def rows(at: Positions) -> list[Row]:
            return spread(read, at.tolist(), workers)

        sampling = (num_samples, shuffle, sampler, num_shards, shard_id)
        open_pass = sampled(owner, lambda run: Table(len(files), rows), *sampling)
        super().__init__(["image", "label"], open_pass, Traits(slow=True, classes=classes))


def _image_files(
    labels: Mapping[Path, int], extensions: Sequence[str] | None
) -> list[tuple[Path, int]]:
    listed = isinstance(extensions, list | tuple | set | None)
    if not listed or not all(isinstance(suffix, str) for suffix in extensions or ()):
        raise TypeError(f"ImageFolderDataset: extensions must be a list, got {extensions!r}.")
    suffixes = tuple(suffix.lower() for suffix in extensions or images.SUFFIXES)
    files, others = [], []
    for folder, label in labels.items():
        for path in entries(folder):
            if path.name.lower().endswith(suffixes) and not path.is_dir():
                files.append((path.absolute(), label))
            else:
                others.append(path)
    if files and others and not extensions:
        warnings.warn(
            f"ImageFolderDataset: left out {len(others)} entries that are not image files, such "
            f"as {others[0]}. Pass extensions to choose the files.",
            stacklevel=3,
        )
    return files
