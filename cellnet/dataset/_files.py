"""Finding the files of a data set in a folder."""

import os
import re
import stat
from pathlib import Path

from cellnet.support.arguments import file_path

Folder = str | os.PathLike[str]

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
