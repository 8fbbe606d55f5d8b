"""Solve the heat equation with a physics-informed network, which trains on second derivatives."""

import numpy as np

import cellnet as cn
from cellnet import Tensor, nn, ops

DIFFUSIVITY = 0.1


class Temperature(nn.Cell):
    """`u(x, t)` on the unit square. It starts as `sin(pi x)` and is zero at both ends."""

    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.SequentialCell(nn.Dense(2, 32), nn.Tanh(), nn.Dense(32, 1))

    def construct(self, x: Tensor, t: Tensor) -> Tensor:
        return ops.sin(np.pi * x) * (1 + t * self.mlp(ops.cat([x, t], 1)))


def train(u: Temperature, steps: int) -> list[float]:
    # `grad` sums its function's results. Rows are independent, so each gets its own derivative.
    u_t, u_xx = cn.grad(u, 1), cn.grad(cn.grad(u, 0), 0)

    def residual(x: Tensor, t: Tensor) -> Tensor:
        return ops.mse_loss(u_t(x, t), DIFFUSIVITY * u_xx(x, t))

    optimizer = nn.Adam(u.trainable_params(), 0.01)
    grad_fn = cn.value_and_grad(residual, None, optimizer.parameters)

    @cn.jit
    def step() -> Tensor:
        loss, gradients = grad_fn(ops.rand(64, 1), ops.rand(64, 1))
        optimizer(gradients)
        return loss

    return [step().item() for _ in range(steps)]


def main() -> None:
    u = Temperature()
    train(u, 500)
    cn.save_checkpoint(u, "pinn.safetensors")

    loaded = Temperature()
    cn.load_checkpoint("pinn.safetensors", loaded)
    x, t = np.random.default_rng(0).random((2, 1000, 1), np.float32)
    exact = np.sin(np.pi * x) * np.exp(-DIFFUSIVITY * np.pi**2 * t)
    print(f"Largest error: {np.abs(loaded(Tensor(x), Tensor(t)).asnumpy() - exact).max():.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()
