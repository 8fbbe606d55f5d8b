"""Hand-written ``jax.jit``: one program a step, donated buffers, channel-last convolutions.

A model is a function from weights to ``(parameters, statistics, apply)``. ``apply`` takes
``(parameters, statistics, x, train)``, and in training replaces the entries of ``statistics``.
The decoder's takes ``(parameters, caches, token, position)``, and replaces those of ``caches``.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights

Model = tuple[Weights, Weights, Callable[..., Array]]


def in_jax_layout(weights: Weights) -> Weights:
    """Turn dense weights to ``(in, out)`` and kernels to ``(height, width, in, out)``."""

    def convert(path: tuple[Any, ...], array: np.ndarray) -> Array:
        if array.ndim == 4:
            array = array.transpose(2, 3, 1, 0)
        elif path[-1].key in ("weight", "hidden"):
            array = array.T
        return jnp.array(array)

    return jax.tree.map_with_path(convert, weights)


def batches_of(problem: Problem) -> Iterator[tuple[Array, Array]]:
    return cycle([(jnp.array(x), jnp.array(y)) for x, y in problem.batches])


def dense(p: Weights, x: Array) -> Array:
    return x @ p["weight"] + p["bias"]


def dense_stack(p: Weights, x: Array) -> Array:
    for layer in p["layers"][:-1]:
        x = jax.nn.relu(dense(layer, x))
    return dense(p["layers"][-1], x)


def conv(kernel: Array, x: Array, stride: int = 1, padding: int = 0) -> Array:
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride,) * 2,
        [(padding,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


def max_pool(x: Array, size: int = 2) -> Array:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), "SAME")


def new_norm(width: int) -> Weights:
    return {"scale": jnp.ones(width), "shift": jnp.zeros(width)}


def normalize(p: Weights, x: Array, mean: Array, variance: Array) -> Array:
    return (x - mean) * (lax.rsqrt(variance + NORM_EPSILON) * p["scale"]) + p["shift"]


def layer_norm(p: Weights, x: Array) -> Array:
    return normalize(p, x, x.mean(-1, keepdims=True), x.var(-1, keepdims=True))


def mlp(weights: Weights) -> Model:
    return weights, {}, lambda p, statistics, x, train: dense_stack(p, x)


def embedding(weights: Weights) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        return dense_stack(p["head"], p["table"][x].reshape(len(x), -1))

    return weights, {}, apply


def branches(weights: Weights) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        for feature, stage in enumerate(p["stages"]):
            x += lax.cond(x[:, feature].mean() > 0, jax.nn.relu, jnp.tanh, dense_stack(stage, x))
        return dense(p["head"], x)

    return weights, {}, apply


def lenet(weights: Weights) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        x = x.transpose(0, 2, 3, 1)
        for kernel in p["convs"]:
            x = max_pool(jax.nn.relu(conv(kernel, x)))
        return dense_stack(p["head"], x.transpose(0, 3, 1, 2).reshape(len(x), -1))

    return weights, {}, apply


def with_batch_norms(weights: Weights, *keys: str) -> tuple[Weights, Weights]:
    """Give each kernel under ``keys`` a norm, and name it by its path, as in ``blocks/0/first``."""
    normed = {key: weights.pop(key) for key in keys}
    statistics = {}
    for path, kernel in jax.tree.leaves_with_path(normed):
        name, width = jax.tree_util.keystr(path, simple=True, separator="/"), kernel.shape[-1]
        weights[name] = {"kernel": kernel, **new_norm(width)}
        statistics[name] = jnp.zeros(width), jnp.ones(width)
    return weights, statistics


def conv_norm(
    p: Weights, statistics: Weights, train: bool, name: str, x: Array, stride: int = 1
) -> Array:
    kernel = p[name]["kernel"]
    x = conv(kernel, x, stride, len(kernel) // 2)
    if not train:
        return normalize(p[name], x, *statistics[name])
    moments = x.mean((0, 1, 2)), x.var((0, 1, 2))
    statistics[name] = moving_average(statistics[name], moments, 0.9)
    return normalize(p[name], x, *moments)


def resnet(weights: Weights, shrink: bool) -> Model:
    depth = len(weights["blocks"])

    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        layer = partial(conv_norm, p, statistics, train)
        x = jax.nn.relu(layer("stem", x.transpose(0, 2, 3, 1), 2 if shrink else 1))
        if shrink:
            x = max_pool(x, 3)
        for index in range(depth):
            halves = f"blocks/{index}/shortcut" in p
            y = jax.nn.relu(layer(f"blocks/{index}/first", x, 2 if halves else 1))
            if halves:
                x = layer(f"blocks/{index}/shortcut", x, 2)
            x = jax.nn.relu(x + layer(f"blocks/{index}/second", y))
        return dense(p["head"], x.mean((1, 2)))

    return *with_batch_norms(weights, "stem", "blocks"), apply


def mobilenet(weights: Weights, strides: list[int]) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        layer = partial(conv_norm, p, statistics, train)
        x = jax.nn.relu6(layer("stem", x.transpose(0, 2, 3, 1), 2))
        for index, stride in enumerate(strides):
            y = jax.nn.relu6(layer(f"blocks/{index}/expand", x)) if index else x
            y = jax.nn.relu6(layer(f"blocks/{index}/depthwise", y, stride))
            y = layer(f"blocks/{index}/project", y)
            x = x + y if x.shape == y.shape else y
        return dense(p["head"], jax.nn.relu6(layer("last", x)).mean((1, 2)))

    return *with_batch_norms(weights, "stem", "blocks", "last"), apply


def unet(weights: Weights) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        def level(name: str, x: Array) -> Array:
            for index in range(2):
                x = jax.nn.relu(conv_norm(p, statistics, train, f"{name}/{index}", x))
            return x

        skips = [level("down/0", x.transpose(0, 2, 3, 1))]
        for index in range(len(p["grow"])):
            skips.append(level(f"down/{index + 1}", max_pool(skips[-1])))
        x = skips.pop()
        for index, kernel in enumerate(p["grow"]):
            x = lax.conv_transpose(x, kernel, (2, 2), "VALID", transpose_kernel=True)
            x = level(f"up/{index}", jnp.concatenate((skips.pop(), x), -1))
        return conv(p["head"], x)

    return *with_batch_norms(weights, "down", "up"), apply


def with_layer_norms(weights: Weights) -> Weights:
    width = weights["tokens"].shape[1]
    for block in weights["blocks"]:
        block.update(attention_norm=new_norm(width), mlp_norm=new_norm(width))
    return weights


def attention(query: Array, key: Array, value: Array, visible: Array | None = None) -> Array:
    return jax.nn.softmax(query @ key.mT * query.shape[-1] ** -0.5, where=visible) @ value


def attention_block(p: Weights, x: Array, heads: int, attend: Callable[..., Array]) -> Array:
    qkv = dense(p["qkv"], layer_norm(p["attention_norm"], x))
    mixed = attend(*qkv.reshape(*x.shape[:2], 3, heads, -1).transpose(2, 0, 3, 1, 4))
    x += dense(p["project"], mixed.swapaxes(1, 2).reshape(x.shape))
    hidden = dense(p["up"], layer_norm(p["mlp_norm"], x))
    return x + dense(p["down"], jax.nn.gelu(hidden, approximate=False))


def transformer(weights: Weights, heads: int) -> Model:
    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        x = p["tokens"][x] + p["positions"][: x.shape[1]]
        for block in p["blocks"]:
            x = attention_block(block, x, heads, attention)
        return dense(p["head"], x.mean(1))

    return with_layer_norms(weights), {}, apply


def gpt2(weights: Weights, heads: int) -> Model:
    length, width = weights["positions"].shape

    def apply(p: Weights, caches: Weights, token: Array, position: Array) -> Array:
        def attend(index: int, query: Array, *new: Array) -> Array:
            pairs = zip(caches[index], new, strict=True)
            caches[index] = [old.at[:, :, position].set(added) for old, added in pairs]
            return attention(query, *caches[index], jnp.arange(length) <= position)

        x = p["tokens"][token] + p["positions"][position]
        for index, block in enumerate(p["blocks"]):
            x = attention_block(block, x, heads, partial(attend, index))
        return layer_norm(p["norm"], x[:, -1]) @ p["tokens"].T

    shape = (1, heads, length, width // heads)
    caches = {i: [jnp.zeros(shape), jnp.zeros(shape)] for i in range(len(weights["blocks"]))}
    return with_layer_norms(weights) | {"norm": new_norm(width)}, caches, apply


def lstm_step(state: tuple[Array, ...], from_input: Array, from_hidden: Array) -> tuple[Array, ...]:
    i, f, g, o = jnp.split(from_input + from_hidden, 4, axis=-1)
    cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(cell), cell


def gru_step(state: tuple[Array, ...], from_input: Array, from_hidden: Array) -> tuple[Array, ...]:
    x, h = jnp.split(from_input, 3, axis=-1), jnp.split(from_hidden, 3, axis=-1)
    reset, keep = jax.nn.sigmoid(x[0] + h[0]), jax.nn.sigmoid(x[1] + h[1])
    return ((1 - keep) * jnp.tanh(x[2] + reset * h[2]) + keep * state[0],)


def recurrent(weights: Weights, kind: str) -> Model:
    step, parts = {"lstm": (lstm_step, 2), "gru": (gru_step, 1)}[kind]

    def apply(p: Weights, statistics: Weights, x: Array, train: bool) -> Array:
        def advance(state: tuple[Array, ...], projected: Array) -> tuple[Any, None]:
            return step(state, projected, state[0] @ p["hidden"]), None

        zeros = jnp.zeros((len(x), len(p["hidden"])))
        state, _ = lax.scan(advance, (zeros,) * parts, dense(p["input"], x.swapaxes(0, 1)))
        return dense(p["head"], state[0])

    return weights, {}, apply


MODELS: dict[str, Callable[..., Model]] = {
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


def build(problem: Problem) -> Model:
    return MODELS[problem.model](in_jax_layout(problem.weights), **problem.options)


def moving_average(old: Any, new: Any, decay: float) -> Any:
    return jax.tree.map(lambda a, b: decay * a + (1 - decay) * b, old, new)


def adam(parameters: Weights, grads: Weights, slots: Any) -> tuple[Weights, Any]:
    count, first, second = slots
    count += 1
    first = moving_average(first, grads, 0.9)
    second = moving_average(second, jax.tree.map(jnp.square, grads), 0.999)
    rate, unbias = LEARNING_RATE / (1 - 0.9**count), 1 / (1 - 0.999**count)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v * unbias) + 1e-8), parameters, first, second
    )
    return parameters, (count, first, second)


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    parameters, statistics, apply = build(problem)
    moments = [jax.tree.map(jnp.zeros_like, parameters) for _ in range(2)]
    state, structure = jax.tree.flatten((parameters, statistics, (jnp.zeros(()), *moments)))
    batches = batches_of(problem)

    def forward(p: Weights, statistics: Weights, x: Array, y: Array) -> tuple[Array, Weights]:
        statistics = dict(statistics)
        log_probabilities = jax.nn.log_softmax(apply(p, statistics, x, True))
        return -jnp.take_along_axis(log_probabilities, y[..., None], -1).mean(), statistics

    @partial(jax.jit, donate_argnums=0)
    def update(state: list[Array], x: Array, y: Array) -> tuple[list[Array], Array]:
        p, statistics, slots = structure.unflatten(state)
        (loss, statistics), grads = jax.value_and_grad(forward, has_aux=True)(p, statistics, x, y)
        p, slots = adam(p, grads, slots)
        return jax.tree.leaves((p, statistics, slots)), loss

    def step() -> Array:
        nonlocal state
        state, loss = update(state, *next(batches))
        return loss.block_until_ready()

    return step


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    parameters, statistics, apply = build(problem)
    state, structure = jax.tree.flatten((parameters, statistics))
    predict = jax.jit(lambda state, x: apply(*structure.unflatten(state), x, False))
    batches = batches_of(problem)
    return lambda: predict(state, next(batches)[0]).block_until_ready()


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], Array]:
    parameters, caches, apply = build(problem)
    steps = batches_of(problem)

    @partial(jax.jit, donate_argnums=1)
    def decode(p: Weights, caches: Weights, token: Array, position: Array) -> tuple[Array, Weights]:
        return apply(p, caches, token, position), caches

    def step() -> Array:
        nonlocal caches
        logits, caches = decode(parameters, caches, *next(steps))
        return logits.block_until_ready()

    return step


def to_numpy(result: Array) -> np.ndarray:
    array = np.asarray(result)
    return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array


def peak_gpu_bytes() -> int:
    return jax.devices("gpu")[0].memory_stats()["peak_bytes_in_use"]
