"""Input pipelines: sources, samplers and transforms that work on NumPy arrays."""

from cellnet.dataset import audio, config, text, transforms, vision
from cellnet.dataset._arrays import NumpySlicesDataset
from cellnet.dataset._batching import BatchInfo
from cellnet.dataset._buckets import pad_to_bucket
from cellnet.dataset._csv import CSVDataset
from cellnet.dataset._dataset import BatchDataset, Dataset, DatasetCache, zip
from cellnet.dataset._generators import GeneratorDataset, PaddedDataset
from cellnet.dataset._image_folder import ImageFolderDataset
from cellnet.dataset._packed import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    MnistDataset,
)
from cellnet.dataset._records import Shuffle
from cellnet.dataset._run import row_rng
from cellnet.dataset._samplers import (
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)
from cellnet.dataset._schema import Schema
from cellnet.dataset._text_files import TextFileDataset
from cellnet.dataset._tfrecord import TFRecordDataset
from cellnet.dataset.config import get_seed, set_seed

__all__ = [
    "BatchDataset",
    "BatchInfo",
    "CSVDataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "Dataset",
    "DatasetCache",
    "DistributedSampler",
    "FashionMnistDataset",
    "GeneratorDataset",
    "ImageFolderDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PaddedDataset",
    "RandomSampler",
    "Sampler",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TextFileDataset",
    "WeightedRandomSampler",
    "audio",
    "config",
    "get_seed",
    "pad_to_bucket",
    "row_rng",
    "set_seed",
    "text",
    "transforms",
    "vision",
    "zip",
]
