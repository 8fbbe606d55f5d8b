"""Optimizers whose whole step, for all parameters, is one op that runs in place."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from cellnet.core import dtypes
from cellnet.core.devices import Device
from cellnet.core.dispatch import Operand, op
from cellnet.core.dtypes import DType
from cellnet.core.parameter import Parameter, ParameterTuple
from cellnet.core.settings import using_config
from cellnet.core.spec import Spec
from cellnet.core.state import edits, note_effect
from cellnet.core.tensor import Tensor, as_tensor
from cellnet.core.writes import rebind, update
from cellnet.initializers._fills import constant
from cellnet.kernels.updates import small_ones_last
from cellnet.nn._cell import Cell
from cellnet.nn._optimizer import Optimizer, centralized, decayed
from cellnet.support.tracebacks import is_built_in

Rule = Callable[..., tuple[jax.Array, ...]]

_spec_of = attrgetter("_spec")
_PER_STEP = ("lr", "step", "weight_decay")


def working_dtype(dtype: DType) -> DType:
    """Return the dtype of a step's arithmetic and of its slots: squares vanish in 16 bits."""
    return dtypes.float32 if dtype.itemsize < 4 else dtype


@dataclass(frozen=True, eq=False)
class _Recipe:
    """All of a step that is not a tensor. Equal recipes are one object, so a key costs nothing."""

    rule: Rule
    options: tuple[tuple[str, Any], ...]
    inputs: tuple[str, ...]  # the settings that are tensors
    powers: tuple[tuple[str, str], ...]
    decay_flags: tuple[bool, ...]
    centralization_flags: tuple[bool, ...]
    loss_scale: float


_recipe = functools.lru_cache(maxsize=256)(_Recipe)


class _Batch(NamedTuple):
    """The parameters on one device."""

    device: Device
    places: list[int]
    state: list[Tensor]  # the weights, and then each kind of slot
    recipe: _Recipe


class _Layout(NamedTuple):
    """What a step would otherwise work out from the optimizer's attributes each time."""

    token: object
    specs: list[Spec]
    counters: list[Tensor]
    inputs: list[Tensor]
    batches: list[_Batch]  # the one on the counters' device comes last


class FusedOptimizer(Optimizer):
    """Applies `_rule`, one of `_update_rules`, to every parameter."""

    __slots__ = ("_layout",)  # outside `__dict__`, so that copies and graphs do not see it

    _rule: Rule
    _slot_names: tuple[str, ...] = ()  # the attributes that the rule takes after the gradient
    _powers: tuple[tuple[str, str], ...] = ()  # counters, and what each step multiplies them by

    def _add_slot(self, name: str, prefix: str | None = None, fill: float = 0) -> None:
        self._slot_names += (name,)
        setattr(self, name, like_weights(self._parameters, prefix or name, fill))

    def _exempt_no_name(self, weight_decay: float | Cell) -> None:
        if not self.is_group:
            self.exec_weight_decay = bool(weight_decay)
            self.decay_flags = (True,) * self.param_length

    def construct(self, gradients: Sequence[Tensor]) -> bool:
        """Take one step. The gradients are in the order of `parameters`."""
        layout = self._current_layout()
        if not _have_specs(gradients, layout.specs):
            check_gradients(self, gradients)
        rate = self.get_lr()
        decay = self.get_weight_decay() if self.exec_weight_decay else ()
        for batch in layout.batches:
            whole = len(batch.places) == len(gradients)
            update(
                _step,
                _on(batch, layout.counters),  # other devices advance copies
                batch.state,
                gradients if whole else [gradients[place] for place in batch.places],
                _on(batch, _chosen(batch, rate)),
                _on(batch, _chosen(batch, decay)),
                _on(batch, layout.inputs),
                batch.recipe,
            )
        return True

    def _written(self) -> list[Tensor]:
        if not is_built_in(type(self).construct):
            return super()._written()  # a subclass may have state of its own
        layout = self._current_layout()
        return [*layout.counters, *(each for batch in layout.batches for each in batch.state)]

    def _current_layout(self) -> _Layout:
        layout: _Layout | None = getattr(self, "_layout", None)
        if layout is None or layout.token is not edits.token:
            layout = self._lay_out()
            object.__setattr__(self, "_layout", layout)
        return layout

    def _lay_out(self) -> _Layout:
        weights = self._parameters
        slots = [getattr(self, name) for name in self._slot_names]
        counters = [self.global_step, *(getattr(self, name) for name, _ in self._powers)]
        places = places_by_device(weights)
        follow_weights(self, weights, slots)
        home = weights[0].device
        for each in (*counters, *self._scalars()):
            follow(each, home, each.dtype)

        skipped = (*_PER_STEP, *dict(self._powers))
        settings = {n: getattr(self, n) for n in _keywords(self._rule) if n not in skipped}
        inputs = {name: each for name, each in settings.items() if isinstance(each, Tensor)}
        options = tuple((name, each) for name, each in settings.items() if name not in inputs)

        def batch(device: Device) -> _Batch:
            def chosen(items: Sequence[Any]) -> tuple[Any, ...]:
                return tuple(items[place] for place in places[device])

            recipe = _recipe(
                self._rule,
                options,
                tuple(inputs),
                self._powers,
                chosen([flag and self.exec_weight_decay for flag in self.decay_flags]),
                chosen(self.grad_centralization_flags),
                self.loss_scale if self.need_scale else 1,
            )
            state = [each for kind in (weights, *slots) for each in chosen(kind)]
            return _Batch(device, places[device], state, recipe)

        batches = list(map(batch, reversed(places)))
        specs = list(map(_spec_of, weights))
        return _Layout(edits.token, specs, counters, list(inputs.values()), batches)

    def _scalars(self) -> list[Tensor]:
        """List the rates, decays and other settings that are tensors."""
        found = [each for each in vars(self).values() if isinstance(each, Tensor)]
        for each in (self.learning_rate, self.weight_decay):
            found += each if isinstance(each, tuple) else ()
        for cell in self.cells():
            found += () if isinstance(cell, Optimizer) else cell.get_parameters()
        weights = set(map(id, self._parameters))
        return [each for each in found if isinstance(each, Tensor) and id(each) not in weights]


