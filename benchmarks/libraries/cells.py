"""cellnet and MindSpore: one program, run on the package that the environment names."""

import os
from collections.abc import Callable
from importlib import import_module
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights

if TYPE_CHECKING:
    import cellnet as cn
else:
    cn = import_module(os.environ.get("BENCHMARK_PACKAGE", "cellnet"))

nn, ops, Tensor = cn.nn, cn.ops, cn.Tensor
IS_CELLNET = cn.__name__ == "cellnet"


def dense(weights: Weights) -> nn.Dense:
    layer = nn.Dense(*weights["weight"].shape[::-1])
    layer.weight.set_data(Tensor(weights["weight"]))
    layer.bias.set_data(Tensor(weights["bias"]))
    return layer


def table(rows: np.ndarray) -> nn.Embedding:
    layer = nn.Embedding(*rows.shape)
    layer.embedding_table.set_data(Tensor(rows))
    return layer


def conv(kernel: np.ndarray, stride: int = 1, padding: int = 0, groups: int = 1) -> nn.Conv2d:
    fan_out, fan_in, size, _ = kernel.shape
    pad_mode = "pad" if padding else "valid"
    layer = nn.Conv2d(fan_in * groups, fan_out, size, stride, pad_mode, padding, group=groups)
    layer.weight.set_data(Tensor(kernel))
    return layer


def conv_transpose(kernel: np.ndarray) -> nn.Cell:
    layer = nn.Conv2dTranspose(*kernel.shape[:2], 2, 2, pad_mode="valid")
    layer.weight.set_data(Tensor(kernel))
    return layer


