"""Programs that run unchanged on MindSpore's dataset package and on cellnet's."""

import io
import struct

import numpy as np
from PIL import Image

from tests.dataset.format_cases import RGB, audio_cases, file_cases, text_cases, vision_cases


def encoded(pixels, kind="PNG"):
    buffer = io.BytesIO()
    (Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save(buffer, kind)
    return buffer.getvalue()


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_files(root):
    """Write small MNIST, CIFAR and image folders under ``root``."""
    rng = np.random.RandomState(1)
    for name in ("mnist", "cifar10", "cifar100", "images/cat", "images/Dog"):
        (root / name).mkdir(parents=True)
    for prefix, labels in (("train", [5, 0, 4]), ("t10k", [7, 2])):
        pixels = rng.randint(0, 256, (len(labels), 28, 28)).astype(np.uint8)
        (root / f"mnist/{prefix}-images-idx3-ubyte").write_bytes(idx(pixels))
        (root / f"mnist/{prefix}-labels-idx1-ubyte").write_bytes(idx(np.array(labels, np.uint8)))
    for name, labels, count in (
        ("cifar10/data_batch_1", 1, 10000),
        ("cifar10/test_batch", 1, 10000),
        ("cifar100/train", 2, 50000),
        ("cifar100/test", 2, 10000),
    ):
        # MindSpore insists on the real files' lengths, so zeros follow the two real records.
        records = rng.randint(0, 256, (2, labels + 3072)).astype(np.uint8)
        records[:, :labels] %= 10
        with (root / f"{name}.bin").open("wb") as file:
            file.write(records.tobytes())
            file.truncate(count * (labels + 3072))
    (root / "images/cat/b.png").write_bytes(encoded(RGB))
    (root / "images/cat/a.png").write_bytes(encoded(RGB[..., 0]))
    (root / "images/Dog/c.png").write_bytes(encoded(np.dstack([RGB, RGB[..., 0]])))


def rows(dataset):
    found = dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    return [dataset.get_col_names(), dataset.get_dataset_size(), [list(row) for row in found]]


def plain(value):
    """Describe a result in JSON's terms. Large arrays keep a sample of their elements."""
    if isinstance(value, Image.Image):
        return ["PIL", plain(np.asarray(value))]
    if isinstance(value, np.ndarray):
        sample = value.ravel()[:: 1 if value.size < 100 else value.size // 40 | 1]
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": sample.tolist()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.name if isinstance(value, np.dtype) else value


def cases(ds, root):
    """Return a function without arguments for each case name."""
    v, t, pil = ds.vision, ds.transforms, Image.fromarray(RGB)

    def count(n=10, **options):
        return ds.NumpySlicesDataset(np.arange(n), **({"shuffle": False} | options))

    def abc():
        return ds.NumpySlicesDataset({"a": [1, 2], "b": [3, 4], "c": [5, 6]}, shuffle=False)

    def ragged():
        return ds.GeneratorDataset(lambda: ((np.arange(n),) for n in (1, 3, 2)), ["a"])

    def sampled(sampler):
        return count(shuffle=None, sampler=sampler)

    def batched(batch_sampler, **options):
        source = [(np.arange(2) + n, np.int32(n)) for n in range(6)]
        return ds.GeneratorDataset(source, ["a", "b"], batch_sampler=batch_sampler, **options)

    class Ends(ds.Sampler):
        def __iter__(self):
            yield from ([0, 1], [self.dataset_size - 1])

    def folder(kind, name, **options):
        return kind(str(root / name), shuffle=False, **options)

    def quick_start(*first):
        steps = [v.Rescale(1 / 255, 0), v.Normalize(mean=(0.1307,), std=(0.3081,)), v.HWC2CHW()]
        data = folder(ds.MnistDataset, "mnist", usage="train").map([*first, *steps], "image")
        return data.map(t.TypeCast(np.int32), "label").batch(2)

    pipelines = {
        "list is one column": lambda: ds.NumpySlicesDataset([[1, 2], [3, 4]], shuffle=False),
        "tuple is several": lambda: ds.NumpySlicesDataset(([1], [2.0])),
        "python values": lambda: ds.GeneratorDataset([(1, 2.0, True, "a", [1])], list("abcde")),
        "num_samples": lambda: count(num_samples=3) + count(2, num_samples=5),
        "shard wraps round": lambda: count(num_shards=3, shard_id=2),
        "shard limit": lambda: count(num_shards=3, shard_id=1, num_samples=2),
        "shard offset": lambda: sampled(ds.DistributedSampler(3, 0, False, offset=1)),
        "sequential": lambda: sampled(ds.SequentialSampler(2, 3)),
        "subset": lambda: sampled(ds.SubsetSampler([4, 1, 1])),
        "index list": lambda: sampled([3, 1]),
        "batch_sampler": lambda: batched([[0, 1], [5], [2, 3, 2]]),
        "batch_sampler class": lambda: batched(Ends()).map(np.sum, "a"),
        "collate_fn": lambda: batched(
            np.array([[4, 1], [2, 3]]), collate_fn=lambda a, b: (np.concatenate(a), np.array(b))
        ),
        "map default column": lambda: abc().map(lambda x: x * 10),
        "map one to two": lambda: abc().map(lambda x: (x, x * 10), "b", ["x", "y"]),
        "map two to one": lambda: abc().map(lambda x, y: x - y, ["c", "b"], ["x"]),
        "map two to two": lambda: abc().map(lambda x, y: (x, y * 10), ["c", "a"], ["x", "y"]),
        "map list result": lambda: abc().map(lambda x: [x, x], "b"),
        "duplicate": lambda: abc().map(t.Duplicate(), "b", ["b", "d"]),
        "one hot": lambda: count(3).map(t.OneHot(4)).batch(2),
        "drop remainder": lambda: count().batch(4, True),
        "batch twice": lambda: count(8).batch(2).batch(3),
        "growing batch": lambda: count().batch(lambda info: info.get_batch_num() + 1),
        "per_batch_map": lambda: abc().batch(
            1, per_batch_map=lambda b, i: ([b[0] + i.get_batch_num()],), input_columns=["b"]
        ),
        "padded batch": lambda: ragged().padded_batch(2, pad_info={}),
        "padded to shape": lambda: ragged().padded_batch(2, pad_info={"a": ([2], -1)}),
        "repeat then batch": lambda: count(3).repeat(2).batch(4),
        "batch then repeat": lambda: count(3).batch(2).repeat(2),
        "skip and take": lambda: count().skip(2).take(3),
        "filter": lambda: count().filter(lambda x: x % 3 == 0).batch(3),
        "project, rename": lambda: abc().project(["c", "a"]).rename("a", "z"),
        "zip": lambda: ds.zip((count(), abc())),
        "split rounds up": lambda: count().split([0.25, 0.25, 0.5], False)[1],
        "split rounds down": lambda: count().split([0.35, 0.35, 0.3], False)[1],
        "mnist": lambda: folder(ds.MnistDataset, "mnist"),
        "quick start": quick_start,
        "cifar10": lambda: folder(ds.Cifar10Dataset, "cifar10", num_samples=2),
        "cifar10 test": lambda: folder(ds.Cifar10Dataset, "cifar10", usage="test", num_samples=2),
        "cifar100": lambda: folder(ds.Cifar100Dataset, "cifar100", num_samples=2),
        "image folder": lambda: folder(ds.ImageFolderDataset, "images", decode=True),
        "class_indexing": lambda: folder(
            ds.ImageFolderDataset, "images", class_indexing={"cat": 7, "Dog": 9}
        ).map(v.Decode()),
    }
    found = {name: lambda make=make: rows(make()) for name, make in pipelines.items()}
    found["descriptions"] = lambda: [
        [d.output_shapes(), d.output_types(), d.get_batch_size(), d.get_repeat_count(), len(d)]
        for d in (quick_start(), count().repeat(), count().batch(3).repeat(2), batched(Ends()))
    ]

    any_image = {
        "Normalize": v.Normalize([100.0], [50.0]),
        "ToTensor": v.ToTensor(),
        "HWC2CHW": v.HWC2CHW(),
        "Rescale": v.Rescale(0.5, -1),
        "Resize shorter side": v.Resize(5),
        "CenterCrop": v.CenterCrop((4, 3)),
        "CenterCrop larger": v.CenterCrop((10, 13)),
        "Pad": v.Pad((1, 2), 9),
        "Pad reflect": v.Pad((1, 0, 2, 3), padding_mode=v.Border.REFLECT),
        "RandomCrop whole": v.RandomCrop((9, 12), 1),
        "RandomResizedCrop whole": v.RandomResizedCrop(6, (1, 1), (10 / 7, 10 / 7)),
        "RandomHorizontalFlip": v.RandomHorizontalFlip(1.0),
        "RandomVerticalFlip": v.RandomVerticalFlip(1.0),
    }
    for name, op in any_image.items():
        for kind, image in (("rgb", RGB), ("grey", RGB[..., 0].copy()), ("pil", pil)):
            found[f"{name}, {kind}"] = lambda op=op, image=image: op(image)
    for method in ("NEAREST", "BILINEAR", "BICUBIC", "AREA", "PILCUBIC"):
        for size in ((3, 4), (16, 13)):
            op = v.Resize(size, v.Inter[method])
            found[f"Resize {method} {size}"] = lambda op=op: op(RGB)
    colour = {
        "brightness": v.RandomColorAdjust(brightness=(1.3, 1.3)),
        "contrast": v.RandomColorAdjust(contrast=(0.6, 0.6)),
        "saturation": v.RandomColorAdjust(saturation=(0.4, 0.4)),
        "Invert": v.Invert(),
        "Equalize": v.Equalize(),
        "AutoContrast": v.AutoContrast(5.0),
        "RandomColor": v.RandomColor((0.3, 0.3)),
        "RandomSharpness": v.RandomSharpness((1.5, 1.5)),
        "RandomRotation": v.RandomRotation((30, 30)),
    }
    for name, op in colour.items():
        found[f"{name}, rgb"] = lambda op=op: op(RGB)
        # On Pillow images MindSpore makes a lossy trip through HSV even if the hue is to stay.
        if not isinstance(op, v.RandomColorAdjust):
            found[f"{name}, pil"] = lambda op=op: op(pil)
    chw, labels = RGB.transpose(2, 0, 1).copy(), np.array([[1], [2]], np.int32)
    found |= vision_cases(v, root) | audio_cases(ds.audio)
    found |= text_cases(ds, root) | file_cases(ds, root, rows)
    return found | {
        "hue, pil": lambda: v.RandomColorAdjust(hue=(0.2, 0.2))(pil),
        "Grayscale": lambda: v.Grayscale(3)(pil),
        "RandomPosterize": lambda: v.RandomPosterize(3)(RGB),
        "Crop": lambda: v.Crop((1, 2), (3, 4))(RGB),
        "Resize floats": lambda: v.Resize((5, 13))(RGB.astype(np.float32)),
        "Normalize channels": lambda: v.Normalize([1.0, 2.0, 3.0], [4.0, 5.0, 6.0])(RGB),
        "Normalize planes": lambda: v.Normalize([1.0, 2.0, 3.0], [4.0, 5.0, 6.0], False)(chw),
        "OneHot column": lambda: t.OneHot(3)(labels),
        "OneHot smooth": lambda: t.OneHot(3, 0.1)(np.array(1)),
        "PadEnd": lambda: [t.PadEnd([size], 9)(np.arange(3)) for size in (2, 4)],
        "Mask": lambda: [t.Mask(each, 1)(np.arange(3)) for each in t.Relational],
        "Slice": lambda: [t.Slice(*at)(chw) for at in ((1, [2, 0], slice(1, -7)), (None, -1, 0))],
        "Concatenate": lambda: t.Concatenate(0, np.array([7]), np.array([8]))(np.arange(2)),
        "AdjustBrightness floats": lambda: v.AdjustBrightness(2.0)(RGB.astype(np.float32)),
        "Fill": lambda: t.Fill(3)(labels),
        "Compose": lambda: t.Compose([v.Rescale(2, 0), v.HWC2CHW()])(RGB),
        "Compose on Pillow": lambda: t.Compose([v.Resize(4), v.ToTensor()])(pil),
        "Compose of a function": lambda: t.Compose([np.negative])(labels),
        "Compose from Pillow": lambda: t.Compose([v.ToPIL(), v.Resize(4), v.ToTensor()])(RGB),
    }
