"""The source that reads the lines of text files."""

import numpy as np

from cellnet.dataset._dataset import Dataset, DatasetCache
from cellnet.dataset._files import Files, named_files, text_lines
from cellnet.dataset._pipeline import Traits
from cellnet.dataset._records import Shuffle, sampled_records


class TextFileDataset(Dataset):
    """The lines of UTF-8 files, in the column ``text``. Empty lines are left out.

    ``dataset_files`` are names or glob patterns. The other arguments are those of
    ``NumpySlicesDataset``, though ``shuffle`` may also be a ``Shuffle``.
    """

    def __init__(
        self,
        dataset_files: Files,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        owner = "TextFileDataset"
        paths = named_files(owner, dataset_files)
        files = [
            [text for line in text_lines(path) if (text := line.rstrip("\r\n"))] for path in paths
        ]
        lines, counts = [line for file in files for line in file], [len(file) for file in files]
        sampling = (num_samples, shuffle, num_shards, shard_id)
        open_pass = sampled_records(
            owner, paths, counts, lambda at: [np.array(lines[at])], *sampling
        )
        super().__init__(["text"], open_pass, Traits())
