"""Fine-tune a frozen network with low-rank adapters, save only those, and merge them in."""

import copy

import numpy as np

import cellnet as cn
from cellnet import Parameter, Tensor, initializers, nn, ops

WIDTH, RANK = 32, 2


class LoRA(nn.Cell):
    """A dense layer whose weight is `base.weight + up @ down`."""

    def __init__(self, base: nn.Dense) -> None:
        super().__init__()
        self.base = base
        self.down = Parameter(initializers.declare(initializers.HeUniform(), (RANK, WIDTH)))
        self.up = Parameter(initializers.declare(0, (WIDTH, RANK)))

    def construct(self, x: Tensor) -> Tensor:
        return self.base(x) + x @ self.down.T @ self.up.T

    def merged(self) -> nn.Dense:
        self.base.weight += self.up @ self.down
        return self.base


def replace(net: nn.Cell, kind: type, make) -> nn.Cell:
    """Put `make(cell)` in the place of each Cell of one kind."""
    for path, cell in list(net.cells_and_names()):
        if isinstance(cell, kind):
            parent, _, name = path.rpartition(".")
            setattr(net.get_sub_cell(parent), name, make(cell))
    net.update_parameters_name()  # a Cell deep in a model does not know its own path
    return net


def adapted(base: nn.Cell) -> nn.Cell:
    net = copy.deepcopy(base)
    for parameter in net.get_parameters():
        parameter.requires_grad = False
    return replace(net, nn.Dense, LoRA)


def pretrained() -> nn.Cell:
    """Stand in for a model that was trained elsewhere."""
    block = nn.SequentialCell(nn.Dense(WIDTH, WIDTH), nn.Tanh())
    return nn.SequentialCell(block, nn.Dense(WIDTH, WIDTH))


def task(base: nn.Cell) -> tuple[Tensor, Tensor]:
    """Return inputs, and the outputs of `base` with its first weight changed by rank one."""
    rng, teacher = np.random.default_rng(0), copy.deepcopy(base)
    teacher[0][0].weight += np.outer(*rng.normal(0, 0.3, (2, WIDTH))).astype(np.float32)
    x = Tensor(rng.normal(size=(256, WIDTH)), cn.float32)
    return x, teacher(x)


def train(net: nn.Cell, data: tuple[Tensor, Tensor], steps: int) -> list[float]:
    model = cn.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params(), 0.02))
    history = cn.train.History()
    model.train(steps, [data], callbacks=history)
    return history.history["net_output"]


def main() -> None:
    base = pretrained()
    net, (x, y) = adapted(base), task(base)
    train(net, (x, y), 300)
    cn.save_checkpoint(net.trainable_params(), "lora.safetensors")

    loaded = adapted(base)
    loaded.load_state_dict(cn.load_checkpoint("lora.safetensors"), strict=False)
    replace(loaded, LoRA, LoRA.merged)
    print(f"Share of the error left: {ops.mse_loss(loaded(x), y) / ops.mse_loss(base(x), y):.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()
