"""Writing a file that the user named."""

from pathlib import Path

from pbo_hpc import files
from pbo_hpc.errors import InputError


def check_destination(path: Path) -> None:
    """Refuse a hopeless name before the model is fitted."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}; make it, or name another")


def save(path: Path, content: bytes) -> None:
    try:
        files.replace(path, content)
    except OSError as error:
        raise InputError(
            f"{path} can't be written ({error.strerror}); name another place"
        ) from error
