"""Running a plan, and the tape that remembers it for a gradient.

Backward steps are plans too, so tapes nest to any order and a recording captures them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

from cellnet.core.backward import Mask, Split, backward_of, without_gradient
from cellnet.core.dtypes import DIFFERENTIABLE
from cellnet.core.plan import Plan, Transfer
from cellnet.core.spec import Spec
from cellnet.core.state import replaced, state
from cellnet.core.tensor import Tensor, share, wrap

#: `(saved tensors, a gradient or None for each output) -> a gradient or None for each input`.
PullBack: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor | None]], Sequence[Tensor | None]]

#: Weak references, by `id`, to the plain tensors that have hooks; a graph's argument may be one.
hooked: dict[int, Callable[[], Tensor | None]] = {}


def apply(plan: Plan, operands: Sequence[Tensor]) -> list[Tensor]:
    """Run or record `plan`, and tell the active tapes."""
    tape = None if state.no_grad else state.tape
    if plan.costly and tape is not None:
        operands = _steady(operands)  # first, as a view that catches up may become wanted
        if any(wanted := tape.wanted(operands)):
            return tape.apply_split(plan, operands, wanted)
    record = state.record
    if record is None:
        plan, operands = fused(plan, operands)
        outputs = list(map(wrap, plan.run([tensor._array for tensor in operands]), plan.outputs))
    elif state.no_grad and record.differentiable and plan.device:
        outputs = record.add(plan.derived(without_gradient), operands)
    else:
        outputs = record.add(plan, operands)
    while tape is not None:
        tape.add(plan, operands, outputs)
        tape = None if tape.sealed else tape.outer
    return outputs


def fused(plan: Plan, operands: Sequence[Tensor]) -> tuple[Plan, Sequence[Tensor]]:
    """Return an equal call that reads views straight from their bases, where that is quicker."""
    for tensor in operands:
        if tensor._base is not None:
            return tensor._fuse(plan, operands)  # type: ignore[attr-defined, no-any-return]
    return plan, operands


def alias(tensor: Tensor) -> Tensor:
    """Return a new Tensor with the same value. Its gradient flows to `tensor`."""
    copy = Tensor.__new__(Tensor)
    share(copy, tensor)
    pass_gradient(copy, tensor)
    return copy


def pass_gradient(output: Tensor, source: Tensor) -> None:
    """Tell the active tapes that the new tensor `output` is `source` under another name."""
    if state.tape is not None:
        add_custom((source,), (output,), _unchanged)


def add_custom(
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    pull_back: PullBack,
    saved: Sequence[Tensor] = (),
) -> None:
    """Tell the active tapes that the new tensors `outputs` came from `inputs`, by this rule."""
    tape = None if state.no_grad else state.tape
    while tape is not None:
        if any(wanted := tape.wanted(inputs)):
            targets = [tensor if w else None for tensor, w in zip(inputs, wanted, strict=True)]
            tape.append(_Entry(pull_back, _steady(saved), targets, outputs))
        tape = None if tape.sealed else tape.outer


def note_overwrite(target: Tensor, source: Tensor | None) -> None:
    """Tell the active tapes that `target` is about to change.

    Its gradient then flows to `source`. With `None` it stays the same variable, as a weight does.
    """
    with replaced(no_grad=False):
        before = alias(target)
    tape = state.tape
    while tape is not None:
        tape.overwrite(target, before, source)
        tape = tape.outer


class _Entry(NamedTuple):
    pull_back: PullBack
    saved: Sequence[Tensor]
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]


class _Overwrite(NamedTuple):
    target: Tensor
    before: Tensor


class Tape:
    """The ops that led from some source tensors to a result. Tensors are known by identity."""

    def __init__(self, sources: Iterable[Tensor] = ()) -> None:
        self.outer = state.tape
        self.sealed = state.no_grad  # begun inside `no_grad`, so hidden from the outer tapes
        self.overwritten: set[int] = set()
        self._sources = [source for source in sources if source.dtype in DIFFERENTIABLE]
        self._tracked = set(map(id, self._sources))
        self._entries: list[_Entry | _Overwrite] = []

    @contextmanager
    def active(self) -> Iterator[Tape]:
        """Remember the ops of a `with` block."""
        with replaced(tape=self, no_grad=False):
            yield self

    def wanted(self, operands: Sequence[Tensor]) -> Mask:
        """Mark the operands that depend on a source."""
        return tuple(map(self._tracked.__contains__, map(id, operands)))

    def append(self, entry: _Entry) -> None:
        tracked = self._tracked
        for output in entry.outputs:
            if output._spec.dtype in DIFFERENTIABLE:
                tracked.add(id(output))
        self._entries.append(entry)

    def add(self, plan: Plan, operands: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """Remember one run of `plan`, if it depends on a source."""
        wanted = self.wanted(operands)
        if True in wanted:
            saved = () if type(plan) is Transfer else _steady(operands)
            inputs = list(compress(operands, wanted))
            self.append(_Entry(plan.derived(_pull_back, wanted), saved, inputs, outputs))

    def apply_split(self, plan: Plan, operands: Sequence[Tensor], wanted: Mask) -> list[Tensor]:
        """Run the forward half of a costly plan, and remember what the backward half needs."""
        split: Split = plan.derived(Split, wanted)
        with replaced(tape=self.outer, no_grad=self.sealed):
            results = apply(split.forward, operands)
        pool, outputs = [*operands, *results], results[: len(plan.outputs)]
        saved = [pool[place] for place in split.saved]
        inputs = list(compress(operands, wanted))
        pull_back = _pull_back(split.forward, wanted, split.backward_of)
        self.append(_Entry(pull_back, saved, inputs, outputs))
        return outputs

    def overwrite(self, target: Tensor, before: Tensor, source: Tensor | None) -> None:
        self.overwritten.add(id(target))
        self._entries.append(_Overwrite(target, before))
        if source is not None and id(source) in self._tracked:
            self.append(_Entry(_unchanged, (), (source,), (target,)))
        elif source is not None:
            self._tracked.discard(id(target))

    def tap(self, tensor: Tensor, hook: PullBack) -> bool:
        """Pass the whole gradient of `tensor` through `hook`, if it depends on a source."""
        if id(tensor) not in self._tracked:
            return False
        place = len(self._entries)
        while place and not _makes(self._entries[place - 1], tensor):
            place -= 1
        self._entries.insert(place, _Entry(hook, (), (tensor,), (tensor,)))
        return True

    def follow_hooks(self, renamed: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Tap the sources by their own hooks, or by those of the tensors that they stand for."""
        pairs = [(old, new) for old, new in renamed if old._hooks and old is not new]
        pairs += {id(each): (each, each) for each in self._sources if each._hooks}.values()
        for old, new in pairs:
            for hook in old._hooks:
                self.tap(new, hook)

    def pin(self) -> None:
        """Keep the present values of the saved tensors, which may change before the walk back."""
        saved = {id(t): t for e in self._entries if isinstance(e, _Entry) for t in e.saved}
        self._entries += [_Overwrite(tensor, alias(tensor)) for tensor in saved.values()]

    def gradients(
        self, seeds: Iterable[tuple[Tensor, Tensor]], *, keep: bool = False
    ) -> dict[int, Tensor]:
        """Walk back from `(result, its gradient)` pairs; return gradients by the sources' `id`.

        Unless `keep` is set the tape is used up, freeing each value as soon as it can.
        """
        found: dict[int, Tensor] = {}
        earlier: dict[int, Tensor] = {}  # the value that a since overwritten tensor had
        for result, gradient in seeds:
            if id(result) in self._tracked:
                _accumulate(found, result, gradient)
        entries = self._entries.copy() if keep else self._entries
        while entries:
            entry = entries.pop()
            if isinstance(entry, _Overwrite):
                earlier[id(entry.target)] = entry.before
                continue
            pull_back, saved, inputs, outputs = entry
            if found.keys().isdisjoint(map(id, outputs)):
                continue
            if earlier:
                saved = [earlier.get(id(tensor), tensor) for tensor in saved]
            gradients = pull_back(saved, [found.pop(id(output), None) for output in outputs])
            for tensor, part in zip(inputs, gradients, strict=True):
                if tensor is not None and part is not None:
                    _accumulate(found, tensor, part)
        return found


