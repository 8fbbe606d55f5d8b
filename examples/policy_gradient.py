"""Learn by REINFORCE to walk to the end of a corridor, which is simulated in plain Python."""

from collections.abc import Callable

import numpy as np

import cellnet as cn
from cellnet import Tensor, nn, ops

END, PATIENCE, DISCOUNT = 4, 20, 0.9


class Policy(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.SequentialCell(nn.Dense(1, 32), nn.Tanh(), nn.Dense(32, 2))

    @cn.jit
    def act(self, observation: Tensor) -> Tensor:
        return ops.multinomial(self.mlp(observation).softmax(-1), 1)

    def construct(self, observations: Tensor, actions: Tensor, returns: Tensor) -> Tensor:
        surprise = ops.cross_entropy(self.mlp(observations), actions, reduction="none")
        return (surprise * returns).sum()


def play(act: Callable[[Tensor], Tensor]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return an episode, padded with returns of zero, since each new length would compile."""
    observations = np.zeros((PATIENCE, 1), np.float32)
    actions, returns = np.zeros(PATIENCE, np.int32), np.zeros(PATIENCE, np.float32)
    place = 0
    for time in range(PATIENCE):
        observations[time] = place / END
        actions[time] = act(Tensor(observations[time])).item()
        place += 1 if actions[time] else -1
        if abs(place) == END:
            break
    returns[: time + 1] = (1 if place == END else -1) * DISCOUNT ** np.arange(time, -1, -1)
    return observations, actions, returns


def train(policy: Policy, episodes: int) -> list[float]:
    step = nn.TrainOneStepCell(policy, nn.Adam(policy.trainable_params(), 0.01))
    return [step(*map(Tensor, play(policy.act))).item() for _ in range(episodes)]


def main() -> None:
    policy = Policy()
    train(policy, 100)
    cn.save_checkpoint(policy, "policy_gradient.safetensors")

    loaded = Policy()
    cn.load_checkpoint("policy_gradient.safetensors", loaded)
    mean = np.mean([play(loaded.act)[2][0] for _ in range(50)])
    print(f"Share of the best return: {mean / DISCOUNT ** (END - 1):.3f}")


if __name__ == "__main__":
    cn.set_context(mode=cn.GRAPH_MODE)
    main()
