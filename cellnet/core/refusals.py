"""Wording a failed call: who refuses, which argument is wrong, and what it got.

An op states its arguments' types once, in its annotations. They are read only when a call is new
or has failed, so checking against them costs a warm call nothing.
"""

import collections.abc
import dis
import functools
import inspect
import re
import reprlib
import traceback
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from cellnet.core.tensor import Tensor
from cellnet.support.tracebacks import Origin, hide_internals, is_built_in, is_users, origin_of

_ARRAYS = (Tensor, np.ndarray, jax.Array)
_LISTS = (list, tuple, range)
_KINDS = (TypeError, ValueError, IndexError)
_ACCIDENTS = (*_KINDS, AttributeError, KeyError, ArithmeticError)
_NAMED = re.compile(r"[\w.]+(\(.*\))?: ")
_PLAINER = {  # JAX's messages name its own primitives
    r"(?i)^.*incompatible (shapes|types) for broadcasting.*": "the shapes do not broadcast",
    r"^.* does not (?:accept dtype|support) (\w+).*": r"\1 values are not supported",
    r"^.*(not well defined for complex|only real valued).*": "complex values are not supported",
    r"(axis \S+) is out of bounds for array of dimension": r"there is no \1 in a tensor of rank",
    r"(tuple|list assignment) index out of range": "a tensor lacks an axis that this needs",
    r"^.*(dot_general req|types for matmul|core dimension).*": "the matrices' sizes do not fit",
    r"^(cannot reshape|could not broadcast) .* into shape \(\).*": "a single number is needed",
    r"Invalid norm value.*": 'norm must be "backward", "ortho" or "forward"',
    r"(Arguments? to )jax\.numpy\.\w+": "the input",
    r"; got \w*Tracer.*": "",
}


class Call(NamedTuple):
    """A function with its arguments, and the name under which it refuses them."""

    owner: str
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def check(self) -> None:
        """Refuse what the function might quietly misread: text as a flag, a fraction as a count."""
        for name, value, hint in self._arguments():
            suspect = isinstance(value, str) or (type(value) is float and not value.is_integer())
            if suspect and not _fits(value, hint):
                raise self._misfit(name, value, hint)

    def reword(self, error: Exception, *, always: bool = False) -> None:
        """Raise a clearer error in place of one that the call has just raised, if there is one.

        Args:
            error: What was caught.
            always: Put the owner in front even of what a user's code or another owner raised.
        """
        text = str(error)
        by_user = any(is_users(frame) for frame, _ in traceback.walk_tb(error.__traceback__))
        if text.startswith("Tensor: needs") and not by_user and (culprit := self._culprit(error)):
            raise culprit from None  # an argument could not be made a Tensor
        if (
            not (isinstance(error, _ACCIDENTS) or (always and type(error) is RuntimeError))
            or isinstance(error, jax.errors.JAXTypeError)
            or text.startswith(self.owner)
            or (not always and (by_user or _NAMED.match(text)))
        ):
            return
        kind = next((each for each in _KINDS if isinstance(error, each)), None)
        if kind is TypeError and re.search("(?i)incompatible shapes|dimensions|cannot resh", text):
            kind = ValueError  # JAX reports some wrong shapes as wrong types
        if not by_user and not _is_deliberate(error):
            clearer = self._culprit(error) or (kind or ValueError)(self._described(text))
        elif kind is not None and (always or type(error) is kind):
            clearer = kind(f"{self.owner}: {text}")
        else:
            return
        hide_internals(clearer.with_traceback(error.__traceback__))
        raise clearer from None

    def _arguments(self) -> Iterator[tuple[str, Any, Any]]:
        """Yield each argument's name, value and annotation."""
        parameters = _parameters(getattr(self.function, "__func__", self.function))
        names = [name for name, (kind, _) in parameters.items() if kind <= kind.VAR_POSITIONAL]
        names = names[inspect.ismethod(self.function) :]
        if names and parameters[names[-1]][0] is inspect.Parameter.VAR_POSITIONAL:
            names += names[-1:] * len(self.args)
        for name, value in (*zip(names, self.args, strict=False), *self.kwargs.items()):
            yield name, value, parameters[name][1] if name in parameters else Any

    def _culprit(self, error: Exception) -> TypeError | None:
        for name, value, hint in self._arguments():
            if name == "dtype" and not isinstance(value, collections.abc.Hashable):
                return self._misfit(name, value, np.dtype)
            if not isinstance(error, AttributeError):
                if not _fits(value, hint):
                    return self._misfit(name, value, hint)
            elif error.obj is value and not isinstance(value, Tensor):
                return self._misfit(
                    name, value, Tensor if hasattr(Tensor, error.name or "") else hint
                )
        return None

    def _misfit(self, name: str, value: Any, hint: Any) -> TypeError:
        return TypeError(f"{self.owner}: {name} must be {_words(hint)}, got {_shown(value)}.")

    def _described(self, text: str) -> str:
        for pattern, plainer in _PLAINER.items():
            text = re.sub(pattern, plainer, text, count=1, flags=re.DOTALL)
        given = ", ".join(f"{name}={_shown(value)}" for name, value, _ in self._arguments())
        return f"{self.owner}: {text.rstrip('. ')}. It got {given}."