def places_by_device(tensors: Sequence[Tensor]) -> dict[Device, list[int]]:
    """Sort the places in a list by their tensors' devices, since an op runs on only one."""
    places: dict[Device, list[int]] = {}
    for place, tensor in enumerate(tensors):
        places.setdefault(tensor.device, []).append(place)
    return places


def like_weights(weights: Sequence[Parameter], prefix: str, fill: float) -> ParameterTuple:
    """Make a slot for each weight, on its device. They take no memory until they are first used."""
    return ParameterTuple(slot_for(w, f"{prefix}.{w.name}", w.shape, fill) for w in weights)


def slot_for(weight: Parameter, name: str, shape: tuple[int, ...], fill: float) -> Parameter:
    """Make one such slot, of any shape."""
    write = constant(fill, (), dtypes.float64)
    with using_config("defer_init", True):
        blank = Tensor.deferred(write, shape, working_dtype(weight.dtype), weight.device)
        return Parameter(blank, name, weight.requires_grad)


def follow_weights(owner: Cell, weights: Sequence[Any], slots: Sequence[Sequence[Tensor]]) -> None:
    """Have each kind of slot `follow` the weights, which must be trainable."""
    for place, weight in enumerate(weights):
        if weight.dtype not in dtypes.DIFFERENTIABLE:
            raise TypeError(
                f"{type(owner).__name__}: cannot train {weight.name!r}, of {weight.dtype}."
            )
        for slot in slots:
            follow(slot[place], weight.device, working_dtype(weight.dtype))


def follow(tensor: Tensor, device: Device, dtype: DType) -> None:
    """Catch up with a model that was moved or converted after its optimizer was made."""
    if tensor.device is not device or tensor.dtype != dtype:
        note_effect("moves or converts its state")
        rebind(tensor, tensor.to(device=device, dtype=dtype))


def _have_specs(gradients: Any, specs: list[Spec]) -> bool:
    try:
        return type(gradients) in (tuple, list) and list(map(_spec_of, gradients)) == specs
    except AttributeError:
        return False


def check_gradients(optimizer: Any, gradients: Any) -> list[Tensor]:
    """Refuse anything but one gradient like each parameter, on its device."""
    owner = type(optimizer).__name__
    weights = optimizer._parameters if isinstance(optimizer, Optimizer) else optimizer.parameters
    if _have_specs(gradients, list(map(_spec_of, weights))):
        return list(gradients)
    if not isinstance(gradients, tuple | list):
        raise TypeError(f"{owner}: needs a tuple of gradients, got {type(gradients).__name__}.")
    if len(gradients) == 2 and isinstance(gradients[1], tuple):
        raise TypeError(
            f"{owner}: needs only the weights' gradients, got a pair. Unpack `loss, gradients`,"
            " and differentiate with `grad_position=None`."
        )
    if len(gradients) != len(weights):
        raise ValueError(
            f"{owner}: got {len(gradients)} gradients for {len(weights)} parameters."
            " Differentiate by `optimizer.parameters`, with `grad_position=None`."
        )
    for gradient, weight in zip(gradients, weights, strict=True):
        what = f"{owner}: the gradient of {weight.name!r} must"
        if not isinstance(gradient, Tensor):
            raise TypeError(f"{what} be a Tensor, got {type(gradient).__name__}.")
        if gradient.shape != weight.shape:
            raise ValueError(f"{what} have shape {weight.shape}, got {gradient.shape}.")
        if gradient.dtype not in (weight.dtype, working_dtype(weight.dtype)):
            raise TypeError(f"{what} be {weight.dtype}, got {gradient.dtype}.")
        if gradient.device is not weight.device:
            raise ValueError(f"{what} be on {weight.device}, got {gradient.device}.")
    return list(gradients)


