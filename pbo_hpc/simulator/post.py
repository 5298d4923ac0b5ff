"""`post`, the command that runs after the solver, and can be run again after an edit.

Each time it must find the folder as the solver left it, or it would read its own earlier results.
So `.pbo/post-made` lists the files that it made, and `.pbo/before-post/` has the solver's version
of any result file that it changed.
"""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from pbo_hpc import files
from pbo_hpc.simulator import shell
from pbo_hpc.simulator.case import scripts
from pbo_hpc.simulator.case.copying import case_folder, copy_entry
from pbo_hpc.simulator.case.sources import Sources
from pbo_hpc.simulator.case.tidying import DELETED
from pbo_hpc.simulator.case.trees import matches, result_paths, stamps, written_since
from pbo_hpc.simulator.diagnosis import Evidence
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import POST_FAILED, RunFailure, Simulator

_MADE, _BEFORE = ".pbo/post-made", ".pbo/before-post"


@contextmanager
def recording(simulator: Simulator, folder: Path) -> Iterator[None]:
    """Around a run of `post`: note what it does to the folder."""
    before = stamps(folder)
    results = {str(path.relative_to(folder)) for path in result_paths(simulator, folder)}
    for name in results & set(before):
        shutil.copy2(folder / name, _place(folder / _BEFORE / name))
    try:
        yield
    finally:
        written = set(written_since(folder, before))
        files.replace(folder / _MADE, files.as_json(sorted(written - set(before))))
        for name in (results & set(before)) - written:
            if (folder / name).exists():
                (folder / _BEFORE / name).unlink()


def patterns_read(simulator: Simulator, campaign_dir: Path, folder: Path) -> set[str]:
    """Glob patterns for the files that `post` and its scripts name, and so may read."""
    used = scripts.used_by([simulator.post or ""], folder, campaign_dir)
    texts = [simulator.post or "", *map(scripts.text_of, filter(scripts.is_program, used))]
    text = re.sub(r"\$?\{[^{}\s]*\}|\$\w+|%\d*[ds]", "*", " ".join(texts))  # as in f"mode_{k}.dat"
    words = {word.strip("/") for word in re.findall(r"[\w./*?+-]+", text)}
    words = {f"*{word}" if re.fullmatch(r"\.\w+", word) else word for word in words}
    named = (word for word in words if re.search(r"[^\W\d]", word))
    patterns = {f"**/{word}" for word in named if "*" not in word or re.search(r"[./_]", word)}
    return patterns | {str(path.relative_to(folder)) for path in used if folder in path.parents}


def read_again(
    simulator: Simulator, campaign_dir: Path, folder: Path, values: Mapping[str, Any]
) -> dict[str, Any]:
    """A finished run's outputs, after today's `post`. On a RunFailure the folder is as it was."""
    if not folder.is_dir() or not (simulator.post or (folder / _MADE).exists()):
        return read_outputs(simulator, folder)
    with tempfile.TemporaryDirectory(dir=_place(folder / _MADE).parent) as aside:
        _undo(folder, Path(aside))
        try:
            with recording(simulator, folder):
                if simulator.post:
                    _renew_scripts(simulator, campaign_dir, folder, values, Path(aside))
                    _run(simulator, campaign_dir, folder, values)
            return read_outputs(simulator, folder)
        except BaseException:
            with tempfile.TemporaryDirectory(dir=folder / ".pbo") as discarded:
                _undo(folder, Path(discarded))
            for path in [path for path in Path(aside).rglob("*") if path.is_file()]:
                path.replace(_place(folder / path.relative_to(aside)))
            raise


def _undo(folder: Path, aside: Path) -> None:
    """Move what `post` made to `aside`, and put the solver's files back."""
    changed = list(stamps(folder / _BEFORE))
    for name in [*(files.read_json(folder / _MADE) or []), *changed, _MADE]:
        if (folder / name).exists():
            (folder / name).replace(_place(aside / name))
    for name in changed:
        shutil.copy2(folder / _BEFORE / name, _place(folder / name))
        (folder / _BEFORE / name).replace(_place(aside / _BEFORE / name))


def _renew_scripts(
    simulator: Simulator, campaign_dir: Path, folder: Path, values: Mapping[str, Any], aside: Path
) -> None:
    case_dir = case_folder(simulator, campaign_dir)
    for path in Sources.of(simulator, campaign_dir).post.values():
        if case_dir and case_dir in path.parents:
            entry = PurePosixPath(path.relative_to(case_dir))
            if _place(folder / entry).parent.resolve().is_relative_to(folder.resolve()):
                if (folder / entry).exists() and not (aside / entry).exists():
                    (folder / entry).replace(_place(aside / entry))
                copy_entry(simulator, case_dir, entry, folder, values)


def _run(simulator: Simulator, campaign_dir: Path, folder: Path, values: Mapping[str, Any]) -> None:
    gone = [
        name for name in files.read_json(folder / DELETED) or [] if not (folder / name).exists()
    ]
    patterns = patterns_read(simulator, campaign_dir, folder)
    for name in (name for name in gone if matches(PurePosixPath(name), patterns)):
        raise RunFailure(POST_FAILED, f"`post` names {name}, which `keep` has deleted")
    command = shell.bash(shell.fill_command(simulator.post or "", values, shell.POST))
    evidence = Evidence(folder, "post.")
    with (folder / "post.stdout").open("wb") as out, (folder / "post.stderr").open("wb") as errors:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
        try:
            done = subprocess.run(command, cwd=folder, timeout=simulator.timeout, **streams)
        except subprocess.TimeoutExpired as error:
            raise RunFailure(POST_FAILED, f"still running after {error.timeout:g} s") from None
    if done.returncode:
        hint = "; `keep` has deleted files of this run" if gone else ""
        raise RunFailure(POST_FAILED, evidence.crash(done.returncode).detail + hint)


def _place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
