"""Writing a file that the user named."""

import os
from pathlib import Path

from pbo_hpc import files
from pbo_hpc.errors import InputError


def check_destination(path: Path, option: str) -> None:
    """Refuse a hopeless name before the model is fitted. `option` is how to give another."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file with {option}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}; make it, or change {option}")
    if not os.access(path.parent, os.W_OK):
        raise _unwritable(path, "its folder is read-only", option)


def save(path: Path, content: bytes, option: str) -> None:
    try:
        files.replace(path, content)
    except OSError as error:
        raise _unwritable(path, error.strerror, option) from error


def _unwritable(path: Path, cause: str | None, option: str) -> InputError:
    return InputError(
        f"{path} can't be written ({cause}); name another place, as in `{option} ~/{path.name}`"
    )
