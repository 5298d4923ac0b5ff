"""Turn a case folder and one point into a run's folder, and check beforehand that this can work."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.simulator import shell, templates
from pbo_hpc.simulator.function import check_function, command_for
from pbo_hpc.simulator.outputs import check_rules, result_files
from pbo_hpc.simulator.spec import RunFailure, Simulator
from pbo_hpc.simulator.trees import case_entries, is_folder, matches

RUN_NAMES = ("campaign_dir", "run_dir", "run")
MAX_CASE_ENTRIES = 100_000
_OWN_FILES = (".pbo", "inputs.json", "stdout", "stderr")


def prepare(
    simulator: Simulator, campaign_dir: Path, run_dir: Path, values: Mapping[str, Any]
) -> str:
    """Fill `run_dir` from the case, and return the shell command to run in it."""
    try:
        if case_dir := _case_dir(simulator, campaign_dir):
            _copy_case(simulator, case_dir, run_dir, values)
        _remove_old_results(simulator, run_dir)
    except OSError as error:
        raise RunFailure("case not copied", str(error)) from error
    return _command(simulator, campaign_dir, values)


def render(simulator: Simulator, campaign_dir: Path, values: Mapping[str, Any]) -> dict[str, str]:
    """The filled templates by relative name, and the "command", for showing."""
    filled = {}
    if case_dir := _case_dir(simulator, campaign_dir):
        for entry in _templates(simulator, case_dir, case_entries(case_dir)):
            text = _fill(case_dir, entry, values)
            filled[str(entry)] = text.encode("utf-8", "replace").decode()
    return filled | {"command": _command(simulator, campaign_dir, values)}


def check(
    simulator: Simulator, campaign_dir: Path, names: Collection[str], look_for_program: bool = True
) -> None:
    """Raise InputError for whatever would fail every run. `names` are the inputs' names."""
    if bool(simulator.command) == bool(simulator.function):
        raise InputError("simulator: give either a command or a function")
    check_rules(simulator)
    inputs = [name for name in names if name not in RUN_NAMES]
    known = [*inputs, *RUN_NAMES]
    case_dir = _case_dir(simulator, campaign_dir)
    used = templates.check(simulator.command or "", known, shell.WHERE)
    if case_dir:
        _check_case(simulator, case_dir, known, unused=set(inputs) - used)
    elif simulator.templates or simulator.link:
        raise InputError(
            'simulator.case: name the folder that holds the files, as in case = "case"'
        )
    if simulator.function:
        check_function(simulator.function, campaign_dir, inputs, look_for_program)
    elif simulator.command and look_for_program:
        shell.check_programs(simulator.command, campaign_dir, case_dir)


def placeholders(folder: Path) -> dict[str, set[str]]:
    """The names in each text file of `folder` that has any, by the file's relative name."""
    found = {str(entry): _names_if_template(folder / entry) for entry in _entries(folder)}
    return {file: names for file, names in found.items() if names}


def tidy(simulator: Simulator, run_dir: Path) -> None:
    """Delete what `keep` does not name. What is needed to read the outputs again stays."""
    if simulator.keep is None:
        return
    run_dir = run_dir.resolve()
    results = [run_dir / file for file in result_files(simulator)]
    needed = {*results, *(path.resolve() for path in results)}
    needed |= {parent for path in needed for parent in path.parents}
    for path in sorted(run_dir.rglob("*"), reverse=True):
        entry = PurePosixPath(path.relative_to(run_dir))
        if path in needed or matches(entry, (*simulator.keep, *_OWN_FILES)):
            continue
        if not is_folder(path):
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()


def _command(simulator: Simulator, campaign_dir: Path, values: Mapping[str, Any]) -> str:
    if simulator.function:
        return command_for(simulator.function, campaign_dir, next(iter(simulator.needed), "y"))
    return shell.fill_command(simulator.command or "", values)


def _case_dir(simulator: Simulator, campaign_dir: Path) -> Path | None:
    if simulator.case is None:
        return None
    folder = (campaign_dir / Path(simulator.case).expanduser()).resolve()
    if not folder.is_dir():
        raise InputError(
            f"simulator.case: there is no folder {folder}; paths start at the campaign's folder"
        )
    return folder


