"""`grad`, `value_and_grad` and `no_grad`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cellnet.core import trees
from cellnet.core.parameter import Parameter
from cellnet.core.scalars import scalar
from cellnet.core.state import replaced
from cellnet.core.tape import alias
from cellnet.core.tensor import Tensor
from cellnet.core.writes import assign, detach
from cellnet.graph.jit import name_of
from cellnet.ops._conversion import cast
from cellnet.ops._creation import full_like
from cellnet.transforms.integers import tapes_for
from cellnet.transforms.passes import rewound, take_pass
from cellnet.transforms.staging import Transformed


@contextmanager
def no_grad() -> Iterator[None]:
    """Keep the ops of a `with` block, or of a decorated function, out of any gradient."""
    with replaced(no_grad=True):
        yield


class Gradient(Transformed):
    """A function that returns the gradient of `fn`. See `value_and_grad`."""

    def __init__(
        self,
        fn: Callable[..., Any],
        grad_position: int | Sequence[int] | None,
        weights: Parameter | Sequence[Parameter] | None,
        has_aux: bool,
        return_ids: bool,
        sens_param: bool,
        with_value: bool,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"grad: needs a function or Cell, got {fn!r}.")
        if grad_position is None and weights is None:
            raise ValueError("grad: grad_position and weights cannot both be None.")
        super().__init__(f"grad({name_of(fn)})", fn)
        self.positions = _positions(grad_position)
        self.weights = weights if weights is None or isinstance(weights, Tensor) else tuple(weights)
        for weight in self._each_weight():
            if not isinstance(weight, Parameter):
                raise TypeError(f"grad: weights must be Parameters, got {type(weight).__name__}.")
        self.has_aux = has_aux
        self.return_ids = return_ids
        self.sens_param = sens_param
        self.with_value = with_value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(self.fn, "requires_grad", False):  # a Cell after `set_grad`
            inputs, options, _ = self._without_sens(args, kwargs)
            if written := take_pass(self.fn, inputs, options):
                with rewound(written):
                    return super().__call__(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    def _each_weight(self) -> Sequence[Parameter]:
        return (self.weights,) if isinstance(self.weights, Tensor) else self.weights or ()

    def _without_sens(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any], Any]:
        if not self.sens_param:
            return args, kwargs, None
        if "sens" not in kwargs:
            return args[:-1], kwargs, args[-1]
        return args, {name: kwargs[name] for name in kwargs if name != "sens"}, kwargs["sens"]

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs, sens = self._without_sens(args, kwargs)
        inputs, renamed = list(args), list[tuple[Tensor, Tensor]]()

        def rename(tensor: Tensor) -> Tensor:
            # Renamed, an argument is not confused with the same tensor in a closure.
            renamed.append((tensor, tensor if isinstance(tensor, Parameter) else alias(tensor)))
            return renamed[-1][1]

        positions = self._tensor_positions(args)
        for position in positions:
            inputs[position] = trees.map_tensors(rename, args[position])
        shapes = [trees.map_tensors(lambda tensor: tensor, inputs[p]) for p in positions]
        trained = [weight for weight in self._each_weight() if weight._requires_grad]
        tapes = tapes_for([*(new for _, new in renamed), *trained])
        tapes[0].follow_hooks(renamed)
        with tapes[0].active():
            value = self.fn(*inputs, **kwargs)
            seeds = self._seeds(value, sens)
        for old, new in renamed:
            if id(new) in tapes[0].overwritten and old is not new:
                assign(old, new)
        seeds = [(result, conjugated(seed)) for result, seed in seeds]
        found = {key: g for tape in tapes for key, g in tape.gradients(seeds).items()}

        def gradient(source: Tensor) -> Tensor:
            # Each gets its own Tensor, though two may share one value.
            known = found.get(id(source))
            return full_like(source, 0) if known is None else alias(conjugated(known))

        by_position = [trees.map_tensors(gradient, tree) for tree in shapes]
        return self._package(
            value, positions, by_position, list(map(gradient, self._each_weight()))
        )

    def _tensor_positions(self, args: tuple[Any, ...]) -> list[int]:
        if self.positions and max(self.positions) >= len(args):
            raise ValueError(
                f"grad: grad_position is {max(self.positions)}, but the call has {len(args)}"
                " positional arguments."
            )
        found = [position for position in self.positions if trees.tensors_in(args[position])]
        if self.positions and not found:
            raise TypeError(f"grad: argument {self.positions[0]} must be or hold a Tensor.")
        return found

    def _seeds(self, value: Any, sens: Any) -> list[tuple[Tensor, Tensor]]:
        """Pair each differentiated result with its own gradient: `sens`, or ones."""
        if self.has_aux:
            if not isinstance(value, tuple | list) or len(value) < 2:
                raise ValueError("grad: with has_aux, the function must return several results.")
            value, sens = value[0], sens[0] if isinstance(sens, tuple | list) else sens
        results = [alias(result) for result in trees.tensors_in(value)]
        if not results:
            raise TypeError(f"grad: the function must return a Tensor, got {type(value).__name__}.")
        if sens is None:
            return [(result, _ones_like(result)) for result in results]
        given: list[Any] = []
        trees.flatten(sens, given)
        if len(given) != len(results):
            raise ValueError(f"grad: got {len(given)} values of sens for {len(results)} results.")
        return [(result, _seed(result, each)) for result, each in zip(results, given, strict=True)]

    def _package(
        self, value: Any, positions: list[int], inputs: list[Any], weights: list[Any]
    ) -> Any:
        if self.return_ids:
            inputs = list(zip(positions, inputs, strict=True))
            weights = [(w.name, g) for w, g in zip(self._each_weight(), weights, strict=True)]
        parts = []
        if self.positions:
            parts.append(inputs[0] if len(inputs) == 1 else tuple(inputs))
        if self.weights is not None:
            parts.append(weights[0] if isinstance(self.weights, Tensor) else tuple(weights))
        gradients = parts[0] if len(parts) == 1 else tuple(parts)
        if self.has_aux:
            value = (value[0], *trees.map_tensors(detach, tuple(value[1:])))
        if self.with_value:
            return value, gradients
        return (gradients, value[1:]) if self.has_aux else gradients


def conjugated(gradient: Tensor) -> Tensor:
    """Convert between JAX's complex gradients and those that point uphill, as MindSpore's do."""
    return gradient.conj() if gradient._spec.dtype.kind == "c" else gradient


def _positions(grad_position: Any) -> tuple[int, ...]:
    if grad_position is None:
        return ()
    positions = (
        tuple(grad_position) if isinstance(grad_position, tuple | list) else (grad_position,)
    )
    if not all(type(position) is int for position in positions):
        raise TypeError(f"grad: grad_position must be an int, ints or None, got {grad_position!r}.")
    if not positions or min(positions) < 0 or len(set(positions)) < len(positions):
        raise ValueError(f"grad: needs distinct positions from 0 up, got {grad_position!r}.")
    return positions


def _ones_like(result: Tensor) -> Tensor:
    device = result._spec.device
    if result.shape or device is None:
        return full_like(result, 1)
    return cast(scalar(True, device), result.dtype)  # a number, which a graph builds in


def _seed(result: Tensor, sens: Any) -> Tensor:
    if not isinstance(sens, Tensor):
        return _seed(result, Tensor(sens, result.dtype, device=result.device))
    if sens.shape != result.shape and sens.size != 1:
        raise ValueError(f"grad: sens needs the result's shape {result.shape}, got {sens.shape}.")
    if sens.shape != result.shape:
        sens = sens.reshape(()).broadcast_to(result.shape).clone()
    return cast(sens, result.dtype)


def value_and_grad(
    fn: Callable[..., Any],
    grad_position: int | Sequence[int] | None = 0,
    weights: Parameter | Sequence[Parameter] | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Gradient:
    """Return a function that gives `(fn's result, its gradients)`.

    A result that is not a scalar, or is several tensors, is summed. The gradients are those of
    the inputs, those of the weights, or the pair of both. In graph mode the function compiles
    by itself.

    Args:
        fn: A function or Cell.
        grad_position: The positional arguments to differentiate by, or `None`.
        weights: The Parameters to differentiate by, or `None`.
        has_aux: Differentiate only the first result.
        return_ids: Pair each gradient with its position or its weight's name.
        sens_param: Take the result's own gradient as a last argument, in place of ones.
    """
    return Gradient(fn, grad_position, weights, has_aux, return_ids, sens_param, with_value=True)


def grad(
    fn: Callable[..., Any],
    grad_position: int | Sequence[int] | None = 0,
    weights: Parameter | Sequence[Parameter] | None = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Gradient:
    """As `value_and_grad`, but give only the gradients, or `(gradients, aux)` with `has_aux`."""
    return Gradient(fn, grad_position, weights, has_aux, return_ids, sens_param, with_value=False)
