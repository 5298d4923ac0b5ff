"""Files that appear whole or not at all, and stay after a crash."""

import errno
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

DRAFT = ".partial"
CAMPAIGN, STATE, REPORT = "campaign.toml", "state.zarr", "report.html"  # in a campaign's folder

T = TypeVar("T")


def replace(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write a file over any older one."""
    with _draft(path, content, mode) as draft:
        draft.replace(path)


def create(path: Path, content: bytes, mode: int = 0o666) -> bool:
    """Write a file unless it exists, and say whether we won.

    This rests on `link`, which is exclusive across the nodes of NFS and Lustre; `flock` is not.
    """
    with _draft(path, content, mode) as draft:
        try:
            os.link(draft, path)
        except FileExistsError:
            return draft.stat().st_nlink == 2  # NFS can answer a repeated request this way
        return True


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def read_json(path: Path) -> Any:
    """The file's value, or None if there is no such file."""
    try:
        return json.loads(_fresh(path.read_bytes))
    except FileNotFoundError:
        return None


def listing(folder: Path) -> set[str]:
    """The finished files of a folder. Unlike a look-up by name, this sees past NFS's cache."""
    try:
        return {
            path.name for path in _fresh(lambda: list(folder.iterdir())) if path.suffix != DRAFT
        }
    except FileNotFoundError:
        return set()


def _fresh(read: Callable[[], T]) -> T:
    """NFS answers ESTALE if a file is replaced while it is read. Opening it again cures that."""
    for pause in (0, 0.05, 0.05, 0.1):
        try:
            return read()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    return read()


@contextmanager
def _draft(path: Path, content: bytes, mode: int) -> Iterator[Path]:
    draft = path.with_name(f"{path.name}.{uuid4().hex}{DRAFT}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
