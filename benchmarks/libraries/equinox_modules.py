"""Equinox in its tutorials' loop: models of one example, ``vmap``, ``filter_jit`` and optax."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from equinox import nn
from jax import Array, lax, vmap
from jax.nn import dot_product_attention

from benchmarks.libraries.plain_jax import (
    batches_of,
    peak_gpu_bytes as peak_gpu_bytes,
    to_numpy as to_numpy,
)
from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights

KEY = jax.random.key(0)
RELU, RELU6 = nn.Lambda(jax.nn.relu), nn.Lambda(jax.nn.relu6)
# Layers draw nothing: every weight is replaced.
blank = partial(eqx.filter_eval_shape, key=KEY)

Cache = tuple[Array, Array]


def replace(layer: eqx.Module, **arrays: Array | float) -> Any:
    return eqx.tree_at(lambda m: [getattr(m, name) for name in arrays], layer, [*arrays.values()])


def dense(weights: Weights) -> nn.Linear:
    return replace(blank(nn.Linear, *weights["weight"].shape[::-1]), **weights)


def conv(kernel: Array, stride: int = 1, padding: int = 0, groups: int = 1) -> nn.Conv2d:
    fan_out, fan_in, size, _ = kernel.shape
    sizes = fan_in * groups, fan_out, size, stride, padding
    return replace(blank(nn.Conv2d, *sizes, groups=groups, use_bias=False), weight=kernel)


def conv_transpose(kernel: Array) -> nn.ConvTranspose2d:
    layer = blank(nn.ConvTranspose2d, *kernel.shape[:2], 2, 2, use_bias=False)
    return replace(layer, weight=jnp.flip(kernel, (2, 3)).swapaxes(0, 1))


def conv_norm(kernel: Array, stride: int = 1, groups: int = 1) -> nn.Sequential:
    # Only this mode trains on the batch's own statistics, as the other libraries do.
    norm = nn.BatchNorm(len(kernel), "batch", NORM_EPSILON, momentum=0.9, mode="batch")
    return nn.Sequential([conv(kernel, stride, kernel.shape[-1] // 2, groups), norm])


def mlp(weights: Weights) -> nn.Sequential:
    layers = [module for layer in weights["layers"] for module in (dense(layer), RELU)]
    return nn.Sequential(layers[:-1])


class Fields(eqx.Module):
    table: nn.Embedding

    def __call__(self, x: Array, *, key: None = None) -> Array:
        return vmap(self.table)(x).ravel()


def embedding(weights: Weights) -> nn.Sequential:
    return nn.Sequential([Fields(nn.Embedding(weight=weights["table"])), mlp(weights["head"])])


class Branch(eqx.Module):
    feature: int = eqx.field(static=True)
    mlp: nn.Sequential

    def __call__(self, x: Array, *, key: None = None) -> Array:
        positive = lax.pmean(x[self.feature], "batch") > 0
        return x + lax.cond(positive, jax.nn.relu, jnp.tanh, self.mlp(x))


def branches(weights: Weights) -> nn.Sequential:
    stages = [Branch(feature, mlp(stage)) for feature, stage in enumerate(weights["stages"])]
    return nn.Sequential([*stages, dense(weights["head"])])


def lenet(weights: Weights) -> nn.Sequential:
    stages = [(conv(kernel), RELU, nn.MaxPool2d(2, 2)) for kernel in weights["convs"]]
    layers = [module for stage in stages for module in stage]
    return nn.Sequential([*layers, nn.Lambda(jnp.ravel), mlp(weights["head"])])


class ResidualBlock(nn.StatefulLayer):
    first: nn.Sequential
    second: nn.Sequential
    shortcut: nn.Sequential | None

    def __init__(self, weights: Weights) -> None:
        shortcut = weights["shortcut"]
        self.first = conv_norm(weights["first"], 1 if shortcut is None else 2)
        self.second = conv_norm(weights["second"])
        self.shortcut = None if shortcut is None else conv_norm(shortcut, 2)

    def __call__(self, x: Array, state: nn.State, *, key: None = None) -> tuple[Array, nn.State]:
        y, state = self.first(x, state)
        y, state = self.second(jax.nn.relu(y), state)
        if self.shortcut is not None:
            x, state = self.shortcut(x, state)
        return jax.nn.relu(x + y), state


def classifier(features: list[eqx.Module], head: Weights) -> nn.Sequential:
    return nn.Sequential([*features, nn.Lambda(lambda x: x.mean((1, 2))), dense(head)])


def resnet(weights: Weights, shrink: bool) -> nn.Sequential:
    stem = [conv_norm(weights["stem"], 2 if shrink else 1), RELU]
    pool = [nn.MaxPool2d(3, 2, ((0, 1), (0, 1)))] if shrink else []
    return classifier([*stem, *pool, *map(ResidualBlock, weights["blocks"])], weights["head"])


class InvertedBlock(nn.StatefulLayer):
    layers: nn.Sequential

    def __init__(self, weights: Weights, stride: int) -> None:
        expand, depthwise, project = weights["expand"], weights["depthwise"], weights["project"]
        layers = [] if expand is None else [conv_norm(expand), RELU6]
        layers += [conv_norm(depthwise, stride, len(depthwise)), RELU6, conv_norm(project)]
        self.layers = nn.Sequential(layers)

    def __call__(self, x: Array, state: nn.State, *, key: None = None) -> tuple[Array, nn.State]:
        y, state = self.layers(x, state)
        return x + y if x.shape == y.shape else y, state


def mobilenet(weights: Weights, strides: list[int]) -> nn.Sequential:
    blocks = map(InvertedBlock, weights["blocks"], strides)
    stem, last = conv_norm(weights["stem"], 2), conv_norm(weights["last"])
    return classifier([stem, RELU6, *blocks, last, RELU6], weights["head"])


def level(kernels: list[Array]) -> nn.Sequential:
    return nn.Sequential([layer for kernel in kernels for layer in (conv_norm(kernel), RELU)])


class UNet(nn.StatefulLayer):
    down: list[nn.Sequential]
    grow: list[nn.ConvTranspose2d]
    up: list[nn.Sequential]
    head: nn.Conv2d

    def __init__(self, weights: Weights) -> None:
        self.down = list(map(level, weights["down"]))
        self.grow = list(map(conv_transpose, weights["grow"]))
        self.up = list(map(level, weights["up"]))
        self.head = conv(weights["head"])

    def __call__(self, x: Array, state: nn.State) -> tuple[Array, nn.State]:
        skips = []
        for down in self.down:
            x, state = down(nn.MaxPool2d(2, 2)(x) if skips else x, state)
            skips.append(x)
        for grow, up, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x, state = up(jnp.concatenate((skip, grow(x))), state)
        return self.head(x).transpose(1, 2, 0), state  # optax wants the classes last


class EncoderBlock(eqx.Module):
    attention_norm: nn.LayerNorm
    qkv: nn.Linear
    project: nn.Linear
    mlp_norm: nn.LayerNorm
    up: nn.Linear
    down: nn.Linear
    heads: int = eqx.field(static=True)

    def __init__(self, weights: Weights, heads: int) -> None:
        width = len(weights["project"]["bias"])
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.qkv = dense(weights["qkv"])
        self.project = dense(weights["project"])
        self.mlp_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.up = dense(weights["up"])
        self.down = dense(weights["down"])

    def __call__(
        self, x: Array, attend: Callable[..., Array] = dot_product_attention, *, key: None = None
    ) -> Array:
        qkv = vmap(self.qkv)(vmap(self.attention_norm)(x)).reshape(len(x), 3, self.heads, -1)
        mixed = attend(*jnp.unstack(qkv, axis=1))
        x += vmap(self.project)(mixed.reshape(x.shape))
        hidden = vmap(self.up)(vmap(self.mlp_norm)(x))
        return x + vmap(self.down)(jax.nn.gelu(hidden, approximate=False))


class Embeddings(eqx.Module):
    tokens: nn.Embedding
    positions: Array

    def __call__(self, x: Array, *, key: None = None) -> Array:
        return vmap(self.tokens)(x) + self.positions[: len(x)]


def transformer(weights: Weights, heads: int) -> nn.Sequential:
    embed = Embeddings(nn.Embedding(weight=weights["tokens"]), weights["positions"])
    blocks = [EncoderBlock(block, heads) for block in weights["blocks"]]
    return nn.Sequential([embed, *blocks, nn.Lambda(lambda x: x.mean(0)), dense(weights["head"])])


class Decoder(eqx.Module):
    tokens: nn.Embedding
    positions: nn.Embedding
    blocks: list[EncoderBlock]
    norm: nn.LayerNorm

    def __init__(self, weights: Weights, heads: int) -> None:
        self.tokens = nn.Embedding(weight=weights["tokens"])
        self.positions = nn.Embedding(weight=weights["positions"])
        self.blocks = [EncoderBlock(block, heads) for block in weights["blocks"]]
        self.norm = nn.LayerNorm(self.tokens.embedding_size, NORM_EPSILON)

    def empty_caches(self) -> list[Cache]:
        (length, width), heads = self.positions.weight.shape, self.blocks[0].heads
        shape = (length, heads, width // heads)
        return [(jnp.zeros(shape), jnp.zeros(shape)) for _ in self.blocks]

    def __call__(self, token: Array, position: Array, old: list[Cache]) -> tuple[Array, Any]:
        new = []

        def attend(query: Array, key: Array, value: Array) -> Array:
            keys, values = old[len(new)]
            new.append((keys.at[position].set(key), values.at[position].set(value)))
            visible = jnp.arange(len(keys))[None] <= position
            return dot_product_attention(query, *new[-1], mask=visible)

        x = vmap(self.tokens)(token) + vmap(self.positions)(position)
        for block in self.blocks:
            x = block(x, attend)
        return self.tokens.weight @ self.norm(x[-1]), new


class LastHidden(eqx.Module):
    cell: nn.LSTMCell | nn.GRUCell

    def __call__(self, x: Array, *, key: None = None) -> Array:
        zeros, is_lstm = jnp.zeros(self.cell.hidden_size), isinstance(self.cell, nn.LSTMCell)
        first = (zeros, zeros) if is_lstm else zeros
        state, _ = lax.scan(lambda state, x: (self.cell(x, state), None), first, x)
        return state[0] if is_lstm else state


def recurrent(weights: Weights, kind: str) -> nn.Sequential:
    weight, bias = weights["input"]["weight"], weights["input"]["bias"]
    layer = {"lstm": nn.LSTMCell, "gru": nn.GRUCell}[kind]
    cell = blank(layer, weight.shape[1], weights["hidden"].shape[1])
    cell = replace(cell, weight_ih=weight, weight_hh=weights["hidden"], bias=bias)
    if kind == "gru":
        cell = replace(cell, bias_n=0.0)  # not an array, so not trained
    return nn.Sequential([LastHidden(cell), dense(weights["head"])])


MODELS: dict[str, Callable[..., eqx.Module]] = {
    "mlp": mlp,
    "embedding": embedding,
    "branches": branches,
    "lenet": lenet,
    "resnet": resnet,
    "mobilenet": mobilenet,
    "unet": UNet,
    "transformer": transformer,
    "gpt2": Decoder,
    "recurrent": recurrent,
}


def build(problem: Problem) -> tuple[Any, nn.State | None]:
    weights = jax.tree.map(jnp.array, problem.weights)
    model, state = nn.make_with_state(MODELS[problem.model])(weights, **problem.options)
    return model, state if jax.tree.leaves(state) else None


def on_batch(model: nn.Sequential, state: nn.State | None, x: Array) -> tuple[Array, Any]:
    if state is None:
        return vmap(model, axis_name="batch")(x), None
    return vmap(model, axis_name="batch", in_axes=(0, None), out_axes=(0, None))(x, state)


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model, state = build(problem)
    optimizer = optax.adam(LEARNING_RATE)
    slots = optimizer.init(eqx.filter(model, eqx.is_inexact_array))
    batches = batches_of(problem)

    @eqx.filter_value_and_grad(has_aux=True)
    def grad_fn(model: nn.Sequential, state: Any, x: Array, y: Array) -> tuple[Array, Any]:
        logits, state = on_batch(model, state, x)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(), state

    @eqx.filter_jit
    def update(model: nn.Sequential, state: Any, slots: Any, x: Array, y: Array) -> Any:
        (loss, state), grads = grad_fn(model, state, x, y)
        updates, slots = optimizer.update(grads, slots)
        return eqx.apply_updates(model, updates), state, slots, loss

    def step() -> Array:
        nonlocal model, state, slots
        model, state, slots, loss = update(model, state, slots, *next(batches))
        return loss.block_until_ready()

    return step


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model, state = build(problem)
    model = nn.inference_mode(model)
    predict = eqx.filter_jit(lambda model, state, x: on_batch(model, state, x)[0])
    batches = batches_of(problem)
    return lambda: predict(model, state, next(batches)[0]).block_until_ready()


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    model, _ = build(problem)
    caches, steps = model.empty_caches(), batches_of(problem)

    @eqx.filter_jit(donate="all-except-first")
    def decode(kept: tuple[Decoder, Array, Array], caches: list[Cache]) -> tuple[Array, Any]:
        model, tokens, position = kept
        return model(tokens[0], position, caches)

    def step() -> Array:
        nonlocal caches
        logits, caches = decode((model, *next(steps)), caches)
        return logits.block_until_ready()

    return step
