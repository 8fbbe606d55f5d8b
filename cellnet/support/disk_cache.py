"""Compiled programs kept between processes, in a folder that only the user can write.

The cache only ever saves time: whatever goes wrong with it, the program is compiled instead.
"""

import functools
import hashlib
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 1 << 30

_DIGEST = hashlib.sha256().digest_size
_SUFFIX = ".program"


class DiskCache:
    """Byte strings by key. Beyond `limit` bytes, the least recently used are deleted."""

    def __init__(self, folder: Path, limit: int = MAX_BYTES) -> None:
        self.folder = folder
        self.limit = limit
        self._until_pruning = 0

    def load(self, key: str) -> bytes | None:
        """Return what was stored, unless it is absent or damaged."""
        path = self.folder / (key + _SUFFIX)
        with suppress(OSError, zlib.error):
            content = path.read_bytes()
            if content[:_DIGEST] == _digest(key, content[_DIGEST:]):
                with suppress(OSError):
                    path.touch()
                return zlib.decompress(content[_DIGEST:])
        return None

    def store(self, key: str, data: bytes) -> None:
        """Store `data`. Other processes see all of it or nothing."""
        packed = zlib.compress(data, 1)
        with suppress(OSError):
            self._until_pruning -= len(packed)
            if self._until_pruning < 0:
                self._prune()
            handle, name = tempfile.mkstemp(_SUFFIX, "unfinished-", self.folder)
            with open(handle, "wb") as file:
                file.write(_digest(key, packed) + packed)
            os.replace(name, self.folder / (key + _SUFFIX))

    def _prune(self) -> None:
        self._until_pruning = self.limit // 8
        files = []
        for path in self.folder.glob("*" + _SUFFIX):
            with suppress(OSError):
                facts = path.stat()
                files.append((facts.st_mtime, facts.st_size, path))
        room = self.limit - self._until_pruning
        for _, size, path in sorted(files, reverse=True):
            room -= size
            if room < 0:
                path.unlink(missing_ok=True)


def _digest(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()


@functools.cache
def user_cache() -> DiskCache | None:
    """Open `CELLNET_CACHE_DIR` (`off` for none), by default `~/.cache/cellnet`.

    Loading a program runs it, so a folder that others can write is not used.
    """
    chosen = os.environ.get("CELLNET_CACHE_DIR")
    if chosen == "off" or not hasattr(os, "getuid"):
        return None
    with suppress(OSError, RuntimeError):
        base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(chosen or Path(base, "cellnet")).resolve() / "programs"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if _is_private(folder):
            return DiskCache(folder)
    return None


def _is_private(folder: Path) -> bool:
    """Whether nobody else can write in the folder, or put another in its place."""
    own, others = folder.stat(), [parent.stat() for parent in folder.parents]
    sticky = 0o1000
    return (own.st_uid, own.st_mode & 0o022) == (os.getuid(), 0) and all(
        each.st_uid in (0, os.getuid()) and (not each.st_mode & 0o002 or each.st_mode & sticky)
        for each in others
    )
