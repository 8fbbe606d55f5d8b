"""Finding and reading the files of a data set."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cellnet.support.arguments import file_path

File = str | os.PathLike[str]
Folder = File
Files = File | Sequence[File]

MAX_FILE_BYTES = 1 << 30
_CLUTTER = (
    *("thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("__macosx", "icon\r", "@eadir", "lost+found", "__pycache__"),
)


def existing_folder(owner: str, folder: Folder) -> Path:
    """Return the path of a source's ``dataset_dir``."""
    path = Path(file_path(owner, "dataset_dir", folder))
    if not path.exists():
        raise FileNotFoundError(f"{owner}: there is no folder {path}.")
    if not path.is_dir():
        raise NotADirectoryError(
            f"{owner}: needs a folder, got the file {path}; unpack an archive."
        )
    return path


def entries(folder: Path) -> list[Path]:
    """List a folder by name, without what operating systems and editors leave there."""
    paths = sorted(folder.iterdir(), key=lambda path: path.name)
    return [p for p in paths if not p.name.startswith(".") and p.name.lower() not in _CLUTTER]


def matching(folder: Path, pattern: str) -> list[Path]:
    """List the files whose whole name matches, in either case."""
    return [p for p in entries(folder) if re.fullmatch(pattern, p.name, re.I) and p.is_file()]


def named_files(owner: str, files: Files) -> list[Path]:
    """Return the files that names or patterns give, in order of name."""
    found = set()
    for pattern in files if isinstance(files, Iterable) and not isinstance(files, str) else [files]:
        name = file_path(owner, "dataset_files", pattern)
        matches = [name] if os.path.isfile(name) else glob.glob(name, recursive=True)
        if not (paths := {Path(each).absolute() for each in matches if os.path.isfile(each)}):
            raise FileNotFoundError(f"{owner}: no file matches {name!r}.")
        found |= paths
    if not found:
        raise ValueError(f"{owner}: dataset_files is empty.")
    return sorted(found)


def check_size(path: Path, size: int) -> None:
    """Refuse to read that many bytes from a file."""
    if size > MAX_FILE_BYTES:
        raise ValueError(f"dataset: {path} needs {size} bytes; the limit is {MAX_FILE_BYTES}.")


def content_of(path: Path) -> bytes:
    """Read a whole file, unless it is too large, or is a pipe or device that might never end."""
    facts = path.stat()
    if not stat.S_ISREG(facts.st_mode):
        raise ValueError(f"dataset: {path} is not a plain file.")
    check_size(path, facts.st_size)
    return path.read_bytes()


def text_lines(path: File) -> Iterator[str]:
    """Yield a UTF-8 file's lines with their ends, but without a byte order mark."""
    with open(
        file_path("dataset", "a file's name", path), encoding="utf-8-sig", newline=""
    ) as file:
        try:
            yield from file
        except UnicodeDecodeError as error:
            raise ValueError(f"dataset: {path} is not UTF-8 text; save it as such.") from error
