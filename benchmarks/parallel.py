"""A sharded training step, beside the same step written by hand in JAX.

python -m benchmarks.parallel [data] [fully_sharded] [tensor] [--device gpu] [--width 128]

Both start from the same weights in the same layout, place each batch from the host, and wait for
the loss. JAX runs with XLA's default options and with cellnet's, and the quicker of the two counts.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import cellnet as cn
from cellnet import nn
from cellnet.kernels.target import CPU_COMPILER_OPTIONS
from examples.scaling import HEADS, LAYOUTS, LanguageModel, read_batch

LAYERS, RATE = 2, 1e-3
Weights = dict[str, jax.Array]
Step = Callable[[np.ndarray], float]


def _loss(w: Weights, tokens: jax.Array) -> jax.Array:
    def norm(x: jax.Array, name: str) -> jax.Array:
        return jax.nn.standardize(x, epsilon=1e-7) * w[f"{name}.gamma"] + w[f"{name}.beta"]

    def dense(x: jax.Array, name: str) -> jax.Array:
        return x @ w[f"{name}.weight"].T

    x = w["embedding.embedding_table"][tokens[:, :-1]]
    for block in (f"blocks.{number}" for number in range(LAYERS)):
        heads = dense(norm(x, f"{block}.norm1"), f"{block}.qkv").reshape(*x.shape[:2], HEADS, 3, -1)
        mixed = jax.nn.dot_product_attention(*jnp.unstack(heads, axis=3), is_causal=True)
        x = x + dense(mixed.reshape(x.shape), f"{block}.out")
        x = x + dense(jax.nn.relu(dense(norm(x, f"{block}.norm2"), f"{block}.up")), f"{block}.down")
    return -jnp.take_along_axis(jax.nn.log_softmax(dense(x, "head")), tokens[:, 1:, None], 2).mean()


def _adam(state: Any, tokens: jax.Array) -> tuple[Any, jax.Array]:
    weights, first, second, count = state
    loss, gradients = jax.value_and_grad(_loss)(weights, tokens)
    count += 1
    rate = RATE * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradients)
    weights = jax.tree.map(lambda w, m, v: w - rate * m / (v**0.5 + 1e-8), weights, first, second)
    return (weights, first, second, count), loss


def by_hand(net: nn.Cell, mesh: Any, options: Any) -> Step:
    """Return JAX's step, from the present weights of `net`."""
    weights = {each.name: each.asnumpy() for each in net.get_parameters()}
    zeros = jax.tree.map(np.zeros_like, weights)
    layout = {each.name: mesh.sharding_of(each) for each in net.get_parameters()}
    layouts = (layout, layout, layout, mesh.sharding)
    state = jax.tree.map(jnp.copy, jax.device_put((weights, zeros, zeros, np.float32(0)), layouts))
    rows = NamedSharding(mesh.jax_mesh, PartitionSpec("data"))
    compiled = jax.jit(
        _adam, donate_argnums=0, out_shardings=(layouts, mesh.sharding), compiler_options=options
    )

    def step(tokens: np.ndarray) -> float:
        nonlocal state
        with jax.default_matmul_precision("highest"):
            state, loss = compiled(state, jax.device_put(tokens, rows))
        return float(loss)

    return step


def compare(layout: str, devices: int, width: int, rounds: int) -> dict[str, float]:
    """Return each contender's median seconds for a step, having checked that they agree."""
    cn.set_seed(0)
    with cn.using_device(LAYOUTS[layout](devices)) as mesh:
        net = LanguageModel(width, LAYERS)
    train = cn.jit(nn.TrainOneStepCell(net, nn.Adam(net.trainable_params(), RATE)), fullgraph=True)
    steps = {"jax": by_hand(net, mesh, None)}
    if mesh.is_cpu:
        steps["jax with cellnet's options"] = by_hand(net, mesh, CPU_COMPILER_OPTIONS)
    steps["cellnet"] = lambda tokens: float(train(cn.Tensor(tokens, device=mesh)))
    batches = [read_batch(number) for number in range(5)]
    expected, *others = ([step(batch) for batch in batches] for step in steps.values())
    np.testing.assert_allclose(others, [expected] * len(others), rtol=1e-3)

    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            start = time.perf_counter()
            for batch in batches:
                step(batch)
            times[name].append((time.perf_counter() - start) / len(batches))
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", metavar="layout", help=", ".join(LAYOUTS))
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--devices", type=int, default=4)
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    if unknown := set(options.layouts) - LAYOUTS.keys():
        parser.error(f"there is no layout {min(unknown)!r}")
    cn.set_context(mode=cn.GRAPH_MODE, device_target=options.device.upper())
    for layout in options.layouts or LAYOUTS:
        times = compare(layout, options.devices, options.width, options.rounds)
        listed = ", ".join(f"{name} {1e3 * seconds:.2f} ms" for name, seconds in times.items())
        print(f"{layout}: {listed}; ratio {times.pop('cellnet') / min(times.values()):.2f}")


if __name__ == "__main__":
    main()
