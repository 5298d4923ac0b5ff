"""A cache of the reported answer, so that each command need not work it out again.

A file is named by a hash of all that its answer depends on, the program's code included. So it
is right or it is not found, and anyone may delete it.
"""

import hashlib
import io
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pbo_hpc import files
from pbo_hpc.store.home import Home
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Arrays, digest

KEPT = 8  # answers from the same runs, under different limits
SOURCES = (
    *(f"{name}/**/*.py" for name in ("profile", "model", "surrogates")),
    *(f"{name}/*.py" for name in ("problem", "space", "formulas", "campaign")),
    "views/results.py",
)


class StoredAnswer:
    """That of these settings and results, from these chains: a checksum, then NumPy's .npz."""

    def __init__(
        self, home: Home, settings: Mapping[str, Any], results: Sequence[Run], chains: Arrays
    ) -> None:
        runs = [(run.inputs, run.origin) for run in results]
        states = [part for name in sorted(chains) for part in (name, chains[name].tobytes())]
        self._basis = _hash(_CODE, json.dumps(runs), *states)
        question = _hash(digest(settings, results), json.dumps(settings["campaign"]))
        self._path = home.answers / f"{self._basis}-{question}"

    def read(self) -> dict[str, np.ndarray]:
        """Empty if there is none, or if it is damaged."""
        with suppress(OSError):
            checksum, _, content = self._path.read_bytes().partition(b"\n")
            if checksum == _hash(content).encode():
                return dict(np.load(io.BytesIO(content), allow_pickle=False))
        return {}

    def write(self, arrays: Arrays) -> None:
        """Only in a folder of the user's own, and only if there is room."""
        with suppress(OSError):
            if self._path.parent.stat().st_uid == os.geteuid():
                self._delete_others()
                np.savez(archive := io.BytesIO(), **arrays)  # type: ignore[arg-type]
                content = archive.getvalue()
                files.replace(self._path, _hash(content).encode() + b"\n" + content)

    def _delete_others(self) -> None:
        others = set(self._path.parent.iterdir()) - {self._path}
        alike = [path for path in others if path.name.startswith(self._basis)]
        for path in others - set(sorted(alike, key=os.path.getmtime)[1 - KEPT :]):
            path.unlink(missing_ok=True)


def _hash(*parts: str | bytes) -> str:
    joined = b"\0".join(part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(joined).hexdigest()[:16]


# A version number would miss the edits in a checkout. The files are read on import, as they can
# change while a controller runs.
_PACKAGE = Path(files.__file__).parent
_CODE = _hash(*(path.read_bytes() for each in SOURCES for path in sorted(_PACKAGE.glob(each))))