def name_constructor_refusals(cls: Any) -> None:
    """Have the failures of a built-in class's `__init__` name the class and the wrong argument."""
    constructor = vars(cls).get("__init__")
    if constructor is None or not is_built_in(cls):
        return

    @functools.wraps(constructor)
    def construct(self: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            constructor(self, *args, **kwargs)
        except Exception as error:
            bound = types.MethodType(constructor, self)
            Call(type(self).__name__, bound, args, kwargs).reword(error)
            raise

    cls.__init__ = construct


def _is_deliberate(error: Exception) -> bool:
    """Whether a `raise` of cellnet's made the error, not an operation that failed."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None:
        return True
    code = last.tb_frame.f_code
    raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return raised and origin_of(code.co_filename) is Origin.CELLNET


@functools.cache
def _parameters(function: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """Return each parameter's kind and annotation. Only cellnet's own annotations are binding."""
    try:
        own = is_built_in(function)
        hints = typing.get_type_hints(function, include_extras=True) if own else {}
    except NameError:  # a name that only type checkers see
        hints = {}
    parameters = inspect.signature(function).parameters
    return {name: (each.kind, hints.get(name, Any)) for name, each in parameters.items()}


def _is_int(value: Any) -> bool:
    if isinstance(value, _ARRAYS):
        return value.size == 1 and value.dtype.kind in "iub"
    return hasattr(value, "__index__") or jax.export.is_symbolic_dim(value)


def _is_number(value: Any) -> bool:
    return _fits(value, complex) or _fits(value, int)


_SIMPLE: dict[Any, tuple[str, Callable[[Any], bool]]] = {
    type(None): ("None", lambda value: value is None),
    bool: ("True or False", lambda value: isinstance(value, (int, np.bool_, Tensor, type(None)))),
    int: ("an int", _is_int),
    float: ("a number", lambda value: hasattr(value, "__float__")),
    complex: ("a number", lambda value: hasattr(value, "__float__") or type(value) is complex),
    str: ("a string", lambda value: isinstance(value, str)),
    Tensor: ("a Tensor", lambda value: isinstance(value, (*_ARRAYS, *_LISTS)) or _is_number(value)),
    collections.abc.Callable: ("callable", callable),
    collections.abc.Iterable: ("iterable", np.iterable),
}


def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    """Reduce an annotation to a union or a sequence with its members, or to a plain type."""
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return types.UnionType, members
    if origin in (collections.abc.Sequence, list, tuple):
        return Sequence, members
    return Tensor if origin is typing.Annotated else origin or hint, ()  # `Operand` is the only one


def _fits(value: Any, hint: Any) -> bool:
    kind, members = _parts(hint)
    if kind is types.UnionType:
        return any(_fits(value, member) for member in members)
    if kind is Sequence:
        members = tuple(member for member in members if member is not ...)
        if isinstance(value, _ARRAYS):
            return members != (int,) or value.dtype.kind in "iub"
        return isinstance(value, _LISTS) and all(
            any(_fits(item, member) for member in members) for item in value[:64]
        )
    return kind not in _SIMPLE or _SIMPLE[kind][1](value)


def _words(hint: Any) -> str:
    kind, members = _parts(hint)
    if kind is types.UnionType:
        return " or ".join(dict.fromkeys(map(_words, members)))
    if kind is Sequence:
        item = _words(members[0]).partition(" ")[2]
        return f"a sequence of {item}s" if item.isalpha() else "a sequence"
    if kind in _SIMPLE:
        return _SIMPLE[kind][0]
    return f"of type {getattr(kind, '__name__', kind)}" if kind is not Any else "something else"


def _shown(value: Any) -> str:
    if isinstance(value, _ARRAYS):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list | tuple) and any(isinstance(each, _ARRAYS) for each in value):
        return f"[{', '.join(map(_shown, value[:8]))}{', ...' * (len(value) > 8)}]"
    return reprlib.repr(value)
