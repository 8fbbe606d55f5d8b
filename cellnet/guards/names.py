"""The names that a piece of code can look up, read from its bytecode."""

import dis
import functools
import itertools
import re
from types import CodeType
from typing import Any, NamedTuple

_REFLECTIVE = frozenset(
    {"__dict__", "__getattribute__", "asdict", "astuple", "attrgetter", "eval", "exec"}
    | {"getmembers", "globals", "methodcaller", "vars"}
)
_BY_NAME = frozenset({"delattr", "getattr", "hasattr", "setattr"})
_LOAD = "LOAD_(FAST|FAST_BORROW|DEREF|GLOBAL) (LOAD_ATTR )*"
#: What follows `getattr` when its second argument is a literal.
_LITERAL_NAME = re.compile(f"{_LOAD}LOAD_CONST (LOAD_CONST |{_LOAD})?(PRE)?CALL ")


class Code(NamedTuple):
    """User code that ran although the walk had not reached it; the next walk starts there too."""

    code: CodeType
    globals: dict[str, Any]


class Names(NamedTuple):
    """What a function, with the functions defined inside it, names.

    Attributes:
        attributes: Every attribute name, and every string that could be one.
        dotted: Attributes written straight after a global or free name, as in `np.random.seed`.
        computed: Whether it can also reach attributes by names that it computes.
        passes_print: Whether it has `map` or `partial` call `print`, which no hook would see.
    """

    globals: frozenset[str]
    attributes: frozenset[str]
    dotted: frozenset[str]
    imports: frozenset[str]
    computed: bool
    passes_print: bool
    codes: frozenset[CodeType]


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Read the names from a code object."""
    global_names, attributes, dotted, imports = set(), set(), set(), set()
    computed, in_chain = not _REFLECTIVE.isdisjoint(code.co_names), False
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for place, instruction in enumerate(instructions):
        kind, name = instruction.opname, instruction.argval
        if kind.endswith(("_GLOBAL", "_NAME")) and kind != "IMPORT_NAME":
            global_names.add(name)
            if name in _BY_NAME:
                following = "".join(f"{i.opname} " for i in instructions[place + 1 : place + 12])
                computed |= not _LITERAL_NAME.match(following)
        elif kind == "MATCH_CLASS":
            computed |= bool(instruction.arg)  # by position, it reads `__match_args__`
        elif kind == "IMPORT_NAME":
            imports.add(name)
        elif instruction.opcode in dis.hasname:
            attributes.add(name)
            if in_chain:
                dotted.add(name)
                continue
        in_chain = kind in ("LOAD_GLOBAL", "LOAD_DEREF", "IMPORT_NAME")
    constants = [c for each in code.co_consts for c in (each if type(each) is tuple else (each,))]
    for text in constants:
        if isinstance(text, str) and len(text) < 200:
            attributes.update(re.findall(r"(?:^|\.)([^\W\d]\w*)", text))  # "{0.gain}" too
    loads = [each.argval for each in instructions if each.opname.startswith("LOAD_")]
    passes_print = any(
        a in ("map", "partial") and b == "print" for a, b in itertools.pairwise(loads)
    )
    inner = [names_in(each) for each in constants if isinstance(each, CodeType)]
    return Names(
        frozenset(global_names.union(*(each.globals for each in inner))),
        frozenset(attributes.union(*(each.attributes for each in inner))),
        frozenset(dotted.union(*(each.dotted for each in inner))),
        frozenset(imports.union(*(each.imports for each in inner))),
        computed or any(each.computed for each in inner),
        passes_print or any(each.passes_print for each in inner),
        frozenset({code}.union(*(each.codes for each in inner))),
    )
