"""The file that a path with wildcards stands for: the one with the highest number."""

import re
from pathlib import Path, PurePosixPath

from pbo_hpc.simulator.numerals import NUMBER
from pbo_hpc.simulator.spec import RunFailure

_IN_A_NAME = re.compile(r"[-_.]?(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")


def locate(run_dir: Path, file: str) -> Path | None:
    """None if there is no such file.

    Each wildcard takes the latest time, so 1000 comes after 200 and 0.1 after 1e-05. If the latest
    time's folder lacks the file, an earlier one is not used in its place.
    """
    if (run_dir / file).is_file():
        return run_dir / file
    path, parts = run_dir, PurePosixPath(file).parts
    for depth, part in enumerate(parts, 1):
        if not re.search(r"[*?[]", part):
            path /= part
            continue
        wanted = Path.is_file if depth == len(parts) else Path.is_dir
        found = [each for each in path.glob(part) if wanted(each) and each.name[0] != "."]
        found = [each for each in found if each != run_dir / "inputs.json"]
        times = [each for each in found if NUMBER.fullmatch(each.name)]
        rest = str(PurePosixPath(*parts[depth:]))
        if not times and depth < len(parts):
            found = [each for each in found if any(each.glob(rest))]
        if not found:
            return None
        path = _latest(times or found)
    return path if path.is_file() else None


def _latest(paths: list[Path]) -> Path:
    paths = sorted(paths, key=_numbers)
    kinds = {"" if NUMBER.fullmatch(p.name) else _IN_A_NAME.sub("", p.name) for p in paths}
    if len(kinds) > 1 or (paths[1:] and _numbers(paths[-1]) == _numbers(paths[-2])):
        names = ", ".join(sorted(path.name for path in paths[-4:]))
        raise RunFailure(
            "unreadable output",
            f"the path matches {names}, which no number puts in order; make it match one of them",
        )
    return paths[-1]


def _numbers(path: Path) -> list[float]:
    texts = [path.name] if NUMBER.fullmatch(path.name) else _IN_A_NAME.findall(path.name)
    return [float(text.lower().replace("d", "e")) for text in texts]
