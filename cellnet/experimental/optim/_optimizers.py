"""Optimizers that read their settings from `param_groups` at each step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from cellnet.core import dtypes
from cellnet.core.parameter import Parameter, ParameterTuple
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.nn import _update_rules as rules
from cellnet.nn._cell import Cell
from cellnet.nn._fused_step import (
    Rule,
    check_gradients,
    follow,
    follow_weights,
    like_weights,
    places_by_device,
    step_weights,
)
from cellnet.nn._maps import flat_map, hyper_map
from cellnet.nn._optimizer import Parameters, listed_parameters, require_new_parameters
from cellnet.ops._gradient_tools import scaled
from cellnet.support.arguments import flag, non_negative, within


class _Group(dict[str, Any]):
    """Keeps an assigned `lr` as a Tensor, which graphs take as an input."""

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "lr" and not isinstance(value, Parameter):
            rate = value if isinstance(value, Tensor) else non_negative("param_groups", key, value)
            value = Tensor(rate, dtypes.float32, device=self["params"][0].device)
        super().__setitem__(key, value)


class Optimizer(Cell):
    """Updates parameters when called with their gradients. Subclasses define `construct`.

    Args:
        params: Parameters, or dicts of `params` and the settings that differ from `defaults`.
        defaults: The settings, with at least `lr`.

    Attributes:
        param_groups: A dict for each group, with `params` and every setting. It may be edited.
        parameters: The Parameters, in the order of their gradients.
        lrs: The Parameter that each group was given as its `lr`.
        group_start_id: Where each group begins in `parameters`, and where the last one ends.
    """

    _follows_dtype = False
    map_ = staticmethod(flat_map)
    hyper_map = staticmethod(hyper_map)

    def __init__(self, params: Parameters, defaults: Mapping[str, Any]) -> None:
        super().__init__(auto_prefix=False)
        self.defaults = dict(defaults)
        self.state: dict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.parameters = ParameterTuple(())
        given = listed_parameters(self, params)
        for group in given if isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Update more parameters, whose gradients come after those of the others."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError(
                f"{type(self).__name__}: a group is a dict with 'params', got {param_group!r:.60}."
            )
        given = param_group["params"]
        weights = listed_parameters(self, [given] if isinstance(given, Parameter) else given)
        require_new_parameters(self, weights, set(map(id, self.parameters)))
        group = _Group({"params": None, "weight_decay": 0.0} | self.defaults | dict(param_group))
        group["params"] = weights
        group["weight_decay"] = non_negative(self, "weight_decay", group["weight_decay"])
        rate = non_negative(self, "lr", group.get("lr"))
        self._prepare(group)
        name = f"learning_rate_group_{len(self.lrs)}"
        group["lr"] = Parameter(rate, name, device=weights[0].device)
        self.lrs.append(group["lr"])
        self.param_groups.append(group)
        self.parameters = ParameterTuple((*self.parameters, *weights))
        self.group_start_id.append(len(self.parameters))

    def _prepare(self, group: dict[str, Any]) -> None:
        """Check a new group's other settings, and make the state that it needs."""


