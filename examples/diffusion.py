"""Train a denoising diffusion model on points of a circle, and sample from averaged weights."""

import copy
import math

import numpy as np

import cellnet as cn
from cellnet import Tensor, nn, ops

STEPS, WIDTH, RADIUS = 50, 64, 2


class Diffusion(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        betas = np.linspace(1e-3, 0.2, STEPS, dtype=np.float32)
        self.register_buffer("betas", Tensor(betas))
        self.register_buffer("signal", Tensor(np.cumprod(1 - betas)))
        self.place, self.time = nn.Dense(2, WIDTH), nn.Embedding(STEPS, WIDTH)
        self.mlp = nn.SequentialCell(
            nn.SiLU(), nn.Dense(WIDTH, WIDTH), nn.SiLU(), nn.Dense(WIDTH, 2)
        )

    def noise_in(self, x: Tensor, time: Tensor) -> Tensor:
        return self.mlp(self.place(x) + self.time(time))

    def construct(self, x: Tensor) -> Tensor:
        """Return the error in telling what noise was added, at random times."""
        time, noise = ops.randint(0, STEPS, (len(x),)), ops.randn_like(x)
        signal = self.signal[time, None]
        noisy = signal.sqrt() * x + (1 - signal).sqrt() * noise
        return ops.mse_loss(self.noise_in(noisy, time), noise)

    @cn.jit
    def sample(self, count: int) -> Tensor:
        """Denoise in one compiled loop. A Python loop works too, but compiles every step."""

        def denoise(x: Tensor, time: Tensor) -> tuple[Tensor, None]:
            beta, noise = self.betas[time], self.noise_in(x, time)
            mean = (x - beta / (1 - self.signal[time]).sqrt() * noise) / (1 - beta).sqrt()
            return mean + (time > 0) * beta.sqrt() * ops.randn_like(x), None

        return ops.scan(denoise, ops.randn(count, 2), ops.arange(STEPS), reverse=True)[0]


def train(average: Diffusion, steps: int) -> list[float]:
    """Train a copy, and keep a moving average of its weights in `average`."""
    net = copy.deepcopy(average)
    optimizer = nn.Adam(net.trainable_params(), 0.01)
    grad_fn = cn.value_and_grad(net, None, optimizer.parameters)

    @cn.jit
    def step() -> Tensor:
        angle = 2 * math.pi * ops.rand(256)
        loss, gradients = grad_fn(RADIUS * ops.stack([angle.cos(), angle.sin()], 1))
        optimizer(gradients)
        for mean, weight in zip(average.get_parameters(), net.get_parameters(), strict=True):
            mean.lerp_(weight, 0.02)
        return loss

    return [step().item() for _ in range(steps)]


def main() -> None:
    net = Diffusion()
    train(net, 1500)
    cn.save_checkpoint(net, "diffusion.safetensors")

    loaded = Diffusion()
    cn.load_checkpoint("diffusion.safetensors", loaded)
    radii = np.hypot(*loaded.sample(1000).asnumpy().T)
    print(f"Mean distance from the circle: {np.abs(radii - RADIUS).mean():.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()
