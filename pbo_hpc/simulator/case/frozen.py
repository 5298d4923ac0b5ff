"""A copy of a simulator's files, from which runs are made, so that an edit reaches none of them.

case/           the case, with its templates not yet filled
python/         a function's modules, each under its own whole path
in_place.json   the files that can't be copied, such as a linked mesh, with their hashes
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pbo_hpc import files
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.case.copying import case_folder, copy_case
from pbo_hpc.simulator.case.sources import Sources, digest
from pbo_hpc.simulator.spec import Simulator

CHANGED = "simulator changed"


@dataclass
class Watchlist:
    """Files with their hashes. One is read again only if its size or times have changed."""

    known: dict[str, tuple[list[int], str]]

    @classmethod
    def read(cls, frozen: Path | None) -> Self:
        return cls((frozen and files.read_json(frozen / "in_place.json")) or {})

    def changed(self, missing_too: bool = True) -> str | None:
        """The first file whose content is not what it was."""
        for name, (stamp, hashed) in self.known.items():
            if not (path := Path(name)).is_file():
                if missing_too:
                    return name
            elif (now := _stamp(path)) != stamp:
                if digest(path) != hashed:
                    return name
                self.known[name] = (now, hashed)
        return None


def freeze(
    simulator: Simulator, campaign_dir: Path, folder: Path, hashes: Mapping[str, Any]
) -> Watchlist:
    """Make the copy in `folder`, with the content that `hashes` gives by name.

    Returns the original files that the copy stands for.
    """
    sources = Sources.of(simulator, campaign_dir)
    known = {
        str(path): (_stamp(path), hashes.get(name, ""))
        for name, path in (sources.solver | sources.post).items()
    }
    (folder / "case").mkdir(parents=True)
    if case_dir := case_folder(simulator, campaign_dir):
        copy_case(simulator, case_dir, folder / "case", None)
    for path in sources.python:
        copy = folder / "python" / path.resolve().relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    in_place = {str(path): known.pop(str(path)) for path in sources.in_place}
    files.replace(folder / "in_place.json", files.as_json(in_place))
    for name, (_, hashed) in known.items():
        if digest(Path(name)) != hashed:
            raise InputError(f"{name} was changed while the campaign started; start it again")
    return Watchlist(known)


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
