"""Only one process can make a hard link of a given name. The lease and claims rest on that."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pbo_hpc import files
from pbo_hpc.errors import InputError
from pbo_hpc.store.home import Home

_UNSUPPORTED = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV, errno.EMLINK)


def check_hard_links(home: Home) -> None:
    """Try one where the campaign's state will be, and leave nothing behind."""
    place = next(folder for folder in (home.folder, *home.folder.parents) if folder.exists())
    with (
        suppress(OSError),  # other trouble has its own message, when something is to be written
        TemporaryDirectory(dir=place, prefix=".pbo-") as folder,
        needing_hard_links(home.folder),
    ):
        files.create(Path(folder) / "link", b"")


@contextmanager
def needing_hard_links(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED or (error.filename and not error.filename2):
            raise
        raise InputError(
            f"{folder} is on a file system without hard links ({error.strerror}), which pbo needs. "
            "Keep the campaign's state on another, such as your home or scratch: add --out FOLDER."
        ) from None
