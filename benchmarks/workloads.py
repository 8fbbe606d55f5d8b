"""What is timed: sizes, weights and data, as seeded NumPy arrays that every library starts from.

Weights are laid out as ``(out, in, *kernel)``, images as NCHW and sequences batch first.
Normalization layers are left out: they start from every library's defaults, ones and zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

CLASSES = 10
NORM_EPSILON = 1e-5
TASKS = ("train", "infer", "decode")
SIZES = ("tuning", "reported", "tiny")
# At Adam's usual rate, deep models magnify rounding until the libraries seem to disagree.
LEARNING_RATE = 1e-5

Weights = dict[str, Any]
Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Problem:
    """A model, and the batches that its calls go round.

    Args:
        model: A key of each library's ``MODELS``.
        weights: The first argument of that entry.
        batches: Inputs and labels; for decoding, a token and its position.
        options: The entry's other arguments.
    """

    model: str
    weights: Weights
    batches: list[Batch]
    options: dict[str, Any] = field(default_factory=dict)


def normal(rng: Generator, *shape: int, std: float = 1.0) -> np.ndarray:
    return rng.standard_normal(shape, np.float32) * np.float32(std)


def integers(rng: Generator, limit: int, *shape: int) -> np.ndarray:
    return rng.integers(limit, size=shape, dtype=np.int32)


def labelled(rng: Generator, *inputs: np.ndarray) -> list[Batch]:
    return [(x, integers(rng, CLASSES, len(x))) for x in inputs]


def dense(rng: Generator, fan_in: int, fan_out: int, gain: float = 2.0) -> Weights:
    weight = normal(rng, fan_out, fan_in, std=(gain / fan_in) ** 0.5)
    return {"weight": weight, "bias": normal(rng, fan_out, std=0.01)}


def kernel(rng: Generator, fan_in: int, fan_out: int, size: int) -> np.ndarray:
    return normal(rng, fan_out, fan_in, size, size, std=(2 / fan_in) ** 0.5 / size)


def dense_stack(rng: Generator, widths: list[int], outputs: int = CLASSES) -> Weights:
    return {"layers": [dense(rng, *pair) for pair in pairwise([*widths, outputs])]}


def mlp(rng: Generator, batch: int, widths: list[int]) -> Problem:
    """Dense layers with ReLU between them."""
    return Problem("mlp", dense_stack(rng, widths), labelled(rng, normal(rng, batch, widths[0])))


def embedding(rng: Generator, batch: int, fields: int, rows: int, width: int) -> Problem:
    """A recommender: each field's id picks a row of one large table, and an MLP reads them all."""
    weights = {"table": normal(rng, rows, width), "head": dense_stack(rng, [fields * width, 64])}
    return Problem("embedding", weights, labelled(rng, integers(rng, rows, batch, fields)))


def branches(rng: Generator, batch: int, width: int, depth: int) -> Problem:
    """Two stages of ``x + f(mlp(x))``; ``f`` is ReLU if feature ``stage``'s mean is positive.

    Otherwise it is tanh. Sixteen batches take the four paths in a random order.
    """
    stages = [dense_stack(rng, [width] * depth, width) for _ in range(2)]
    inputs = normal(rng, 16, batch, width, std=0.5)
    inputs[..., :2] += rng.permutation([(-3, -3), (-3, 3), (3, -3), (3, 3)] * 4)[:, None]
    weights = {"stages": stages, "head": dense(rng, width, CLASSES, gain=0.1)}
    return Problem("branches", weights, labelled(rng, *inputs))


