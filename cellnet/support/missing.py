"""What to say when somebody asks for a name or an extra that is not there."""

import difflib
import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Names from PyTorch and Chainer, whose counterparts are spelt quite otherwise.
_COUNTERPARTS = {
    name: counterpart
    for names, counterpart in {
        "backward grad requires_grad_": "`cellnet.value_and_grad`, which returns the gradients",
        "Module Link Chain": "`cellnet.nn.Cell`",
        "ModuleList ChainList": "`cellnet.nn.CellList`",
        "ModuleDict": "`cellnet.nn.CellDict`",
        "ParameterList": "`cellnet.ParameterTuple`",
        "AdamW": "`cellnet.nn.AdamWeightDecay`",
        "Variable": "`cellnet.Tensor`",
        "functional functions": "`cellnet.ops`",
        "links optim optimizers": "`cellnet.nn`",
        "save serializers": "`cellnet.save_checkpoint`",
        "hessian": "`cellnet.jacfwd(cellnet.jacrev(fn))`",
    }.items()
    for name in names.split()
}
_FACADES = ("cellnet", "cellnet.ops", "cellnet.nn")


@contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Have an import that fails in the block say what to install."""
    try:
        yield
    except ImportError as error:
        error.add_note(f'This needs cellnet\'s "{extra}" extra: pip install ".[{extra}]".')
        raise


def lacks(owner: str, name: str, known: Iterable[str] | type) -> str:
    """Say that `owner.name` does not exist, and what was meant, or the nearest `known` names."""
    message = f"cellnet lacks {owner}.{name}."
    if name[:1] == "_":  # libraries probe for private names and protocols all the time
        return message
    if name in _COUNTERPARTS:
        return f"{message} Use {_COUNTERPARTS[name]}."
    nearest = _nearest(name, known if isinstance(known, type) else (*known,))
    homes = [f for f in _FACADES if callable(getattr(sys.modules.get(f), "__dict__", {}).get(name))]
    if homes and repr(_plain(name)) not in _plain(nearest):
        nearest = f"'{homes[0]}.{name}'"
    return message + (f" Did you mean {nearest}?" if nearest else "")


@functools.lru_cache(maxsize=64)
def _nearest(name: str, known: tuple[str, ...] | type) -> str:
    spellings: dict[str, list[str]] = {}
    for each in dir(known) if isinstance(known, type) else known:
        if not each.startswith("_"):
            spellings.setdefault(_plain(each), []).append(each)
    matches = difflib.get_close_matches(_plain(name), spellings, n=3)
    return " or ".join([repr(each) for match in matches for each in spellings[match]][:3])


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
