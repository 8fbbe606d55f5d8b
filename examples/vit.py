"""Train a vision transformer to tell which quarter of a noisy image is brighter."""

import cellnet as cn
from cellnet import Parameter, Tensor, initializers, nn, ops

SIZE, PATCH, WIDTH, HEADS = 8, 4, 32, 4


def batch(count: int) -> tuple[Tensor, Tensor]:
    labels = ops.randint(0, 4, (count,))
    quarters = ops.one_hot(labels, 4).float().reshape(count, 1, 2, 2)
    bright = ops.interpolate(quarters, (SIZE, SIZE))
    return bright + 0.5 * ops.randn_like(bright), labels


class Block(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm((WIDTH,)), nn.LayerNorm((WIDTH,))
        self.qkv, self.mix = nn.Dense(WIDTH, 3 * WIDTH), nn.Dense(WIDTH, WIDTH)
        self.mlp = nn.SequentialCell(
            nn.Dense(WIDTH, 2 * WIDTH), nn.GELU(), nn.Dropout(p=0.1), nn.Dense(2 * WIDTH, WIDTH)
        )

    def construct(self, x: Tensor) -> Tensor:
        heads = self.qkv(self.norm1(x)).reshape(*x.shape[:2], 3, HEADS, -1)
        attended = ops.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        x = x + self.mix(attended.swapaxes(1, 2).reshape(x.shape))
        return x + self.mlp(self.norm2(x))


class ViT(nn.Cell):
    def __init__(self, depth: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(1, WIDTH, PATCH, stride=PATCH, has_bias=True)
        self.summary = Parameter(ops.zeros((1, 1, WIDTH)))
        places = (SIZE // PATCH) ** 2 + 1
        self.positions = Parameter(initializers.declare(initializers.Normal(1.0), (places, WIDTH)))
        self.blocks = nn.SequentialCell([Block() for _ in range(depth)])
        self.head = nn.Dense(WIDTH, 4)

    def construct(self, images: Tensor) -> Tensor:
        tokens = self.patches(images).flatten(start_dim=2).swapaxes(1, 2)
        tokens = ops.cat([self.summary.broadcast_to((len(images), -1, -1)), tokens], 1)
        return self.head(self.blocks(tokens + self.positions)[:, 0])


def train(net: ViT, steps: int) -> list[float]:
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 1e-3, weight_decay=0.01)
    grad_fn = cn.value_and_grad(
        nn.WithLossCell(net, nn.CrossEntropyLoss()), None, optimizer.parameters
    )

    @cn.jit
    def step() -> Tensor:
        loss, gradients = grad_fn(*batch(32))
        optimizer(gradients)
        return loss

    net.set_train()
    return [step().item() for _ in range(steps)]


def main(depth: int = 2) -> None:
    net = ViT(depth)
    train(net, 200)
    cn.save_checkpoint(net, "vit.safetensors")

    loaded = ViT(depth)
    cn.load_checkpoint("vit.safetensors", loaded)
    images, labels = batch(200)
    print(f"Accuracy: {(loaded(images).argmax(1) == labels).float().mean():.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()
