"""The base of MindSpore's class-style operators, such as `ops.Concat(1)`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Self, TypeVar

from cellnet.ops._deferrable import deferrable

__all__ = ["Primitive", "PrimitiveWithCheck", "PrimitiveWithInfer", "prim_attr_register"]

F = TypeVar("F", bound=Callable[..., None])


class Primitive:
    """An operator that is configured once and then called. Subclasses define `__call__`.

    Args:
        name: By default the class's name. A subclass need not call this `__init__`.
    """

    name = "Primitive"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = cls.__name__
        if inspect.isfunction(call := vars(cls).get("__call__")):
            cls.__call__ = deferrable(call)  # type: ignore[method-assign]

    def __init__(self, name: str | None = None) -> None:
        if name is not None:
            self.name = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"{self.name} has no `__call__`. To define an operator, decorate a JAX function with"
            " `cellnet.ops.op`."
        )

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes that the operator was given."""
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Keep an attribute. To MindSpore's compiler it is a hint, which has no effect here."""
        if not callable(getattr(self, name, None)):  # such as "recompute"
            setattr(self, name, value)
        return self

    def del_prim_attr(self, name: str) -> Self:
        """Accept the withdrawal of a hint."""
        return self

    def init_prim_io_names(self, inputs: Any, outputs: Any) -> None:
        """Accept names for MindSpore's compiler, without effect."""

    def shard(self, in_strategy: Any = None, out_strategy: Any = None) -> Self:
        """Accept a hint of how to split the operator, without effect."""
        return self

    def recompute(self, mode: bool = True) -> Self:
        """Accept a hint, without effect: see `Cell.recompute`."""
        return self

    def set_device(self, device_target: str) -> Self:
        """Accept a hint, without effect: an operator runs where its operands are."""
        return self

    def set_prim_instance_name(self, instance_name: str) -> Self:
        """Accept a name for MindSpore's compiler, without effect."""
        return self

    def __repr__(self) -> str:
        return f"Prim[{self.name}]"


# MindSpore's bases for operators that infer their own shapes, which JAX does for all of them.
PrimitiveWithCheck = PrimitiveWithInfer = Primitive


def prim_attr_register(fn: F) -> F:
    """Have a Primitive's `__init__` keep each of its arguments as an attribute."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def initialize(self: Primitive, /, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        _, *arguments = bound.arguments.items()
        vars(self).update(arguments)
        fn(self, *args, **kwargs)

    return initialize  # type: ignore[return-value]