class _ByRule(Optimizer):
    """Updates each group by one of the update rules, in one op for each device."""

    _slots: ClassVar[dict[str, float]]  # each one's name, and what it is filled with

    def __init__(self, params: Parameters, **defaults: Any) -> None:
        super().__init__(params, defaults)
        self.state_step = Parameter(np.int32(0), "state_step", device=self.parameters[0].device)

    def _rule_for(self, group: dict[str, Any]) -> tuple[Rule, int, dict[str, Any]]:
        """Return a group's rule, how many of the slots it takes, and its checked settings."""
        raise NotImplementedError

    def _prepare(self, group: dict[str, Any]) -> None:
        self._rule_for(group)
        flag(self, "maximize", group["maximize"])
        for name, fill in self._slots.items():
            slots = (*vars(self).get(name, ()), *like_weights(group["params"], name, fill))
            setattr(self, name, ParameterTuple(slots))

    def construct(self, gradients: Sequence[Tensor]) -> bool:
        """Take one step. The gradients are in the order of `parameters`."""
        gradients = check_gradients(self, gradients)
        steps = [
            (group, device, [start + place for place in places], *self._rule_for(group))
            for group, start, end in zip(
                self.param_groups, self.group_start_id, self.group_start_id[1:], strict=False
            )
            for device, places in places_by_device(self.parameters[start:end]).items()
        ]
        follow(self.state_step, steps[-1][1], dtypes.int32)
        for number, (group, device, places, rule, count, settings) in enumerate(steps, 1):
            kinds = [self.parameters, *(vars(self)[name] for name in list(self._slots)[:count])]
            weights, *slots = (_picked(kind, places) for kind in kinds)
            follow_weights(self, weights, slots)
            own: Sequence[Tensor] = _picked(gradients, places)
            rate = as_tensor(group["lr"], device)
            follow(rate, group["params"][0].device, rate.dtype)
            step_weights(
                rule,
                self.state_step if number == len(steps) else Tensor(self.state_step, device=device),
                [each for kind in (weights, *slots) for each in kind],
                scaled(own, -1.0) if group["maximize"] else own,
                rate.to(device),
                group["weight_decay"],
                settings,
            )
        return True


def _picked(tensors: Sequence[Tensor], places: Iterable[int]) -> list[Tensor]:
    return [tensors[place] for place in places]


class SGD(_ByRule):
    """The step of `nn.SGD`. With `maximize`, it climbs."""

    _slots: ClassVar = {"accum": 0, "stat": 1}

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        own = {"momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, lr=lr, **own, weight_decay=weight_decay, maximize=maximize)

    def _rule_for(self, group: dict[str, Any]) -> tuple[Rule, int, dict[str, Any]]:
        settings = {
            name: non_negative(self, name, group[name]) for name in ("momentum", "dampening")
        }
        nesterov = flag(self, "nesterov", group["nesterov"])
        if nesterov and (not settings["momentum"] or settings["dampening"]):
            raise ValueError(f"SGD: nesterov needs momentum and no dampening, got {settings}.")
        if not settings["momentum"]:
            return rules.descent, 0, {}
        return rules.any_descent, 2, {**settings, "nesterov": nesterov}


class Adam(_ByRule):
    """The step of `nn.Adam`, which adds the weight decay to the gradient.

    With `amsgrad` it divides by the largest `v` so far. With `maximize`, it climbs.
    """

    _slots: ClassVar = {"exp_avg": 0, "exp_avg_sq": 0, "max_exp_avg_sq": 0}
    _rule: Any = staticmethod(rules.counted_adam)
    _eps_last = False

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        own = {"betas": betas, "eps": eps, "amsgrad": amsgrad}
        super().__init__(params, lr=lr, **own, weight_decay=weight_decay, maximize=maximize)

    def _rule_for(self, group: dict[str, Any]) -> tuple[Rule, int, dict[str, Any]]:
        betas = group["betas"]
        if not isinstance(betas, tuple | list) or len(betas) != 2:
            raise TypeError(f"{type(self).__name__}: betas must be two numbers, got {betas!r}.")
        settings = {
            "beta1": within(self, "betas[0]", betas[0], 0, 1, "[)"),
            "beta2": within(self, "betas[1]", betas[1], 0, 1, "[)"),
            "eps": non_negative(self, "eps", group["eps"]),
            "eps_last": self._eps_last,
        }
        return self._rule, 2 + flag(self, "amsgrad", group["amsgrad"]), settings


class AdamW(Adam):
    """PyTorch's AdamW: `w *= 1 - lr * weight_decay`, and then its Adam step."""

    _rule = staticmethod(rules.decoupled_adam)
    _eps_last = True

    def __init__(
        self,
        params: Parameters,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)
