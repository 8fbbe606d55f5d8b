"""The options that the benchmark's commands share."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Callable, Collection

from benchmarks.driver import ROOT, Settings
from benchmarks.libraries import LIBRARIES
from benchmarks.workloads import SIZES

PACKAGES = sorted({library.package for library in LIBRARIES.values()})
# Where the README's commands install the peers.
VENVS = {
    "torch": ".venv-peers",
    "flax": ".venv-peers",
    "equinox": ".venv-peers",
    "keras": ".venv-peers",
    "mindspore": ".venv-mindspore",
}


def matching(names: Collection[str], words: list[str]) -> list[str]:
    return [name for name in names if any(word in (name, *name.split("-")) for word in words)]


def select(names: Collection[str], words: list[str]) -> list[str]:
    """Return the names that some word matches, or all of them if the words are about others."""
    return matching(names, words) or list(names)


def word_of(names: list[str]) -> Callable[[str], str]:
    def check(word: str) -> str:
        if not matching(names, [word]):
            raise argparse.ArgumentTypeError(f"{word!r} matches none of {', '.join(names)}")
        return word

    return check


def interpreter(text: str) -> dict[str, str]:
    names, _, path = text.partition("=")
    if not set(names.split(",")) <= set(PACKAGES):
        raise argparse.ArgumentTypeError(f"{text!r} must start with some of {','.join(PACKAGES)}")
    found = shutil.which(os.path.expanduser(path))
    if found is None:
        raise argparse.ArgumentTypeError(f"{path!r} is not an executable; write PACKAGE=PATH")
    # Not resolved: a venv's interpreter is a link out of the venv.
    return dict.fromkeys(names.split(","), os.path.abspath(found))


def positive(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"must be above 0 and under a million, got {text}")
    return float(text)


def add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", choices=("cpu", "gpu"), default="cpu")
    add(
        "--sizes",
        choices=SIZES,
        default="tuning",
        help="publish `reported`, and never tune on it (default: %(default)s)",
    )
    add(
        "--python",
        type=interpreter,
        action="append",
        default=[],
        metavar="PACKAGE[,PACKAGE]=PATH",
        help=f"another interpreter for some of {', '.join(PACKAGES)}",
    )
    add(
        "--timeout",
        type=positive,
        default=Settings.timeout,
        help="seconds for one library on one row, compiles included (default: %(default)s)",
    )


def settings_from(arguments: argparse.Namespace) -> Settings:
    # Leave through the clean-up, so that no suspended worker stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    defaults = {package: ROOT / venv / "bin" / "python" for package, venv in VENVS.items()}
    interpreters = {package: str(path) for package, path in defaults.items() if path.exists()}
    for chosen in arguments.python:
        interpreters |= chosen
    return Settings(
        arguments.device,
        timeout=arguments.timeout,
        interpreters=interpreters,
        sizes=arguments.sizes,
    )
