"""Refusing a shape that an initializer cannot fill."""

from typing import TypeAlias

from cellnet.support.arguments import name_of

Shape: TypeAlias = tuple[int, ...]


def require_shape(owner: object, shape: Shape, holds: bool, needed: str) -> None:
    """Refuse ``shape`` unless the rule that ``needed`` words ``holds``."""
    if not holds:
        raise ValueError(f"{name_of(owner)} needs {needed}, got shape {shape}.")