def _entries(case_dir: Path) -> list[PurePosixPath]:
    entries = list(islice(case_entries(case_dir), MAX_CASE_ENTRIES + 1))
    if len(entries) > MAX_CASE_ENTRIES:
        raise InputError(
            f"simulator.case: {case_dir} has more than {MAX_CASE_ENTRIES:,} files; "
            "leave in it only what one run needs"
        )
    return entries


def _templates(
    simulator: Simulator, case_dir: Path, entries: Iterable[PurePosixPath]
) -> list[PurePosixPath]:
    named = (entry for entry in entries if matches(entry, simulator.templates))
    return [entry for entry in named if (case_dir / entry).is_file()]


def _fill(case_dir: Path, entry: PurePosixPath, values: Mapping[str, Any]) -> str:
    return templates.fill(templates.read(case_dir / entry), values, f"simulator.templates: {entry}")


def _copy_case(
    simulator: Simulator, case_dir: Path, run_dir: Path, values: Mapping[str, Any]
) -> None:
    """Folders are always made anew, so that what a solver adds to one stays in its own run."""
    results = {(case_dir / file).resolve() for file in result_files(simulator)}
    for entry in case_entries(case_dir, run_dir):
        source, target = case_dir / entry, run_dir / entry
        if entry.parts[0] in _OWN_FILES or source in results:
            continue
        if is_folder(source):
            target.mkdir(exist_ok=True)
            continue
        target.unlink(missing_ok=True)
        if matches(entry, simulator.templates) and source.is_file():
            templates.write(target, _fill(case_dir, entry, values))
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
    for file in result_files(simulator):
        path = run_dir / file
        if not path.parent.resolve().is_relative_to(run_dir.resolve()):
            raise _shared_result(file)
        points_outside = not path.resolve().is_relative_to(run_dir.resolve())
        if str(file) not in _OWN_FILES:
            (path if points_outside else path.resolve()).unlink(missing_ok=True)


def _shared_result(file: PurePosixPath) -> InputError:
    return InputError(
        f"simulator.case: '{file}' lies in a linked folder that all runs would share; "
        "make that link a real folder"
    )


def _check_case(
    simulator: Simulator, case_dir: Path, known: Collection[str], unused: set[str]
) -> None:
    entries = _entries(case_dir)
    for key, patterns in (("templates", simulator.templates), ("link", simulator.link)):
        for pattern in patterns:
            if not any(matches(entry, [pattern]) for entry in entries):
                hint = suggest(pattern, map(str, entries[:30])) if entries else "it is empty"
                raise InputError(f"simulator.{key}: '{pattern}' is not in {case_dir}; {hint}")
    for file in result_files(simulator):
        if not (case_dir / file).parent.resolve().is_relative_to(case_dir):
            raise _shared_result(file)
    for entry in _templates(simulator, case_dir, entries):
        unused = unused - _check_template(simulator, case_dir, entry, known)
    for entry in entries if unused and simulator.command else ():
        if not matches(entry, simulator.link):
            for name in sorted(unused & _names_if_template(case_dir / entry)):
                raise InputError(
                    f"simulator.templates: {entry} has the placeholder '{name}' but is not "
                    f'listed, so it would not be filled in; add "{entry}"'
                )


def _check_template(
    simulator: Simulator, case_dir: Path, entry: PurePosixPath, known: Collection[str]
) -> set[str]:
    where = f"simulator.templates: {entry}"
    if (case_dir / entry).stat().st_size > templates.MAX_TEMPLATE_BYTES:
        limit = templates.MAX_TEMPLATE_BYTES >> 20
        raise InputError(f"{where} is over {limit} MB; move its placeholders to a smaller file")
    names = templates.check(templates.read(case_dir / entry), known, where)
    if names and (entry in result_files(simulator) or str(entry) in _OWN_FILES):
        raise InputError(f"{where} has the name of a file that the run writes; rename one of them")
    return names


def _names_if_template(path: Path) -> set[str]:
    if path.is_file() and path.stat().st_size <= templates.MAX_TEMPLATE_BYTES:
        text = templates.read(path)
        if "{{" in text and "\0" not in text:
            with suppress(InputError):
                return templates.names_in(text, path.name)
    return set()
