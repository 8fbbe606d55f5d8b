"""Flax NNX in its tutorial's loop: ``nnx.jit`` over the model and an ``nnx.Optimizer``."""

from collections.abc import Callable

import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array, lax

from benchmarks.libraries.plain_jax import (
    batches_of,
    in_jax_layout,
    peak_gpu_bytes as peak_gpu_bytes,
    to_numpy as to_numpy,
)
from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights

# Layers draw nothing: every weight is overwritten.
BLANK = {"kernel_init": nnx.initializers.zeros, "rngs": nnx.Rngs(0)}


def dense(weights: Weights) -> nnx.Module:
    layer = nnx.Linear(*weights["weight"].shape, **BLANK)
    layer.kernel[...], layer.bias[...] = weights["weight"], weights["bias"]
    return layer


def table(rows: Array) -> nnx.Embed:
    return nnx.Embed(*rows.shape, embedding_init=lambda *_: rows, rngs=BLANK["rngs"])


def conv(kernel: Array, stride: int = 1, padding: int = 0, groups: int = 1) -> nnx.Module:
    *size, fan_in, fan_out = kernel.shape
    options = {"padding": padding, "feature_group_count": groups, "use_bias": False}
    layer = nnx.Conv(fan_in * groups, fan_out, size, stride, **options, **BLANK)
    layer.kernel[...] = kernel
    return layer


def conv_transpose(kernel: Array) -> nnx.Module:
    *size, fan_out, fan_in = kernel.shape
    options = {"padding": "VALID", "transpose_kernel": True, "use_bias": False}
    layer = nnx.ConvTranspose(fan_in, fan_out, size, 2, **options, **BLANK)
    layer.kernel[...] = kernel
    return layer


