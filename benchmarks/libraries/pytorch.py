"""PyTorch in its tutorials' loop; compiled means ``torch.compile(model)``."""

from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.workloads import LEARNING_RATE, NORM_EPSILON, Problem, Weights

# XLA always does this. Without it, Adam's decaying moments slow PyTorch down as a run goes on.
torch.set_flush_denormal(True)
torch.backends.cudnn.allow_tf32 = False

Batch = tuple[Tensor, Tensor]


def parameter(array: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.tensor(array))


def dense(weights: Weights) -> nn.Module:
    layer = nn.Linear(*weights["weight"].shape[::-1])
    layer.weight, layer.bias = parameter(weights["weight"]), parameter(weights["bias"])
    return layer


def table(rows: np.ndarray) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.tensor(rows), freeze=False)


def conv(kernel: np.ndarray, stride: int = 1, padding: int = 0, groups: int = 1) -> nn.Module:
    fan_out, fan_in, size, _ = kernel.shape
    layer = nn.Conv2d(fan_in * groups, fan_out, size, stride, padding, groups=groups, bias=False)
    layer.weight = parameter(kernel)
    return layer


def conv_transpose(kernel: np.ndarray) -> nn.Module:
    layer = nn.ConvTranspose2d(*kernel.shape[:2], 2, 2, bias=False)
    layer.weight = parameter(kernel)
    return layer


def conv_norm(kernel: np.ndarray, stride: int = 1, groups: int = 1) -> nn.Module:
    norm = nn.BatchNorm2d(len(kernel), NORM_EPSILON)
    return nn.Sequential(conv(kernel, stride, kernel.shape[-1] // 2, groups), norm)


def mlp(weights: Weights) -> nn.Module:
    layers = [module for layer in weights["layers"] for module in (dense(layer), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def embedding(weights: Weights) -> nn.Module:
    return nn.Sequential(table(weights["table"]), nn.Flatten(), mlp(weights["head"]))


class Branch(nn.Module):
    def __init__(self, feature: int, weights: Weights) -> None:
        super().__init__()
        self.feature, self.mlp = feature, mlp(weights)

    def forward(self, x: Tensor) -> Tensor:
        y = self.mlp(x)
        if x[:, self.feature].mean() > 0:
            return x + y.relu()
        return x + y.tanh()


def branches(weights: Weights) -> nn.Module:
    stages = [Branch(*stage) for stage in enumerate(weights["stages"])]
    return nn.Sequential(*stages, dense(weights["head"]))


def lenet(weights: Weights) -> nn.Module:
    stages = [(conv(kernel), nn.ReLU(), nn.MaxPool2d(2)) for kernel in weights["convs"]]
    layers = [module for stage in stages for module in stage]
    return nn.Sequential(*layers, nn.Flatten(), mlp(weights["head"]))


class ResidualBlock(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        shortcut = weights["shortcut"]
        self.first = conv_norm(weights["first"], 1 if shortcut is None else 2)
        self.second = conv_norm(weights["second"])
        self.shortcut = None if shortcut is None else conv_norm(shortcut, 2)

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x).relu_())
        if self.shortcut is not None:
            x = self.shortcut(x)
        return (x + y).relu_()


def classifier(features: list[nn.Module], head: Weights) -> nn.Module:
    return nn.Sequential(*features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), dense(head))


def resnet(weights: Weights, shrink: bool) -> nn.Module:
    stem = [conv_norm(weights["stem"], 2 if shrink else 1), nn.ReLU(inplace=True)]
    pool = [nn.MaxPool2d(3, 2, ceil_mode=True)] if shrink else []
    return classifier([*stem, *pool, *map(ResidualBlock, weights["blocks"])], weights["head"])


RELU6 = nn.ReLU6(inplace=True)


class InvertedBlock(nn.Module):
    def __init__(self, weights: Weights, stride: int) -> None:
        super().__init__()
        expand, depthwise, project = weights["expand"], weights["depthwise"], weights["project"]
        layers = [] if expand is None else [conv_norm(expand), RELU6]
        layers += [conv_norm(depthwise, stride, len(depthwise)), RELU6, conv_norm(project)]
        self.layers = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        y = self.layers(x)
        return x + y if x.shape == y.shape else y


def mobilenet(weights: Weights, strides: list[int]) -> nn.Module:
    blocks = map(InvertedBlock, weights["blocks"], strides)
    stem, last = conv_norm(weights["stem"], 2), conv_norm(weights["last"])
    return classifier([stem, RELU6, *blocks, last, RELU6], weights["head"])


def level(kernels: list[np.ndarray]) -> nn.Module:
    return nn.Sequential(*(layer for k in kernels for layer in (conv_norm(k), nn.ReLU(True))))


class UNet(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(level, weights["down"]))
        self.grow = nn.ModuleList(map(conv_transpose, weights["grow"]))
        self.up = nn.ModuleList(map(level, weights["up"]))
        self.head = conv(weights["head"])

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat((skips.pop(), grow(x)), 1))
        return self.head(x)


class EncoderBlock(nn.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        width = len(weights["project"]["bias"])
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.qkv = dense(weights["qkv"])
        self.project = dense(weights["project"])
        self.mlp_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.up = dense(weights["up"])
        self.down = dense(weights["down"])

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value)

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        mixed = self.attend(*qkv.permute(2, 0, 3, 1, 4).unbind(), *context)
        x = x + self.project(mixed.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.mlp_norm(x))))


