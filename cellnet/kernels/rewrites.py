"""Faster forms of JAX's primitives, chosen last, when a program is handed to XLA for the CPU.

So they serve every op, the user's too, and whatever gradients and `vmap` have made of it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from jax import Array, lax

from cellnet.kernels.folding import folded
from cellnet.kernels.products import product

CPU_REWRITES: dict[Any, Callable[..., Array | None]] = {
    lax.dot_general_p: product,
    lax.reduce_sum_p: partial(folded, lax.reduce_sum),
    lax.reduce_prod_p: partial(folded, lax.reduce_prod),
    lax.reduce_max_p: partial(folded, lax.reduce_max),
    lax.reduce_min_p: partial(folded, lax.reduce_min),
    lax.reduce_and_p: partial(folded, lax.reduce_and),
    lax.reduce_or_p: partial(folded, lax.reduce_or),
}