def conv_norm(kernel: np.ndarray, stride: int = 1, groups: int = 1) -> nn.Cell:
    norm = nn.BatchNorm2d(len(kernel), eps=NORM_EPSILON)
    return nn.SequentialCell([conv(kernel, stride, kernel.shape[-1] // 2, groups), norm])


def mlp(weights: Weights) -> nn.Cell:
    layers = [cell for layer in weights["layers"] for cell in (dense(layer), nn.ReLU())]
    return nn.SequentialCell(layers[:-1])


def embedding(weights: Weights) -> nn.Cell:
    return nn.SequentialCell([table(weights["table"]), nn.Flatten(), mlp(weights["head"])])


class Branch(nn.Cell):
    def __init__(self, feature: int, weights: Weights) -> None:
        super().__init__()
        self.feature, self.mlp = feature, mlp(weights)

    def construct(self, x: Tensor) -> Tensor:
        y = self.mlp(x)
        if x[:, self.feature].mean() > 0:
            return x + ops.relu(y)
        return x + ops.tanh(y)


def branches(weights: Weights) -> nn.Cell:
    stages = [Branch(*stage) for stage in enumerate(weights["stages"])]
    return nn.SequentialCell([*stages, dense(weights["head"])])


def lenet(weights: Weights) -> nn.Cell:
    stages = [(conv(kernel), nn.ReLU(), nn.MaxPool2d(2, 2)) for kernel in weights["convs"]]
    layers = [cell for stage in stages for cell in stage]
    return nn.SequentialCell([*layers, nn.Flatten(), mlp(weights["head"])])


class ResidualBlock(nn.Cell):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        shortcut = weights["shortcut"]
        self.first = conv_norm(weights["first"], 1 if shortcut is None else 2)
        self.second = conv_norm(weights["second"])
        self.shortcut = None if shortcut is None else conv_norm(shortcut, 2)

    def construct(self, x: Tensor) -> Tensor:
        y = self.second(ops.relu(self.first(x)))
        if self.shortcut is not None:
            x = self.shortcut(x)
        return ops.relu(x + y)


class Classifier(nn.Cell):
    def __init__(self, features: list[nn.Cell], head: Weights) -> None:
        super().__init__()
        self.features, self.head = nn.SequentialCell(features), dense(head)

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.features(x).mean((2, 3)))


def resnet(weights: Weights, shrink: bool) -> nn.Cell:
    stem = [conv_norm(weights["stem"], 2 if shrink else 1), nn.ReLU()]
    pool = [nn.MaxPool2d(3, 2, "same")] if shrink else []
    return Classifier([*stem, *pool, *map(ResidualBlock, weights["blocks"])], weights["head"])


class InvertedBlock(nn.Cell):
    def __init__(self, weights: Weights, stride: int) -> None:
        super().__init__()
        expand, depthwise, project = weights["expand"], weights["depthwise"], weights["project"]
        layers = [] if expand is None else [conv_norm(expand), nn.ReLU6()]
        layers += [conv_norm(depthwise, stride, len(depthwise)), nn.ReLU6(), conv_norm(project)]
        self.layers = nn.SequentialCell(layers)

    def construct(self, x: Tensor) -> Tensor:
        y = self.layers(x)
        return x + y if x.shape == y.shape else y


def mobilenet(weights: Weights, strides: list[int]) -> nn.Cell:
    blocks = map(InvertedBlock, weights["blocks"], strides)
    stem, last = conv_norm(weights["stem"], 2), conv_norm(weights["last"])
    return Classifier([stem, nn.ReLU6(), *blocks, last, nn.ReLU6()], weights["head"])


def level(kernels: list[np.ndarray]) -> nn.Cell:
    return nn.SequentialCell([cell for k in kernels for cell in (conv_norm(k), nn.ReLU())])


class UNet(nn.Cell):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.down = nn.CellList([level(kernels) for kernels in weights["down"]])
        self.grow = nn.CellList([conv_transpose(kernel) for kernel in weights["grow"]])
        self.up = nn.CellList([level(kernels) for kernels in weights["up"]])
        self.pool, self.head = nn.MaxPool2d(2, 2), conv(weights["head"])

    def construct(self, x: Tensor) -> Tensor:
        x, skips = self.down[0](x), []
        for index in range(1, len(self.down)):
            skips.append(x)
            x = self.down[index](self.pool(x))
        for index in range(len(self.up)):
            x = self.up[index](ops.cat((skips[-1 - index], self.grow[index](x)), 1))
        return self.head(x)


def plain_attention(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    scores = ops.matmul(query, key.transpose(0, 1, 3, 2)) * query.shape[-1] ** -0.5
    if visible is not None:
        scores = scores.masked_fill(~visible, -1e9)
    return ops.matmul(ops.softmax(scores, -1), value)


# MindSpore's fused attention has no CPU kernel.
attention = ops.scaled_dot_product_attention if IS_CELLNET else plain_attention


class EncoderBlock(nn.Cell):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        width = len(weights["project"]["bias"])
        self.heads = heads
        self.attention_norm = nn.LayerNorm((width,), epsilon=NORM_EPSILON)
        self.qkv = dense(weights["qkv"])
        self.project = dense(weights["project"])
        self.mlp_norm = nn.LayerNorm((width,), epsilon=NORM_EPSILON)
        self.up = dense(weights["up"])
        self.down = dense(weights["down"])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
        return attention(query, key, value, visible)

    def construct(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        batch, length, width = x.shape
        qkv = self.qkv(self.attention_norm(x)).reshape(batch, length, 3, self.heads, -1)
        query, key, value = qkv.transpose(2, 0, 3, 1, 4).unbind()
        mixed = self.attend(query, key, value, context)
        x = x + self.project(mixed.transpose(0, 2, 1, 3).reshape(batch, length, width))
        return x + self.down(ops.gelu(self.up(self.mlp_norm(x))))


class Transformer(nn.Cell):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        self.tokens = table(weights["tokens"])
        self.positions = cn.Parameter(Tensor(weights["positions"]), name="positions")
        self.blocks = nn.SequentialCell([EncoderBlock(block, heads) for block in weights["blocks"]])
        self.head = dense(weights["head"])

    def construct(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.tokens(x) + self.positions[: x.shape[1]]).mean(1))


class DecoderBlock(EncoderBlock):
    def __init__(self, weights: Weights, heads: int, length: int, width: int) -> None:
        super().__init__(weights, heads)
        shape = (1, heads, length, width // heads)
        self.keys = cn.Parameter(ops.zeros(shape), "keys", requires_grad=False)
        self.values = cn.Parameter(ops.zeros(shape), "values", requires_grad=False)
        self.places = Tensor(np.arange(length, dtype=np.int32)[None])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, position: Tensor) -> Tensor:
        self.keys[:, :, position] = key
        self.values[:, :, position] = value
        return attention(query, self.keys, self.values, self.places <= position)


class Decoder(nn.Cell):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        shape = weights["positions"].shape
        self.tokens, self.positions = table(weights["tokens"]), table(weights["positions"])
        self.blocks = nn.CellList([DecoderBlock(w, heads, *shape) for w in weights["blocks"]])
        self.norm = nn.LayerNorm(shape[1:], epsilon=NORM_EPSILON)

    def construct(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.tokens(token) + self.positions(position)
        for block in self.blocks:
            x = block(x, position)
        return ops.dense(self.norm(x[:, -1]), self.tokens.embedding_table)


class Recurrent(nn.Cell):
    def __init__(self, weights: Weights, kind: str) -> None:
        super().__init__()
        weight, bias = weights["input"]["weight"], weights["input"]["bias"]
        layer = {"lstm": nn.LSTM, "gru": nn.GRU}[kind]
        rnn = layer(weight.shape[1], weights["hidden"].shape[1], batch_first=True)
        parameters = {parameter.name: parameter for parameter in rnn.get_parameters()}
        parameters["weight_ih_l0"].set_data(Tensor(weight))
        parameters["weight_hh_l0"].set_data(Tensor(weights["hidden"]))
        parameters["bias_ih_l0"].set_data(Tensor(bias))
        parameters["bias_hh_l0"].set_data(Tensor(np.zeros_like(bias)))
        parameters["bias_hh_l0"].requires_grad = False
        self.rnn = rnn
        self.head = dense(weights["head"])

    def construct(self, x: Tensor) -> Tensor:
        outputs, _ = self.rnn(x)
        return self.head(outputs[:, -1])


MODELS: dict[str, Callable[..., nn.Cell]] = {
    "mlp": mlp,
    "embedding": embedding,
    "branches": branches,
    "lenet": lenet,
    "resnet": resnet,
    "mobilenet": mobilenet,
    "unet": UNet,
    "transformer": Transformer,
    "gpt2": Decoder,
    "recurrent": Recurrent,
}


def build(problem: Problem, compiled: bool, device: str) -> nn.Cell:
    cn.set_context(mode=cn.GRAPH_MODE if compiled else cn.PYNATIVE_MODE)
    if device == "gpu":
        cn.set_device("cuda:0")
    return MODELS[problem.model](problem.weights, **problem.options)


def wait(tensor: Tensor) -> Tensor:
    if IS_CELLNET:
        tensor.block_until_ready()
    else:
        cn.runtime.synchronize()
    return tensor


def training_step(
    net: nn.Cell, predict: Callable[..., Tensor], compiled: bool
) -> Callable[..., Tensor]:
    """Return a function of the arguments of ``predict`` and the labels, which updates ``net``."""
    net.set_train(True)
    loss_fn = nn.CrossEntropyLoss()
    optimizer = nn.Adam(net.trainable_params(), LEARNING_RATE)

    def forward(*batch: Tensor) -> Any:
        return loss_fn(predict(*batch[:-1]), batch[-1])

    grad_fn = cn.value_and_grad(forward, None, optimizer.parameters)

    def step(*batch: Tensor) -> Any:
        loss, grads = grad_fn(*batch)
        optimizer(grads)
        return loss

    if compiled:
        return cn.jit(step)

    last_parameter = optimizer.parameters[-1]

    def eager_step(*batch: Tensor) -> Tensor:
        loss = step(*batch)
        wait(last_parameter)  # The loss is ready before the update is.
        return loss

    return eager_step


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    net = build(problem, compiled, device)
    step = training_step(net, net, compiled)
    batches = cycle([(Tensor(x), Tensor(y)) for x, y in problem.batches])
    return lambda: wait(step(*next(batches)))


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    net = build(problem, compiled, device)
    net.set_train(False)
    inputs = cycle([Tensor(x) for x, _ in problem.batches])
    return lambda: wait(net(next(inputs)))


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    net = build(problem, compiled, device)
    steps = cycle([(Tensor(token), Tensor(position)) for token, position in problem.batches])
    return lambda: wait(net(*next(steps)))


def to_numpy(result: Tensor) -> np.ndarray:
    return result.asnumpy()


def peak_gpu_bytes() -> int:
    from benchmarks.libraries import plain_jax  # MindSpore's interpreter has no JAX.

    return plain_jax.peak_gpu_bytes()
