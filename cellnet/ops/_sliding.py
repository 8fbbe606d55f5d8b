"""MindSpore's ways to describe a sliding window, shared by convolution and pooling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from cellnet.kernels.windows import Window
from cellnet.support.arguments import flag, name_of, one_of, per_axis

#: One int for every spatial axis, or one for each.
PerAxis: TypeAlias = int | Sequence[int]

_FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def is_channels_last(owner: object, data_format: str | None, rank: int) -> bool:
    """Check `data_format` for `rank` spatial axes, and tell whether channels come last."""
    if data_format is None:
        return False
    return one_of(owner, "data_format", data_format, _FORMATS[rank]).endswith("C")


@dataclass(frozen=True)
class Sliding:
    """Checked options of a window, whose padding may still depend on the input's size."""

    shape: tuple[int, ...]
    stride: tuple[int, ...]
    pad_mode: str
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]
    ceil_mode: bool
    channels_last: bool

    @classmethod
    def parse(
        cls,
        owner: object,
        rank: int,
        kernel_size: PerAxis,
        stride: PerAxis | None,
        pad_mode: str = "pad",
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        data_format: str | None = None,
    ) -> Self:
        """Check a user's options. `padding` may also list both ends of each axis."""
        if not isinstance(pad_mode, str):
            raise TypeError(f"{name_of(owner)}: pad_mode must be a string, got {pad_mode!r}.")
        pad_mode = one_of(owner, "pad_mode", pad_mode.lower(), ("same", "valid", "pad"))
        both_ends = isinstance(padding, tuple | list) and len(padding) > rank
        ends = per_axis(owner, "padding", padding, rank * (1 + both_ends), least=0)
        if any(ends) and pad_mode != "pad":
            raise ValueError(
                f"{name_of(owner)}: padding must be 0 when pad_mode is {pad_mode!r}, got"
                f" {padding}. Pass pad_mode='pad' to choose the padding."
            )
        lows, highs = (ends[::2], ends[1::2]) if both_ends else (ends, ends)
        shape = per_axis(owner, "kernel_size", kernel_size, rank)
        return cls(
            shape,
            shape if stride is None else per_axis(owner, "stride", stride, rank),
            pad_mode,
            tuple(zip(lows, highs, strict=True)),
            per_axis(owner, "dilation", dilation, rank),
            flag(owner, "ceil_mode", ceil_mode),
            is_channels_last(owner, data_format, rank),
        )

    @property
    def rank(self) -> int:
        """How many axes the window slides along."""
        return len(self.shape)

    def padded(self, space: Sequence[int]) -> Window:
        """Return the window with its mode's padding. `"same"` puts an odd row at the end."""
        window = Window(self.shape, self.stride, self.padding, self.dilation)
        if self.pad_mode != "same":
            return window
        axes = zip(space, window.spans, self.stride, strict=True)
        totals = [max(span - (size % step or step), 0) for size, span, step in axes]
        return replace(window, padding=tuple((n // 2, n - n // 2) for n in totals))

    def over(self, space: Sequence[int]) -> Window:
        """Return the window for an input's spatial sizes, and refuse one too small for it."""
        window = self.padded(space)
        if self.ceil_mode:
            padding = map(_rounded_up, space, window.spans, self.stride, window.padding)
            window = replace(window, padding=tuple(padding))
        if 0 in window.counts(space):
            raise ValueError(
                f"needs an input that the window, which spans {tuple(window.spans)}, fits into;"
                f" got one of size {tuple(space)} with padding {window.padding}."
            )
        return window


def _rounded_up(size: int, span: int, step: int, ends: tuple[int, int]) -> tuple[int, int]:
    """Pad for one more window over what is left, unless it would start beyond the input."""
    low, high = ends
    extra = -(size + low + high - span) % step
    return (low, high + extra) if high + extra < span else ends