def lenet(rng: Generator, batch: int, size: int, widths: list[int]) -> Problem:
    """Twice an unpadded convolution without bias, ReLU and 2x2 max pooling; then an MLP."""
    weights = {
        "convs": [kernel(rng, *pair, 5) for pair in pairwise([1, *widths])],
        "head": dense_stack(rng, [widths[-1] * (size // 4 - 3) ** 2, 120, 84]),
    }
    return Problem("lenet", weights, labelled(rng, normal(rng, batch, 1, size, size)))


def resnet(rng: Generator, batch: int, size: int, widths: list[int]) -> Problem:
    """A stem and basic blocks with batch norm. A block with a shortcut kernel has stride 2."""
    blocks = [
        {
            "first": kernel(rng, fan_in, fan_out, 3),
            "second": kernel(rng, fan_out, fan_out, 3),
            "shortcut": None if fan_in == fan_out else kernel(rng, fan_in, fan_out, 1),
        }
        for fan_in, fan_out in pairwise([widths[0], *widths])
    ]
    weights = {
        "stem": kernel(rng, 3, widths[0], 3),
        "blocks": blocks,
        "head": dense(rng, widths[-1], CLASSES, gain=0.1),
    }
    batches = labelled(rng, normal(rng, batch, 3, size, size))
    return Problem("resnet", weights, batches, {"shrink": False})


def resnet18(rng: Generator, batch: int, size: int, widths: list[int]) -> Problem:
    """Two blocks of each width, after a stem of stride 2 and 3x3 max pooling, padded at the end."""
    problem = resnet(rng, batch, size, [width for width in widths for _ in range(2)])
    problem.weights.update(stem=kernel(rng, 3, widths[0], 7), head=dense(rng, widths[-1], 1000))
    return replace(problem, options={"shrink": True})


def mobilenet(rng: Generator, batch: int, size: int, stages: int) -> Problem:
    """The first ``stages`` of MobileNetV2's seven. A block that keeps its shape is residual."""
    table = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    blocks, strides, fan_in = [], [], 32
    for width, count, stride in table[:stages]:
        strides += [stride] + [1] * (count - 1)
        for _ in range(count):
            hidden = 6 * fan_in if blocks else fan_in
            block = {
                "expand": kernel(rng, fan_in, hidden, 1) if blocks else None,
                "depthwise": kernel(rng, 1, hidden, 3),
                "project": kernel(rng, hidden, width, 1) / 2,
            }
            blocks.append(block)
            fan_in = width
    weights = {
        "stem": kernel(rng, 3, 32, 3),
        "blocks": blocks,
        "last": kernel(rng, fan_in, 4 * fan_in, 1),
        "head": dense(rng, 4 * fan_in, 1000),
    }
    batches = labelled(rng, normal(rng, batch, 3, size, size))
    return Problem("mobilenet", weights, batches, {"strides": strides})


def unet(rng: Generator, batch: int, size: int, widths: list[int]) -> Problem:
    """A class for each pixel. A level is two 3x3 convolutions with batch norm and ReLU.

    Max pooling leads down, and a 2x2 transposed convolution, ``(in, out, 2, 2)``, leads up.
    """

    def level(fan_in: int, fan_out: int) -> list[np.ndarray]:
        return [kernel(rng, fan_in, fan_out, 3), kernel(rng, fan_out, fan_out, 3)]

    rising = list(pairwise(widths[::-1]))
    weights = {
        "down": [level(*pair) for pair in pairwise([3, *widths])],
        "grow": [kernel(rng, narrow, wide, 2) for wide, narrow in rising],
        "up": [level(2 * narrow, narrow) for _, narrow in rising],
        "head": kernel(rng, widths[0], CLASSES, 1),
    }
    images, labels = normal(rng, batch, 3, size, size), integers(rng, CLASSES, batch, size, size)
    return Problem("unet", weights, [(images, labels)])


def token_blocks(rng: Generator, length: int, width: int, depth: int, vocabulary: int) -> Weights:
    """Token and position tables, and pre-norm attention blocks with exact GELU."""
    blocks = [
        {
            "qkv": dense(rng, width, 3 * width, gain=1),
            "project": dense(rng, width, width, gain=1),
            "up": dense(rng, width, 4 * width),
            "down": dense(rng, 4 * width, width, gain=1),
        }
        for _ in range(depth)
    ]
    tokens, positions = normal(rng, vocabulary, width), normal(rng, length, width, std=0.1)
    return {"tokens": tokens, "positions": positions, "blocks": blocks}


def transformer(
    rng: Generator, batch: int, lengths: list[int], width: int, heads: int, depth: int, words: int
) -> Problem:
    """An encoder, averaged over its tokens, with one batch of each length."""
    weights = token_blocks(rng, max(lengths), width, depth, words)
    weights["head"] = dense(rng, width, CLASSES, gain=0.1)
    batches = labelled(rng, *(integers(rng, words, batch, length) for length in lengths))
    return Problem("transformer", weights, batches, {"heads": heads})


def gpt2(rng: Generator, length: int, width: int, heads: int, depth: int, words: int) -> Problem:
    """A decoder with tied embeddings. A call adds a token to the caches, and returns its logits.

    The calls fill the last four of ``length`` places. The zeros before them stand for a prompt.
    """
    places = range(length - 4, length)
    batches = [(integers(rng, words, 1, 1), np.array([place], np.int32)) for place in places]
    weights = token_blocks(rng, length, width, depth, words)
    weights["tokens"] *= 0.02
    return Problem("gpt2", weights, batches, {"heads": heads})


def recurrent(
    rng: Generator, kind: str, batch: int, length: int, features: int, width: int
) -> Problem:
    """One layer with one bias, read at its last step. The gates are in PyTorch's order."""
    rows = {"lstm": 4, "gru": 3}[kind] * width
    weights = {
        "input": dense(rng, features, rows, gain=1),
        "hidden": normal(rng, rows, width, std=width**-0.5),
        "head": dense(rng, width, CLASSES),
    }
    batches = labelled(rng, normal(rng, batch, length, features))
    return Problem("recurrent", weights, batches, {"kind": kind})


@dataclass(frozen=True)
class Workload:
    """A function that makes a problem, and its arguments in each of the ``SIZES``.

    Tune on ``tuning`` alone, so that ``reported`` shows what other models can expect.
    ``tiny`` is for checking that the libraries agree.
    """

    make: Callable[..., Problem]
    tuning: tuple[Any, ...]
    reported: tuple[Any, ...]
    tiny: tuple[Any, ...]
    tasks: tuple[str, ...] = ("train", "infer")

    def __call__(self, rng: Generator, sizes: str = "tuning", **changes: Any) -> Problem:
        return self.make(rng, **self.arguments(sizes) | changes)

    def arguments(self, sizes: str) -> dict[str, Any]:
        code = self.make.__code__
        return dict(zip(code.co_varnames[1 : code.co_argcount], getattr(self, sizes), strict=True))


RESNET18 = [64, 128, 256, 512]
TRAIN = ("train",)

WORKLOADS = {
    "mlp-small": Workload(mlp, (32, [64, 128]), (24, [80, 160]), (2, [3, 4])),
    "mlp-deep": Workload(mlp, (32, [64] * 50), (40, [56] * 44), (2, [4] * 3)),
    "mlp-wide": Workload(mlp, (256, [784, 1024, 1024]), (192, [900, 1280, 960]), (2, [8, 8])),
    "embedding": Workload(
        embedding, (256, 20, 100_000, 48), (512, 26, 200_000, 32), (4, 3, 9, 2), TRAIN
    ),
    "branches": Workload(branches, (32, 64, 6), (48, 96, 5), (4, 8, 1), TRAIN),
    "lenet": Workload(lenet, (64, 32, [6, 16]), (56, 28, [8, 20]), (2, 20, [2, 3])),
    "resnet": Workload(resnet, (32, 32, [16, 32, 64]), (12, 40, [24, 48, 96]), (2, 8, [2, 4])),
    "resnet18-single": Workload(
        resnet18, (1, 192, RESNET18), (1, 224, RESNET18), (1, 16, [4]), tasks=("infer",)
    ),
    "resnet18-batch": Workload(resnet18, (6, 160, RESNET18), (8, 224, RESNET18), (2, 16, [4])),
    "mobilenet": Workload(mobilenet, (6, 96, 7), (4, 128, 7), (2, 16, 2)),
    "unet": Workload(unet, (2, 80, [24, 48, 96]), (4, 64, [16, 32, 64]), (2, 8, [2, 4])),
    "transformer": Workload(
        transformer, (16, [64], 128, 4, 2, 1000), (12, [80], 160, 5, 2, 1500), (2, [5], 8, 2, 1, 9)
    ),
    "bert": Workload(
        transformer, (4, [96], 640, 10, 2, 3000), (3, [128], 768, 12, 2, 4000), (2, [4], 9, 3, 2, 9)
    ),
    "lengths": Workload(
        transformer,
        (8, [40, 71, 23, 58], 128, 4, 1, 1000),
        (6, [90, 33, 61, 47], 160, 5, 1, 1500),
        (2, [5, 3], 8, 2, 1, 9),
        TRAIN,
    ),
    "gpt2": Workload(
        gpt2, (192, 640, 10, 3, 32_000), (128, 768, 12, 4, 50_257), (6, 8, 2, 2, 9), ("decode",)
    ),
    "lstm": Workload(
        recurrent, ("lstm", 32, 50, 64, 128), ("lstm", 24, 60, 48, 160), ("lstm", 2, 3, 4, 5)
    ),
    "gru": Workload(
        recurrent, ("gru", 16, 80, 96, 192), ("gru", 20, 40, 128, 256), ("gru", 2, 3, 4, 5)
    ),
}

# The rows that some targets are about.
CONVOLUTIONS = ("lenet", "resnet", "resnet18-single", "resnet18-batch", "mobilenet", "unet")
TRANSFORMERS = ("transformer", "bert", "lengths", "gpt2")
LARGE = ("mlp-wide", "embedding", "resnet18-batch", "mobilenet", "unet", "bert")
