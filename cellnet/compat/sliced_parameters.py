"""Putting together a Parameter of which MindSpore's processes each saved a slice."""

from collections.abc import Sequence

from cellnet import ops
from cellnet.core.parameter import Parameter

__all__ = ["merge_sliced_parameter"]


def merge_sliced_parameter(
    sliced_parameters: Sequence[Parameter], strategy: None = None
) -> Parameter:
    """Join the slices of one Parameter along axis 0, in the order given."""
    owner, slices = "merge_sliced_parameter", sliced_parameters
    if strategy:
        raise NotImplementedError(
            f"{owner}: cellnet cannot read MindSpore's strategies. Merge these slices there, or"
            " leave `strategy` out if they were cut along axis 0 alone."
        )
    if not isinstance(slices, list | tuple) or not all(isinstance(x, Parameter) for x in slices):
        raise TypeError(f"{owner}: needs a list of Parameters, got {slices!r:.80}.")
    if len(names := {each.name for each in slices}) != 1:
        raise ValueError(f"{owner}: needs slices of one name, got {sorted(names)}.")
    return Parameter(ops.concat(slices), slices[0].name, slices[0].requires_grad)