class Transformer(nn.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        self.tokens = table(weights["tokens"])
        self.positions = parameter(weights["positions"])
        self.blocks = nn.Sequential(*(EncoderBlock(block, heads) for block in weights["blocks"]))
        self.head = dense(weights["head"])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.tokens(x) + self.positions[: x.shape[1]]).mean(1))


class DecoderBlock(EncoderBlock):
    def __init__(self, weights: Weights, heads: int, length: int, width: int) -> None:
        super().__init__(weights, heads)
        self.keys = nn.Buffer(torch.zeros(1, heads, length, width // heads))
        self.values = nn.Buffer(torch.zeros(1, heads, length, width // heads))
        self.places = nn.Buffer(torch.arange(length)[None])

    def attend(self, query: Tensor, key: Tensor, value: Tensor, position: Tensor) -> Tensor:
        self.keys[:, :, position] = key
        self.values[:, :, position] = value
        visible = self.places <= position
        return functional.scaled_dot_product_attention(query, self.keys, self.values, visible)


class Decoder(nn.Module):
    def __init__(self, weights: Weights, heads: int) -> None:
        super().__init__()
        shape = weights["positions"].shape
        self.tokens, self.positions = table(weights["tokens"]), table(weights["positions"])
        self.blocks = nn.ModuleList(DecoderBlock(w, heads, *shape) for w in weights["blocks"])
        self.norm = nn.LayerNorm(shape[1], NORM_EPSILON)

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.tokens(token) + self.positions(position)
        for block in self.blocks:
            x = block(x, position)
        return functional.linear(self.norm(x[:, -1]), self.tokens.weight)


class Recurrent(nn.Module):
    def __init__(self, weights: Weights, kind: str) -> None:
        super().__init__()
        weight, bias = weights["input"]["weight"], weights["input"]["bias"]
        layer = {"lstm": nn.LSTM, "gru": nn.GRU}[kind]
        self.rnn = layer(weight.shape[1], weights["hidden"].shape[1], batch_first=True)
        self.rnn.weight_ih_l0 = parameter(weight)
        self.rnn.weight_hh_l0 = parameter(weights["hidden"])
        self.rnn.bias_ih_l0 = parameter(bias)
        self.rnn.bias_hh_l0 = parameter(np.zeros_like(bias)).requires_grad_(False)
        self.head = dense(weights["head"])

    def forward(self, x: Tensor) -> Tensor:
        outputs, _ = self.rnn(x)
        return self.head(outputs[:, -1])


MODELS: dict[str, Callable[..., nn.Module]] = {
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


def build(problem: Problem, compiled: bool, device: str) -> tuple[nn.Module, Iterator[Batch]]:
    place = "cuda" if device == "gpu" else "cpu"
    model = MODELS[problem.model](problem.weights, **problem.options).to(place)
    batches = [
        (torch.tensor(x, device=place), torch.tensor(y, dtype=torch.int64, device=place))
        for x, y in problem.batches
    ]
    return torch.compile(model) if compiled else model, cycle(batches)


def wait(tensor: Tensor) -> Tensor:
    if tensor.is_cuda:
        torch.cuda.synchronize()
    return tensor


def training(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    model, batches = build(problem, compiled, device)
    loss_fn = nn.CrossEntropyLoss()
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)

    def step() -> Tensor:
        inputs, labels = next(batches)
        loss = loss_fn(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return wait(loss)

    return step


def inference(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    model, batches = build(problem, compiled, device)
    model.eval()
    torch.set_grad_enabled(False)
    return lambda: wait(model(next(batches)[0]))


def decoding(problem: Problem, compiled: bool, device: str) -> Callable[[], Tensor]:
    model, steps = build(problem, compiled, device)
    torch.set_grad_enabled(False)
    return lambda: wait(model(*next(steps)))


def to_numpy(result: Tensor) -> np.ndarray:
    return result.numpy(force=True)


peak_gpu_bytes = torch.cuda.max_memory_allocated
