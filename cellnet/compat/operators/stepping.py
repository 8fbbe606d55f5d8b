"""Declaring an operator that takes one step of an optimizer's rule."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from cellnet.core.tensor import Tensor
from cellnet.nn._fused_step import Rule, apply_rule
from cellnet.ops._creation import zeros_like
from cellnet.ops._gather import gather
from cellnet.ops._scatter import scatter_add, scatter_update

_GRADIENTS = ("grad", "gradient", "delta")


def step(
    rule: Rule, inputs: str, *, state: str = "", returns_slots: bool = True, **spellings: str
) -> Callable[..., Any]:
    """Make the `__call__` that updates a weight and its slots in place, and returns them.

    With an input named `indices` the gradient has only those rows, and the others are left alone
    if the operator's `_is_lazy` says so. The gradients of a repeated index are summed.

    Args:
        rule: The formula. Each of its keywords is an input, or else an attribute of the operator.
        inputs: The names of the call's arguments.
        state: Those of the weight and slots in the rule's order, if that is not the call's.
        returns_slots: Without it, the weight alone is returned.
        **spellings: The operator's names for the rule's keywords, where they differ.
    """
    names = inputs.split()
    keywords = {name: spellings.get(name, name) for name in inspect.getfullargspec(rule).kwonlyargs}
    (gradient_name,) = set(names).intersection(_GRADIENTS)
    others = {gradient_name, "indices", *keywords.values()}
    state_names = state.split() or [name for name in names if name not in others]

    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False), **kwargs)
        if given.keys() != set(names) or len(args) + len(kwargs) > len(names):
            raise TypeError(
                f"{self.name}: is called with ({', '.join(names)}), got {len(args)} arguments and"
                f" the keywords {list(kwargs)}."
            )
        settings = {k: given[n] if n in given else getattr(self, n) for k, n in keywords.items()}
        tensors, gradient = tuple(given[name] for name in state_names), given[gradient_name]
        if "indices" in given:
            gradient = scatter_add(zeros_like(tensors[0]), given["indices"], gradient)
        if "indices" in given and self._is_lazy:
            _step_rows(rule, tensors, gradient, given["indices"], settings)
        else:
            apply_rule(rule, tensors, gradient, **settings)
        return tensors if returns_slots else tensors[0]

    return __call__


def _step_rows(
    rule: Rule, state: Sequence[Tensor], gradient: Tensor, indices: Tensor, settings: dict[str, Any]
) -> None:
    *rows, gradient = (gather(each, indices, 0) for each in (*state, gradient))
    apply_rule(rule, rows, gradient, **settings)
    for whole, part in zip(state, rows, strict=True):
        scatter_update(whole, indices, part)