def _chosen(batch: _Batch, values: Any) -> Sequence[Any]:
    """Pick a batch's share of a setting that is one value for all, or one for each parameter."""
    if not isinstance(values, tuple | list):
        return (values,)
    return values if len(values) in (0, len(batch.places)) else [values[p] for p in batch.places]


def _on(batch: _Batch, values: Sequence[Any]) -> list[Tensor]:
    device = batch.device
    return [
        each
        if isinstance(each, Tensor) and each._spec.device is device
        else as_tensor(each).to(device)
        for each in values
    ]


@functools.cache
def _keywords(rule: Rule) -> tuple[str, ...]:
    parameters = inspect.signature(rule).parameters.values()
    return tuple(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)


@op(name="optimizer_step")
def _step(
    counters: Sequence[Operand],
    state: Sequence[Operand],
    gradients: Sequence[Operand],
    rates: Sequence[Operand],
    decays: Sequence[Operand],
    inputs: Sequence[Operand],
    recipe: _Recipe,
) -> tuple[jax.Array, ...]:
    settings = {n: jnp.float32(v) if type(v) is float else v for n, v in recipe.options}
    settings |= {name: each.reshape(()) for name, each in zip(recipe.inputs, inputs, strict=True)}
    gradients = small_ones_last(gradients)
    step, *powers = counters
    step = step + 1
    for place, (name, factor) in enumerate(recipe.powers):
        powers[place] = powers[place] * settings[factor].astype(powers[place].dtype)
        settings[name] = powers[place].reshape(())
    settings["step"] = step.reshape(()).astype(dtypes.float32)
    keywords, count, results = _keywords(recipe.rule), len(gradients), []
    for place, gradient in enumerate(gradients):
        old = state[place::count]
        dtype = working_dtype(old[0].dtype)
        weight, gradient = old[0].astype(dtype), gradient.astype(dtype)
        decay = decays[place % len(decays)].reshape(()) if recipe.decay_flags[place] else None
        if decay is not None and "weight_decay" not in keywords:
            gradient = decayed(gradient, weight, decay)
        if recipe.centralization_flags[place]:
            gradient = centralized(gradient)
        if recipe.loss_scale != 1:
            gradient = gradient / recipe.loss_scale
        own = {**settings, "lr": rates[place % len(rates)].reshape(()), "weight_decay": decay}
        new = recipe.rule(weight, gradient, *old[1:], **{name: own[name] for name in keywords})
        results.append([n.astype(o.dtype) for n, o in zip(new, old, strict=True)])
    return step, *powers, *(each for kind in zip(*results, strict=True) for each in kind)


def step_weights(
    rule: Rule,
    counter: Tensor,
    state: Sequence[Tensor],
    gradients: Sequence[Tensor],
    rate: Tensor,
    decay: float,
    settings: dict[str, Any],
) -> None:
    """Advance `counter`, and update the weights and then each kind of slot in `state`, in place."""
    options, inputs = _options_and_inputs(settings)
    decays, count = [decay] if decay else [], len(gradients)
    recipe = _recipe(rule, options, tuple(inputs), (), (bool(decay),) * count, (False,) * count, 1)
    update(_step, [counter], state, gradients, [rate], decays, list(inputs.values()), recipe)


def _options_and_inputs(settings: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    options = tuple((name, each) for name, each in settings.items() if isinstance(each, bool))
    return options, {name: each for name, each in settings.items() if not isinstance(each, bool)}


def apply_rule(rule: Rule, state: Sequence[Tensor], gradient: Tensor, **settings: Any) -> None:
    """Update one weight and its slots in place. Booleans are options; other settings may vary."""
    options, inputs = _options_and_inputs(settings)
    update(_apply_rule, state, gradient, list(inputs.values()), rule, tuple(inputs), options)


@op(name="optimizer_step")
def _apply_rule(
    state: Sequence[Operand],
    gradient: Operand,
    inputs: Sequence[Operand],
    rule: Rule,
    names: tuple[str, ...],
    options: tuple[tuple[str, bool], ...],
) -> tuple[jax.Array, ...]:
    shapes = [each.shape for each in (*state, gradient)]
    if len(set(shapes)) > 1:
        raise ValueError(f"the weight, its slots and its gradient need one shape, got {shapes}.")
    dtype = working_dtype(state[0].dtype)
    weight, *slots = (each.astype(dtype) for each in state)
    settings = {name: x.astype(dtype).reshape(()) for name, x in zip(names, inputs, strict=True)}
    new = rule(weight, gradient.astype(dtype), *slots, **settings, **dict(options))
    return tuple(n.astype(old.dtype) for n, old in zip(new, state, strict=True))
