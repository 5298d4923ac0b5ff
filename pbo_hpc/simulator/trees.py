"""Walk a case or a run's folder, and pick files from it by glob patterns."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pbo_hpc.files import CAMPAIGN, REPORT, STATE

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