def _makes(entry: _Entry | _Overwrite, tensor: Tensor) -> bool:
    """Whether an entry gave `tensor` its value, as a tap does not."""
    if isinstance(entry, _Overwrite) or id(tensor) not in map(id, entry.outputs):
        return False
    return id(tensor) not in map(id, entry.inputs)


def _steady(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Replace views, which change with their base, by their present values."""
    for tensor in tensors:
        if tensor._base is not None:
            return [each if each._base is None else alias(each) for each in tensors]
    return tensors


def _unchanged(_: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    return gradients


def _pull_back(plan: Plan, wanted: Mask, backward: Callable[..., Plan] = backward_of) -> PullBack:
    def pull_back(saved: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> list[Tensor]:
        given = tuple([gradient is not None for gradient in gradients])
        operands: Any = [*saved, *compress(gradients, given)]
        return apply(plan.derived(backward, wanted, given), operands)

    return pull_back


def _accumulate(found: dict[int, Tensor], tensor: Tensor, gradient: Tensor) -> None:
    so_far = found.get(id(tensor))
    if so_far is not None:
        (gradient,) = apply(_sum_plan(so_far._spec, gradient._spec), (so_far, gradient))
    found[id(tensor)] = gradient


@functools.lru_cache(maxsize=1024)
def _sum_plan(a: Spec, b: Spec) -> Plan:
    return Plan("add", lambda a, b: (a + b,), (a, b))
