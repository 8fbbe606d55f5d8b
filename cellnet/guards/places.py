"""The two kinds of fact about Python's state: what a Place holds, and what a Probe measures."""

import enum
import operator
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from cellnet.core.parameter import Parameter
from cellnet.core.state import edits
from cellnet.core.tensor import Tensor
from cellnet.guards.libraries import built_in_base


class _Missing(enum.Enum):
    MISSING = enum.auto()


MISSING = _Missing.MISSING


def reference(value: Any, on_death: Callable[[Any], None] | None = None) -> Callable[[], Any]:
    """Refer to an object weakly, or else so that its `id` lasts."""
    try:
        return weakref.ref(value, on_death)
    except TypeError:
        return lambda: value


class Place(NamedTuple):
    """Somewhere that Python keeps a value: an item of a container, or an attribute.

    Attributes:
        owner: Names the holder in messages.
        notifies: Whether every change to it is reported to `edits`.
    """

    holder: Any
    key: Any
    owner: str
    is_item: bool = True
    notifies: bool = False

    @property
    def identity(self) -> tuple[int, Any]:
        return id(self.holder), self.key

    def read(self) -> Any:
        """Return the value there, or `MISSING`."""
        holder, key = self.holder, self.key
        try:
            if not self.is_item:
                return getattr(holder, key)
            if isinstance(holder, dict):
                return dict.get(holder, key, MISSING)
            return built_in_base(type(holder)).__getitem__(holder, key)
        except (LookupError, AttributeError, ValueError):
            return MISSING

    def write(self, value: Any) -> None:
        """Put a value there, or remove it with `MISSING`. No method of the user's runs."""
        holder, key = self.holder, self.key
        kind = dict if type(holder) is dict else built_in_base(type(holder))
        if value is MISSING:
            (kind.__delitem__ if self.is_item else kind.__delattr__)(holder, key)
        else:
            (kind.__setitem__ if self.is_item else kind.__setattr__)(holder, key, value)
        if self.notifies:
            edits.note()

    def __str__(self) -> str:
        if self.key == "cell_contents" or self.owner.endswith("."):
            return self.owner + (self.key if self.owner.endswith(".") else "")
        return f"{self.owner}[{self.key!r:.40}]"


class Probe(NamedTuple):
    """A fact that is compared by equality, such as a list's length or an array's bytes."""

    measure: Callable[[Any], Any]
    subject: Any
    expected: Any
    owner: str
    notifies: bool = False

    def holds(self) -> bool:
        with suppress(Exception):
            return bool(self.measure(self.subject) == self.expected)
        return False


_TENSOR_FACTS = operator.attrgetter("_spec")
_PARAMETER_FACTS = operator.attrgetter("_spec", "_name")


def tensor_probe(tensor: Tensor, owner: str) -> Probe:
    """Guard what a program takes on trust about a tensor."""
    facts = _PARAMETER_FACTS if isinstance(tensor, Parameter) else _TENSOR_FACTS
    what = f"the shape, dtype, device or name of {owner}"
    return Probe(facts, tensor, facts(tensor), what, notifies=True)
