"""Write files whole or not at all."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` only when the block ends without error.

    After a failure or Ctrl-C, an older file at `path` is intact and nothing else is left. The new
    file gets the older one's owner and permissions, and is private until then.
    """
    with _file_beside(path) as (file, target):
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        if target.exists():
            _inherit_access(Path(file.name), target)
        Path(file.name).replace(target)
    _sync_folder(target.parent)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `atomic_write` would raise after the long work is done."""
    with _file_beside(path):
        pass


def temporary_name(folder: Path) -> Path:
    """A new name in a folder. It is hidden, so that no search for photos finds the file."""
    return folder / f".dpm-{os.urandom(8).hex()}.tmp"


@contextmanager
def _file_beside(path: str | os.PathLike[str]) -> Iterator[tuple[BinaryIO, Path]]:
    """Yield a temporary file in the folder of `path`, and `path` with its links resolved."""
    path = os.fspath(path)
    target = Path(os.path.realpath(path))
    _check_replaceable(path, target)
    temporary = temporary_name(target.parent)
    opener = partial(os.open, mode=0o600 if target.exists() else 0o666)
    try:
        with open(temporary, "xb", opener=opener) as file:
            yield file, target
    except OSError as error:
        if error.errno is None or error.filename not in (None, temporary, str(temporary)):
            raise
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise OSError(error.errno, f"cannot be written: {reason}", path) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _check_replaceable(path: str, target: Path) -> None:
    if target.is_dir() or path.endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, "cannot be written: it names a folder", path)
    try:
        target.stat()  # Also fails for a name that is too long.
    except FileNotFoundError:
        return
    # Renaming would replace a device or a read-only file without complaint.
    if not target.is_file():
        raise OSError(errno.EINVAL, "cannot be written: it is not a regular file", path)
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "cannot be written: it is read-only", path)


def _inherit_access(new: Path, old: Path) -> None:
    was = old.stat()
    if sys.platform != "win32":
        for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
            with suppress(OSError):  # Only a privileged user may give a file away.
                os.chown(new, owner, group)
    with suppress(PermissionError):  # FAT and some network drives have no permissions to set.
        shutil.copystat(old, new)  # Unlike copymode, it carries access control lists too.
        os.utime(new)
        if new.stat().st_gid != was.st_gid:  # The old group's rights are not for this one.
            mode = stat.S_IMODE(was.st_mode)
            new.chmod(mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3)


def _sync_folder(folder: Path) -> None:
    """Make a renaming outlast a power cut. Windows and some file systems don't offer this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
