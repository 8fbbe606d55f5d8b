"""Why a recording cannot become a graph."""

from typing import NamedTuple


class Fallback(NamedTuple):
    """What the call did, and where. `may_pass` marks what a first call often does, as set-up."""

    reason: str
    file: str
    line: int
    may_pass: bool

    @property
    def where(self) -> tuple[str, int]:
        return self.file, self.line

    def __str__(self) -> str:
        return f"it {self.reason} ({self.file}:{self.line})"
