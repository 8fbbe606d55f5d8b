"""Keras on JAX: functional models, compiled, with ``train_on_batch`` and ``predict_on_batch``.

A model is a function from weights and symbolic inputs to symbolic logits.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from jax import Array
from keras import KerasTensor, layers, ops

from benchmarks.libraries.plain_jax import (
    batches_of,
    in_jax_layout,
    peak_gpu_bytes as peak_gpu_bytes,
    to_numpy as to_numpy,
)
from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights


def given(**arrays: Array) -> dict[str, Any]:
    """Turn ``kernel=array`` to the ``kernel_initializer`` that returns it."""
    return {f"{name}_initializer": lambda shape, dtype, a=a: a for name, a in arrays.items()}


def dense(weights: Weights, activation: str | None = None) -> layers.Layer:
    start = given(kernel=weights["weight"], bias=weights["bias"])
    return layers.Dense(len(weights["bias"]), activation, **start)


def table(rows: Array) -> layers.Layer:
    return layers.Embedding(*rows.shape, **given(embeddings=rows))


def conv(kernel: Array, **options: Any) -> layers.Layer:
    size, _, _, width = kernel.shape
    return layers.Conv2D(width, size, use_bias=False, **given(kernel=kernel), **options)


def conv_norm(kernel: Array, x: KerasTensor, stride: int = 1) -> KerasTensor:
    size, options = len(kernel), {"strides": stride, "padding": "same"}
    if stride > 1:  # "same" would pad unevenly
        x, options["padding"] = layers.ZeroPadding2D(size // 2)(x), "valid"
    if kernel.shape[2] == 1:
        start = given(depthwise=kernel.swapaxes(2, 3))
        x = layers.DepthwiseConv2D(size, use_bias=False, **start, **options)(x)
    else:
        x = conv(kernel, **options)(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=NORM_EPSILON)(x)


def channels_last(x: KerasTensor) -> KerasTensor:
    return ops.transpose(x, (0, 2, 3, 1))


def mlp(weights: Weights, x: KerasTensor) -> KerasTensor:
    for layer in weights["layers"][:-1]:
        x = dense(layer, "relu")(x)
    return dense(weights["layers"][-1])(x)


def embedding(weights: Weights, x: KerasTensor) -> KerasTensor:
    return mlp(weights["head"], layers.Flatten()(table(weights["table"])(x)))


class Branch(layers.Layer):
    def call(self, test: Array, y: Array) -> Array:
        return ops.cond(ops.mean(test) > 0, lambda: ops.relu(y), lambda: ops.tanh(y))


def branches(weights: Weights, x: KerasTensor) -> KerasTensor:
    for feature, stage in enumerate(weights["stages"]):
        x += Branch()(x[:, feature], mlp(stage, x))
    return dense(weights["head"])(x)


def lenet(weights: Weights, x: KerasTensor) -> KerasTensor:
    x = channels_last(x)
    for kernel in weights["convs"]:
        x = layers.MaxPooling2D()(conv(kernel, activation="relu")(x))
    return mlp(weights["head"], layers.Flatten()(ops.transpose(x, (0, 3, 1, 2))))


def resnet(weights: Weights, x: KerasTensor, shrink: bool) -> KerasTensor:
    x = ops.relu(conv_norm(weights["stem"], channels_last(x), 2 if shrink else 1))
    if shrink:
        x = layers.MaxPooling2D(3, 2, "same")(x)
    for block in weights["blocks"]:
        halves = block["shortcut"] is not None
        y = ops.relu(conv_norm(block["first"], x, 2 if halves else 1))
        if halves:
            x = conv_norm(block["shortcut"], x, 2)
        x = ops.relu(x + conv_norm(block["second"], y))
    return dense(weights["head"])(layers.GlobalAveragePooling2D()(x))


def mobilenet(weights: Weights, x: KerasTensor, strides: list[int]) -> KerasTensor:
    x = ops.relu6(conv_norm(weights["stem"], channels_last(x), 2))
    for block, stride in zip(weights["blocks"], strides, strict=True):
        y = x if block["expand"] is None else ops.relu6(conv_norm(block["expand"], x))
        y = conv_norm(block["project"], ops.relu6(conv_norm(block["depthwise"], y, stride)))
        x = x + y if x.shape == y.shape else y
    x = ops.relu6(conv_norm(weights["last"], x))
    return dense(weights["head"])(layers.GlobalAveragePooling2D()(x))


def unet(weights: Weights, x: KerasTensor) -> KerasTensor:
    def level(kernels: list[Array], x: KerasTensor) -> KerasTensor:
        for kernel in kernels:
            x = ops.relu(conv_norm(kernel, x))
        return x

    skips = []
    for kernels in weights["down"]:
        x = layers.MaxPooling2D()(skips[-1]) if skips else channels_last(x)
        skips.append(level(kernels, x))
    x = skips.pop()
    for kernel, kernels in zip(weights["grow"], weights["up"], strict=True):
        grow = layers.Conv2DTranspose(kernel.shape[2], 2, 2, use_bias=False, **given(kernel=kernel))
        x = level(kernels, layers.concatenate([skips.pop(), grow(x)]))
    return conv(weights["head"])(x)


def attention_block(
    weights: Weights, x: KerasTensor, heads: int, attend: Callable[..., KerasTensor], *context: Any
) -> KerasTensor:
    width = x.shape[-1]
    qkv = dense(weights["qkv"])(layers.LayerNormalization(epsilon=NORM_EPSILON)(x))
    qkv = layers.Reshape((-1, 3, heads, width // heads))(qkv)
    mixed = attend(*ops.unstack(qkv, axis=2), *context)
    x += dense(weights["project"])(layers.Reshape((-1, width))(mixed))
    hidden = dense(weights["up"], "gelu")(layers.LayerNormalization(epsilon=NORM_EPSILON)(x))
    return x + dense(weights["down"])(hidden)


class AddPositions(layers.Layer):
    def __init__(self, rows: Array) -> None:
        super().__init__()
        self.rows = self.add_weight(rows.shape, lambda shape, dtype: rows)

    def call(self, x: Array) -> Array:
        return x + self.rows[: x.shape[1]]

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape


def transformer(weights: Weights, x: KerasTensor, heads: int) -> KerasTensor:
    x = AddPositions(weights["positions"])(table(weights["tokens"])(x))
    for block in weights["blocks"]:
        x = attention_block(block, x, heads, ops.dot_product_attention)
    return dense(weights["head"])(layers.GlobalAveragePooling1D()(x))


class CachedAttention(layers.Layer):
    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.keys = self.add_weight(shape, "zeros", trainable=False)
        self.values = self.add_weight(shape, "zeros", trainable=False)

    def call(self, query: Array, key: Array, value: Array, position: Array) -> Array:
        start = (0, position[0], 0, 0)
        keys = ops.slice_update(self.keys.value, start, key)
        values = ops.slice_update(self.values.value, start, value)
        self.keys.assign(keys)
        self.values.assign(values)
        visible = ops.arange(keys.shape[1])[None, None, None] <= position
        return ops.dot_product_attention(query, keys, values, mask=visible)


def gpt2(weights: Weights, token: KerasTensor, position: KerasTensor, heads: int) -> KerasTensor:
    length, width = weights["positions"].shape
    rows = weights["tokens"]
    tied = layers.ReversibleEmbedding(*rows.shape, **given(embeddings=rows))
    x = tied(token) + table(weights["positions"])(position)
    for block in weights["blocks"]:
        attend = CachedAttention((1, length, heads, width // heads))
        x = attention_block(block, x, heads, attend, position)
    return tied(layers.LayerNormalization(epsilon=NORM_EPSILON)(x[:, -1]), reverse=True)


def recurrent(weights: Weights, x: KerasTensor, kind: str) -> KerasTensor:
    kernel, hidden, bias = weights["input"]["weight"], weights["hidden"], weights["input"]["bias"]
    width = len(hidden)
    if kind == "lstm":
        start = given(kernel=kernel, recurrent=hidden, bias=bias)
        return dense(weights["head"])(layers.LSTM(width, unit_forget_bias=False, **start)(x))
    # Keras has the first two gates the other way round, and a second bias, held at zero here.
    order = np.r_[width : 2 * width, :width, 2 * width : 3 * width]
    first = np.float32([[1], [0]])
    start = given(kernel=kernel[:, order], recurrent=hidden[:, order], bias=bias[order] * first)
    gru = layers.GRU(width, bias_constraint=lambda bias: bias * first, **start)
    return dense(weights["head"])(gru(x))


MODELS: dict[str, Callable[..., KerasTensor]] = {
    "mlp": mlp,
    "embedding": embedding,
    "branches": branches,
    "lenet": lenet,
    "resnet": resnet,
    "mobilenet": mobilenet,
    "unet": unet,
    "transformer": transformer,
    "gpt2": gpt2,
    "recurrent": recurrent,
}


def build(problem: Problem, arguments: int = 1) -> keras.Model:
    inputs = []
    for arrays in list(zip(*problem.batches, strict=True))[:arguments]:
        sizes = zip(*(array.shape for array in arrays), strict=True)
        shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
        inputs.append(keras.Input(batch_shape=shape, dtype=arrays[0].dtype.name))
    logits = MODELS[problem.model](in_jax_layout(problem.weights), *inputs, **problem.options)
    model = keras.Model(inputs if arguments > 1 else inputs[0], logits)
    optimizer = keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-8)
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], float]:
    model, batches = build(problem), batches_of(problem)
    model.optimizer.build(model.trainable_variables)
    return lambda: model.train_on_batch(*next(batches))


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], np.ndarray]:
    model, batches = build(problem), batches_of(problem)
    return lambda: model.predict_on_batch(next(batches)[0])


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], np.ndarray]:
    model, steps = build(problem, 2), batches_of(problem)
    return lambda: model.predict_on_batch(list(next(steps)))
