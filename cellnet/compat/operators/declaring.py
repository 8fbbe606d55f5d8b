"""The short ways to declare a class-style operator: by its settings, its function, or both."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

from cellnet.compat.primitive import Primitive
from cellnet.core.dispatch import as_option
from cellnet.core.dtypes import DType, as_dtype
from cellnet.core.tensor import Tensor
from cellnet.ops._deferrable import deferrable
from cellnet.support.arguments import (
    flag,
    fraction,
    integer,
    name_of,
    non_negative,
    number,
    one_of,
    positive_int,
)
from cellnet.support.tracebacks import is_built_in

P = ParamSpec("P")
R = TypeVar("R")

Check: TypeAlias = Callable[[object, str, Any], Any]
Ints: TypeAlias = int | Sequence[int]


def _ints(owner: object, argument: str, value: Any) -> Ints:
    if isinstance(value, tuple | list):
        return tuple([integer(owner, argument, each) for each in value])
    return integer(owner, argument, value)


def _int_list(owner: object, argument: str, value: Any) -> Ints:
    return _ints(owner, argument, as_option(value))


def as_int(value: Any) -> Any:
    """Read an axis or a count that is given as a Tensor of one element, of any rank."""
    return value.item() if isinstance(value, Tensor) else value


def _text(owner: object, argument: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name_of(owner)}: {argument} must be a string, got {value!r}.")
    return value


def _any_option(owner: object, argument: str, value: Any) -> Any:
    return as_option(value)


IntList: TypeAlias = Annotated[Sequence[int], _int_list]
Count: TypeAlias = Annotated[int, positive_int]
Size: TypeAlias = Annotated[int, functools.partial(integer, least=0)]
Fraction: TypeAlias = Annotated[float, fraction]
NonNegative: TypeAlias = Annotated[float, non_negative]

_CHECKS: dict[Any, Check] = {
    bool: flag,
    int: integer,
    float: number,
    str: _text,
    Ints: _ints,
    DType: lambda owner, argument, value: as_dtype(value),
}
_REQUIRED = inspect.Parameter.empty


def _check_for(kind: Any) -> Check:
    """Return what checks a setting with this annotation."""
    origin, members = get_origin(kind), get_args(kind)
    if origin is Literal:
        return functools.partial(one_of, choices=members)
    return members[1] if origin is Annotated else _CHECKS.get(kind, _any_option)


class _SettingsSignature:
    """Shows a class's settings to `inspect.signature`, and leaves an instance's `__call__`."""

    def __get__(self, instance: object, owner: type["Operator"]) -> inspect.Signature | None:
        if instance is not None or owner.__init__ is not Operator.__init__:
            return None
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        settings = owner._settings.items()
        return inspect.Signature([inspect.Parameter(n, kind, default=d) for n, (d, _) in settings])


@dataclass_transform(eq_default=False)
class Operator(Primitive):
    """A Primitive whose annotated attributes are its constructor's arguments, checked by type.

    Unlike a dataclass it generates no code, so hundreds cost little to import.
    """

    _settings: ClassVar[dict[str, tuple[Any, Check]]] = {}
    __signature__ = _SettingsSignature()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._settings = cls._settings | {
            name: (vars(cls).get(name, _REQUIRED), _check_for(kind))
            for name, kind in inspect.get_annotations(cls).items()
            if is_built_in(cls)
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(self._settings, args, strict=False), **kwargs)
        if len(given) < len(args) + len(kwargs) or not given.keys() <= self._settings.keys():
            raise TypeError(
                f"{self.name}: is made with ({', '.join(self._settings)}), got {len(args)}"
                f" arguments and the keywords {list(kwargs)}. Tensors go to the call that follows."
            )
        for name, (default, check) in self._settings.items():
            if name in given:
                setattr(self, name, check(self, name, given[name]))
            elif default is _REQUIRED:
                raise TypeError(f"{self.name}: needs the argument {name!r}.")
        self._prepare()

    def _prepare(self) -> None:
        """Check the settings together, and work out what every call needs."""

    def add_prim_attr(self, name: str, value: Any) -> Self:
        """Change a setting. Any other name is a hint for MindSpore's compiler, without effect."""
        name = "data_format" if name == "format" else name
        if name not in self._settings:
            return super().add_prim_attr(name, value)
        changed = copy.copy(self)  # so that a refusal leaves this one as it was
        setattr(changed, name, self._settings[name][1](self, name, value))
        changed._prepare()
        vars(self).update(vars(changed))
        return self


def with_settings(function: Callable[..., R]) -> Callable[..., R]:
    """Make the `__call__` that hands a function the inputs, and the settings by their names."""

    def __call__(self: Operator, *inputs: Any, **named: Any) -> R:
        return function(*inputs, **named, **{name: getattr(self, name) for name in self._settings})

    return __call__


class Calling(Operator, Generic[P, R]):
    """An operator whose call is one function's, whatever its settings."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        raise NotImplementedError


def calling(function: Callable[P, R], **hints: bool) -> type[Calling[P, R]]:
    """Make the operator for a function, with flags that are only hints. See `name_operators`."""
    call: Any = function if hasattr(function, "definition") else deferrable(function)
    members = {"__call__": staticmethod(call), "__doc__": call.__doc__, **hints}
    members |= {"__annotations__": dict.fromkeys(hints, bool), "__module__": __name__}
    return type("Calling", (Calling,), members)


def name_operators(scope: dict[str, Any]) -> None:
    """Name each result of `calling` after its variable in a module."""
    for name, each in scope.items():
        if isinstance(each, type) and each.__name__ == "Calling" and each is not Calling:
            each.name = each.__name__ = each.__qualname__ = name  # type: ignore[attr-defined]
            each.__module__ = scope["__name__"]
