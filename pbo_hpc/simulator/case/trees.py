"""Walk a case or a run's folder, and pick files from it by glob patterns."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from pbo_hpc.errors import InputError
from pbo_hpc.files import CAMPAIGN, REPORT, STATE
from pbo_hpc.simulator.outputs import result_files
from pbo_hpc.simulator.spec import Simulator

MAX_CASE_ENTRIES = 100_000
_NEVER_CASE = {".pbo", STATE, ".git", ".venv", "__pycache__"}
_BESIDE_A_CAMPAIGN = {"runs", REPORT, CAMPAIGN}


def case_entries(folder: Path, run_dir: Path | None = None) -> Iterator[PurePosixPath]:
    """The case's folders, files and links, parents first, without a campaign's own products."""
    above_run = run_dir.resolve().parents if run_dir else ()

    def walk(parent: Path) -> Iterator[Path]:
        is_campaign = any((parent / name).exists() for name in (CAMPAIGN, STATE))
        for path in sorted(parent.iterdir()):
            if path.name in _NEVER_CASE or (is_campaign and path.name in _BESIDE_A_CAMPAIGN):
                continue
            holds_runs = path.name == "runs" and path in above_run
            if holds_runs or (run_dir and path == run_dir.resolve()):
                continue
            yield path
            if is_folder(path):
                yield from walk(path)

    root = folder.resolve()
    return (PurePosixPath(path.relative_to(root)) for path in walk(root))


def limited_entries(case_dir: Path) -> list[PurePosixPath]:
    entries = list(islice(case_entries(case_dir), MAX_CASE_ENTRIES + 1))
    if len(entries) > MAX_CASE_ENTRIES:
        raise InputError(
            f"simulator.case: {case_dir} has more than {MAX_CASE_ENTRIES:,} files; "
            "leave in it only what one run needs"
        )
    return entries


def result_paths(simulator: Simulator, folder: Path) -> set[Path]:
    """The files and links in `folder` that an output or `success` names, or matches."""
    names = result_files(simulator)
    paths = {path for name in names for path in (folder / name, *folder.glob(str(name)))}
    return {path for path in paths if path.is_file() or path.is_symlink()}


def stamps(folder: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each file in a run's folder, to tell later which were written."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := path.lstat()).st_mode) and not name.startswith(".pbo/"):
                found[name] = (status.st_size, status.st_mtime_ns)
    return found


def written_since(folder: Path, before: dict[str, tuple[int, int]]) -> list[str]:
    """The files that differ from the `stamps` of `before`, newest first."""
    now = stamps(folder)
    return sorted((name for name in now if now[name] != before.get(name)), key=lambda n: -now[n][1])


def is_folder(path: Path) -> bool:
    """Whether `path` is a real folder, and not a link to one."""
    return path.is_dir() and not path.is_symlink()


def matches(entry: PurePosixPath, patterns: Iterable[str]) -> bool:
    """Whether a pattern names `entry` or a folder above it. `**` stands for any folders."""
    return any(_match(entry.parts, PurePosixPath(pattern).parts) for pattern in patterns)


def _match(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _match(parts, pattern[1:]) or _match(parts[1:], pattern)
    same = parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0])
    return same and _match(parts[1:], pattern[1:])