def conv_norm(kernel: Array, stride: int = 1, groups: int = 1) -> nnx.Module:
    norm = nnx.BatchNorm(kernel.shape[-1], momentum=0.9, epsilon=NORM_EPSILON, rngs=BLANK["rngs"])
    return nnx.Sequential(conv(kernel, stride, len(kernel) // 2, groups), norm)


def layer_norm(width: int) -> nnx.Module:
    return nnx.LayerNorm(width, epsilon=NORM_EPSILON, rngs=BLANK["rngs"])


def mlp(weights: Weights) -> nnx.Module:
    layers = [module for layer in weights["layers"] for module in (dense(layer), nnx.relu)]
    return nnx.Sequential(*layers[:-1])


def embedding(weights: Weights) -> nnx.Module:
    lookup, head = table(weights["table"]), mlp(weights["head"])
    return nnx.Sequential(lookup, lambda x: x.reshape(len(x), -1), head)


class Branch(nnx.Module):
    def __init__(self, feature: int, weights: Weights) -> None:
        self.feature, self.mlp = feature, mlp(weights)

    def __call__(self, x: Array) -> Array:
        return x + lax.cond(x[:, self.feature].mean() > 0, nnx.relu, nnx.tanh, self.mlp(x))


def branches(weights: Weights) -> nnx.Module:
    stages = [Branch(*stage) for stage in enumerate(weights["stages"])]
    return nnx.Sequential(*stages, dense(weights["head"]))


class LeNet(nnx.Module):
    def __init__(self, weights: Weights) -> None:
        self.convs = nnx.List([conv(kernel) for kernel in weights["convs"]])
        self.head = mlp(weights["head"])

    def __call__(self, x: Array) -> Array:
        x = x.transpose(0, 2, 3, 1)
        for layer in self.convs:
            x = nnx.max_pool(nnx.relu(layer(x)), (2, 2), (2, 2))
        return self.head(x.transpose(0, 3, 1, 2).reshape(len(x), -1))


class ResidualBlock(nnx.Module):
    def __init__(self, weights: Weights) -> None:
        shortcut = weights["shortcut"]
        self.first = conv_norm(weights["first"], 1 if shortcut is None else 2)
        self.second = conv_norm(weights["second"])
        self.shortcut = None if shortcut is None else conv_norm(shortcut, 2)

    def __call__(self, x: Array) -> Array:
        y = self.second(nnx.relu(self.first(x)))
        if self.shortcut is not None:
            x = self.shortcut(x)
        return nnx.relu(x + y)


class Classifier(nnx.Module):
    def __init__(self, features: list[Callable[[Array], Array]], head: Weights) -> None:
        self.features, self.head = nnx.Sequential(*features), dense(head)

    def __call__(self, x: Array) -> Array:
        return self.head(self.features(x.transpose(0, 2, 3, 1)).mean((1, 2)))


def resnet(weights: Weights, shrink: bool) -> nnx.Module:
    stem = [conv_norm(weights["stem"], 2 if shrink else 1), nnx.relu]
    pool = [lambda x: nnx.max_pool(x, (3, 3), (2, 2), "SAME")] if shrink else []
    return Classifier([*stem, *pool, *map(ResidualBlock, weights["blocks"])], weights["head"])


class InvertedBlock(nnx.Module):
    def __init__(self, weights: Weights, stride: int) -> None:
        expand, depthwise, project = weights["expand"], weights["depthwise"], weights["project"]
        layers = [] if expand is None else [conv_norm(expand), nnx.relu6]
        layers += [conv_norm(depthwise, stride, depthwise.shape[-1]), nnx.relu6, conv_norm(project)]
        self.layers = nnx.Sequential(*layers)

    def __call__(self, x: Array) -> Array:
        y = self.layers(x)
        return x + y if x.shape == y.shape else y


def mobilenet(weights: Weights, strides: list[int]) -> nnx.Module:
    blocks = map(InvertedBlock, weights["blocks"], strides)
    stem, last = conv_norm(weights["stem"], 2), conv_norm(weights["last"])
    return Classifier([stem, nnx.relu6, *blocks, last, nnx.relu6], weights["head"])


def level(kernels: list[Array]) -> nnx.Module:
    return nnx.Sequential(*(layer for k in kernels for layer in (conv_norm(k), nnx.relu)))


class UNet(nnx.Module):
    def __init__(self, weights: Weights) -> None:
        self.down = nnx.List(map(level, weights["down"]))
        self.grow = nnx.List(map(conv_transpose, weights["grow"]))
        self.up = nnx.List(map(level, weights["up"]))
        self.head = conv(weights["head"])

    def __call__(self, x: Array) -> Array:
        x, skips = x.transpose(0, 2, 3, 1), []
        for down in self.down:
            skips.append(down(nnx.max_pool(skips[-1], (2, 2), (2, 2)) if skips else x))
        x = skips.pop()
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(jnp.concatenate((skips.pop(), grow(x)), -1))
        return self.head(x)


class EncoderBlock(nnx.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        width = len(weights["project"]["bias"])
        self.heads = heads
        self.attention_norm = layer_norm(width)
        self.qkv = dense(weights["qkv"])
        self.project = dense(weights["project"])
        self.mlp_norm = layer_norm(width)
        self.up = dense(weights["up"])
        self.down = dense(weights["down"])

    def attend(self, query: Array, key: Array, value: Array) -> Array:
        return nnx.dot_product_attention(query, key, value)

    def __call__(self, x: Array, *context: Array) -> Array:
        qkv = self.qkv(self.attention_norm(x)).reshape(*x.shape[:2], 3, self.heads, -1)
        x += self.project(self.attend(*jnp.unstack(qkv, axis=2), *context).reshape(x.shape))
        return x + self.down(nnx.gelu(self.up(self.mlp_norm(x)), approximate=False))


class Transformer(nnx.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        self.tokens = table(weights["tokens"])
        self.positions = nnx.Param(weights["positions"])
        self.blocks = nnx.Sequential(*(EncoderBlock(block, heads) for block in weights["blocks"]))
        self.head = dense(weights["head"])

    def __call__(self, x: Array) -> Array:
        return self.head(self.blocks(self.tokens(x) + self.positions[: x.shape[1]]).mean(1))


class DecoderBlock(EncoderBlock):
    def __init__(self, weights: Weights, heads: int, length: int, width: int) -> None:
        super().__init__(weights, heads)
        self.keys = nnx.Cache(jnp.zeros((1, length, heads, width // heads)))
        self.values = nnx.Cache(jnp.zeros((1, length, heads, width // heads)))

    def attend(self, query: Array, key: Array, value: Array, position: Array) -> Array:
        self.keys[:, position], self.values[:, position] = key, value
        visible = jnp.arange(self.keys.shape[1]).reshape(1, 1, 1, -1) <= position
        return nnx.dot_product_attention(query, self.keys[...], self.values[...], mask=visible)


class Decoder(nnx.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        shape = weights["positions"].shape
        self.tokens, self.positions = table(weights["tokens"]), table(weights["positions"])
        self.blocks = nnx.List([DecoderBlock(w, heads, *shape) for w in weights["blocks"]])
        self.norm = layer_norm(shape[1])

    def __call__(self, token: Array, position: Array) -> Array:
        x = self.tokens(token) + self.positions(position)
        for block in self.blocks:
            x = block(x, position)
        return self.tokens.attend(self.norm(x[:, -1]))


class Recurrent(nnx.Module):
    def __init__(self, weights: Weights, kind: str) -> None:
        weight, self.width = weights["input"]["weight"], len(weights["hidden"])
        self.is_lstm = kind == "lstm"
        layer = nnx.OptimizedLSTMCell if self.is_lstm else nnx.GRUCell
        cell = layer(len(weight), self.width, recurrent_kernel_init=BLANK["kernel_init"], **BLANK)
        cell.dense_i.kernel[...] = weight
        cell.dense_h.kernel[...] = weights["hidden"]
        (cell.dense_h if self.is_lstm else cell.dense_i).bias[...] = weights["input"]["bias"]
        self.rnn = nnx.RNN(cell, rngs=False)
        self.head = dense(weights["head"])

    def __call__(self, x: Array) -> Array:
        zeros = jnp.zeros((len(x), self.width))
        outputs = self.rnn(x, initial_carry=(zeros, zeros) if self.is_lstm else zeros)
        return self.head(outputs[:, -1])


MODELS: dict[str, Callable[..., nnx.Module]] = {
    "mlp": mlp,
    "embedding": embedding,
    "branches": branches,
    "lenet": LeNet,
    "resnet": resnet,
    "mobilenet": mobilenet,
    "unet": UNet,
    "transformer": Transformer,
    "gpt2": Decoder,
    "recurrent": Recurrent,
}


def build(problem: Problem) -> nnx.Module:
    return MODELS[problem.model](in_jax_layout(problem.weights), **problem.options)


@nnx.jit
def train_step(model: nnx.Module, optimizer: nnx.Optimizer, x: Array, y: Array) -> Array:
    def forward(model: nnx.Module) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(model(x), y).mean()

    loss, grads = nnx.value_and_grad(forward)(model)
    optimizer.update(model, grads)
    return loss


@nnx.jit
def predict(model: nnx.Module, x: Array) -> Array:
    return model(x)


@nnx.jit(donate_argnums=0)
def decode(model: nnx.Module, token: Array, position: Array) -> Array:
    return model(token, position)


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model = build(problem)
    optimizer = nnx.Optimizer(model, optax.adam(LEARNING_RATE), wrt=nnx.Param)
    batches = batches_of(problem)
    return lambda: train_step(model, optimizer, *next(batches)).block_until_ready()


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model = build(problem)
    model.eval()
    batches = batches_of(problem)
    return lambda: predict(model, next(batches)[0]).block_until_ready()


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model, steps = build(problem), batches_of(problem)
    return lambda: decode(model, *next(steps)).block_until_ready()
