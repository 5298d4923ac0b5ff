"""Find, before any run, what is wrong with a simulator's command, function or case."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.simulator import shell, templates
from pbo_hpc.simulator.case.copying import OWN_FILES, case_folder, shared_result, template_entries
from pbo_hpc.simulator.case.trees import limited_entries, matches
from pbo_hpc.simulator.function import check_function
from pbo_hpc.simulator.outputs import check_rules, result_files
from pbo_hpc.simulator.spec import Simulator

RUN_NAMES = ("campaign_dir", "run_dir", "run")


def check(
    simulator: Simulator, campaign_dir: Path, names: Collection[str], look_for_program: bool = True
) -> None:
    """Raise InputError for whatever would fail every run. `names` are the inputs' names."""
    if bool(simulator.command) == bool(simulator.function):
        raise InputError("simulator: give either a command or a function")
    check_rules(simulator)
    inputs = [name for name in names if name not in RUN_NAMES]
    known = [*inputs, *RUN_NAMES]
    case_dir = case_folder(simulator, campaign_dir)
    used = templates.check(simulator.command or "", known, shell.WHERE)
    used |= templates.check(simulator.post or "", known, shell.POST)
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
    if simulator.post and look_for_program:
        shell.check_programs(simulator.post, campaign_dir, case_dir, shell.POST)


def placeholders(folder: Path) -> dict[str, set[str]]:
    """The names in each text file of `folder` that has any, by the file's relative name."""
    found = {str(entry): _names_if_template(folder / entry) for entry in limited_entries(folder)}
    return {file: names for file, names in found.items() if names}


def _check_case(
    simulator: Simulator, case_dir: Path, known: Collection[str], unused: set[str]
) -> None:
    entries = limited_entries(case_dir)
    for key, patterns in (("templates", simulator.templates), ("link", simulator.link)):
        for pattern in patterns:
            if not any(matches(entry, [pattern]) for entry in entries):
                hint = suggest(pattern, map(str, entries[:30])) if entries else "it is empty"
                raise InputError(f"simulator.{key}: '{pattern}' is not in {case_dir}; {hint}")
    for file in result_files(simulator):
        if not (case_dir / file).parent.resolve().is_relative_to(case_dir):
            raise shared_result(file)
    for entry in template_entries(simulator, case_dir, entries):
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
    if names and (entry in result_files(simulator) or str(entry) in OWN_FILES):
        raise InputError(f"{where} has the name of a file that the run writes; rename one of them")
    return names


def _names_if_template(path: Path) -> set[str]:
    if path.is_file() and path.stat().st_size <= templates.MAX_TEMPLATE_BYTES:
        text = templates.read(path)
        if "{{" in text and "\0" not in text:
            with suppress(InputError):
                return templates.names_in(text, path.name)
    return set()
