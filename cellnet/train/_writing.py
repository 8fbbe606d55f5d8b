"""Writing a file so that no failure loses the old one, now or in the background."""

import atexit
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = ".cellnet-partial-"
_ABANDONED_AFTER = 3600  # seconds

_writer = ThreadPoolExecutor(1, "cellnet-save")
_unfinished: list[Future[None]] = []
_waiting = threading.RLock()


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write. It becomes `path` in one step, if the block ends without an error.

    The new file reaches the disk before it replaces an old one, so that not even a power cut
    loses both. `durable` asks the same for a caller that deletes older files itself.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=path.parent) as folder:
        partial = Path(folder, "partial")
        partial.touch()
        mode = (path if path.exists() else partial).stat().st_mode
        partial.unlink()  # ext4 starts to flush a file that replaces another, even an empty one
        yield partial
        if durable or path.exists():
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        partial.chmod(mode)
        partial.replace(path)


def _remove_abandoned(directory: Path) -> None:
    """Delete what killed saves left behind."""
    for folder in directory.glob(f"{_PARTIAL}*"):
        with suppress(OSError):  # its save has just ended, or is another user's
            written = max(each.stat().st_mtime for each in (folder, *folder.iterdir()))
            if time.time() - written > _ABANDONED_AFTER:
                shutil.rmtree(folder)


def run_save(save: Callable[[], None], in_background: bool | str) -> None:
    """Call `save` once earlier saves have ended."""
    wait_for_saves()
    if in_background:
        _unfinished.append(_writer.submit(save))
    else:
        save()


@atexit.register
def wait_for_saves() -> None:
    """Wait for any save with `async_save` to end, and raise its error."""
    with _waiting:
        while _unfinished:
            wait(_unfinished[:1])  # it stays listed if Ctrl-C ends the wait
            _unfinished.pop(0).result()
