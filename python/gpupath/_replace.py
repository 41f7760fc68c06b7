"""Puts new files in the place of old ones, so that at every moment one whole checkpoint is there."""

import contextlib
import errno
import fcntl
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

SINGLE = "model.safetensors"
INDEX = "model.safetensors.index.json"
_SHARD = re.compile(r"model-\d{5,}-of-\d{5,}(-[0-9a-f]{8})?\.safetensors")
_DRAFT = re.compile(r"\.gpupath-[0-9a-f]{16}\.tmp")


class Draft:
    """A file that has no name until it is placed, so that a killed process leaves nothing.

    Where the file system has no such files it is a hidden one, which the next save there removes.
    """

    def __init__(self, folder: Path) -> None:
        self._hidden = folder / f".gpupath-{secrets.token_hex(8)}.tmp"
        try:
            self._descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
            self.path = f"/proc/self/fd/{self._descriptor}"
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EISDIR, errno.ENOSYS):
                raise
            self._descriptor = os.open(self._hidden, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)
            self.path = str(self._hidden)
        _lock(self._descriptor, fcntl.LOCK_EX)

    def require_room(self, size: int) -> None:
        """Finds a full disk before the writing does."""
        free = os.fstatvfs(self._descriptor)
        if free.f_blocks and size > free.f_bfree * free.f_frsize:
            raise OSError(
                errno.ENOSPC, f"{size} bytes do not fit: {os.strerror(errno.ENOSPC)}", str(self._hidden.parent)
            )

    def place(self, target: Path) -> None:
        if self.path != str(self._hidden):
            # With a folder's descriptor, Python asks for the link to be followed.
            os.link(self.path, self._hidden, src_dir_fd=self._descriptor, follow_symlinks=True)
        with contextlib.suppress(OSError):
            shutil.copymode(target, self._hidden)
        os.replace(self._hidden, target)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            os.close(self._descriptor)
        self._hidden.unlink(missing_ok=True)


def _lock(descriptor: int, how: int) -> bool:
    """False also where the file system has no locks."""
    try:
        fcntl.flock(descriptor, how)
    except OSError:
        return False
    return True


def remove_abandoned_drafts(folder: Path) -> None:
    for name in filter(_DRAFT.fullmatch, os.listdir(folder)):
        with contextlib.suppress(OSError), open(folder / name, "r+b") as file:
            if _lock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB) and os.fstat(file.fileno()).st_size > 0:
                os.unlink(folder / name)


class Folder:
    """Open, and locked against another save's changes of names."""

    def __init__(self, path: Path, sync: bool) -> None:
        self._path, self._sync = path, sync

    def __enter__(self) -> "Folder":
        self._descriptor = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
        _lock(self._descriptor, fcntl.LOCK_EX)
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._descriptor)

    def settle(self) -> None:
        """Has the names reach the drive, where the file system can."""
        try:
            if self._sync:
                os.fsync(self._descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                raise

    def replace_by_single(self, draft: Draft) -> None:
        """Readers prefer the single file to an index, so this is the moment of change."""
        draft.place(self._path / SINGLE)
        self.settle()
        (self._path / INDEX).unlink(missing_ok=True)
        self._remove_unlisted_shards()

    def replace_by_shards(self, drafts: list[Draft], index_of: Callable[[list[str]], dict[str, object]]) -> None:
        """The index changes last. If the old one uses the shards' names, the new shards first stand under others."""
        final = [f"model-{i + 1:05}-of-{len(drafts):05}.safetensors" for i in range(len(drafts))]
        are_taken = any(os.path.lexists(self._path / name) for name in final)
        mark = f"-{secrets.token_hex(4)}.safetensors"
        names = [name.replace(".safetensors", mark) for name in final] if are_taken else final
        try:
            for draft, name in zip(drafts, names, strict=True):
                draft.place(self._path / name)
            self._write_index(index_of(names))
        except BaseException:
            for name in set(names) - self._listed():
                (self._path / name).unlink(missing_ok=True)
            raise
        (self._path / SINGLE).unlink(missing_ok=True)
        self.settle()
        self._remove_unlisted_shards()
        if are_taken:
            # The checkpoint is whole already, and without hard links it keeps those names.
            with contextlib.suppress(OSError):
                for name, plain in zip(names, final, strict=True):
                    os.link(self._path / name, self._path / plain)
                self._write_index(index_of(final))
            self.settle()
            self._remove_unlisted_shards()

    def _write_index(self, index: dict[str, object]) -> None:
        with contextlib.closing(Draft(self._path)) as draft:
            with open(draft.path, "w", encoding="utf-8") as file:
                json.dump(index, file, indent=2)
                file.flush()
                if self._sync:
                    os.fsync(file.fileno())
            self.settle()
            draft.place(self._path / INDEX)

    def _listed(self) -> set[str]:
        """The shards that the index names now, however far a change has come."""
        try:
            return set(json.loads((self._path / INDEX).read_bytes())["weight_map"].values())
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return set()

    def _remove_unlisted_shards(self) -> None:
        for name in set(filter(_SHARD.fullmatch, os.listdir(self._path))) - self._listed():
            (self._path / name).unlink(missing_ok=True)
