"""Turn a case folder and one point into a run's folder."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.simulator import shell, templates
from pbo_hpc.simulator.case.trees import case_entries, is_folder, matches, result_paths
from pbo_hpc.simulator.function import command_for
from pbo_hpc.simulator.outputs import result_files
from pbo_hpc.simulator.spec import STREAMS, RunFailure, Simulator

OWN_FILES = (".pbo", "inputs.json", *STREAMS)


def prepare(
    simulator: Simulator,
    campaign_dir: Path,
    run_dir: Path,
    values: Mapping[str, Any],
    frozen: Path | None = None,
) -> str:
    """Fill `run_dir` from the case or its `frozen` copy. Returns the command to run in it."""
    try:
        if simulator.case is not None:
            source = frozen.resolve() / "case" if frozen else case_folder(simulator, campaign_dir)
            assert source
            copy_case(simulator, source, run_dir, values)
        _remove_old_results(simulator, run_dir)
    except OSError as error:
        raise RunFailure("case not copied", str(error)) from error
    return _command(simulator, campaign_dir, values, frozen)


def render(simulator: Simulator, campaign_dir: Path, values: Mapping[str, Any]) -> dict[str, str]:
    """The filled templates by relative name, and the "command", for showing."""
    filled = {}
    if case_dir := case_folder(simulator, campaign_dir):
        for entry in template_entries(simulator, case_dir, case_entries(case_dir)):
            text = _fill(case_dir, entry, values)
            filled[str(entry)] = text.encode("utf-8", "replace").decode()
    filled["command"] = _command(simulator, campaign_dir, values)
    if simulator.post:
        filled["post"] = shell.fill_command(simulator.post, values, shell.POST)
    return filled


def _command(
    simulator: Simulator, campaign_dir: Path, values: Mapping[str, Any], frozen: Path | None = None
) -> str:
    if simulator.function:
        objective = next(iter(simulator.instead or simulator.needed), "y")
        return command_for(
            simulator.function, campaign_dir, objective, frozen and frozen / "python"
        )
    return shell.fill_command(simulator.command or "", values)


def case_folder(simulator: Simulator, campaign_dir: Path) -> Path | None:
    if simulator.case is None:
        return None
    folder = (campaign_dir / Path(simulator.case).expanduser()).resolve()
    if not folder.is_dir():
        raise InputError(
            f"simulator.case: there is no folder {folder}; paths start at the campaign's folder"
        )
    return folder


def template_entries(
    simulator: Simulator, case_dir: Path, entries: Iterable[PurePosixPath]
) -> list[PurePosixPath]:
    named = (entry for entry in entries if matches(entry, simulator.templates))
    return [entry for entry in named if (case_dir / entry).is_file()]


def _fill(case_dir: Path, entry: PurePosixPath, values: Mapping[str, Any]) -> str:
    return templates.fill(templates.read(case_dir / entry), values, f"simulator.templates: {entry}")


def copy_case(
    simulator: Simulator, case_dir: Path, run_dir: Path, values: Mapping[str, Any] | None
) -> None:
    """Without `values`, templates are copied as they are.

    Folders are always made anew, so that what a solver adds to one stays in its own run.
    """
    results = {path.resolve() for path in result_paths(simulator, case_dir)}
    for entry in case_entries(case_dir, run_dir):
        if entry.parts[0] not in OWN_FILES and case_dir / entry not in results:
            copy_entry(simulator, case_dir, entry, run_dir, values)


def copy_entry(
    simulator: Simulator,
    case_dir: Path,
    entry: PurePosixPath,
    run_dir: Path,
    values: Mapping[str, Any] | None,
) -> None:
    source, target = case_dir / entry, run_dir / entry
    if is_folder(source):
        target.mkdir(exist_ok=True)
        return
    target.unlink(missing_ok=True)
    if matches(entry, simulator.templates) and source.is_file():
        text = templates.read(source) if values is None else _fill(case_dir, entry, values)
        templates.write(target, text)
        shutil.copymode(source, target)
    elif source.is_symlink():
        real = source.resolve()
        inside = real.is_relative_to(case_dir)
        target.symlink_to(os.path.relpath(real, source.parent) if inside else real)
    elif matches(entry, simulator.link):
        target.symlink_to(source)
    elif source.is_file():
        shutil.copy2(source, target)


def _remove_old_results(simulator: Simulator, run_dir: Path) -> None:
    """Remove results left by an earlier attempt, and links to results that are not this run's."""
    matched = (
        PurePosixPath(path.relative_to(run_dir)) for path in result_paths(simulator, run_dir)
    )
    for file in {*result_files(simulator), *matched}:
        path = run_dir / file
        if not path.parent.resolve().is_relative_to(run_dir.resolve()):
            raise shared_result(file)
        points_outside = not path.resolve().is_relative_to(run_dir.resolve())
        if str(file) not in OWN_FILES:
            (path if points_outside else path.resolve()).unlink(missing_ok=True)


def shared_result(file: PurePosixPath) -> InputError:
    return InputError(
        f"simulator.case: '{file}' lies in a linked folder that all runs would share; "
        "make that link a real folder"
    )
