"""A Cell that runs an exported model."""

from __future__ import annotations

from typing import Any

import jax

from cellnet.core.dispatch import Operand, op
from cellnet.nn._cell import Cell

__all__ = ["GraphCell"]


class GraphCell(Cell):
    """Run what `cellnet.load` returned. The weights are part of the program: it has no gradient.

    Args:
        graph: The loaded model.
        params_init: Must be `None`, as must `obf_random_seed`.
    """

    def __init__(
        self, graph: jax.export.Exported, params_init: None = None, obf_random_seed: None = None
    ) -> None:
        super().__init__()
        if not isinstance(graph, jax.export.Exported):
            raise TypeError(f"GraphCell: needs what cellnet.load returns, got {graph!r:.60}.")
        if params_init is not None:
            raise ValueError("GraphCell: params_init is not supported; the weights are built in.")
        if obf_random_seed is not None:
            raise ValueError("GraphCell: obf_random_seed is not supported, nor is it in MindSpore.")

        @op(name="GraphCell")
        def run(*inputs: Operand) -> list[jax.Array]:
            return jax.tree.leaves(graph.call(*inputs))

        self._run_graph = run
        self._structure = graph.out_tree

    def construct(self, *inputs: Any) -> Any:
        """Take inputs like those that were exported."""
        return jax.tree.unflatten(self._structure, self._run_graph(*inputs))
