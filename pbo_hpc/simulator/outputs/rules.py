"""Refuse, before any run, output rules that could never be read."""

import re
from difflib import get_close_matches
from pathlib import PurePosixPath

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.simulator.spec import DERIVATIVE, MAX_ENTRIES, RESULTS, Output, Simulator


def check_rules(simulator: Simulator) -> None:
    for name, rule in simulator.outputs.items():
        _check_rule(f"outputs.{name}", rule)
    if simulator.success:
        _check_file("simulator.success.file", simulator.success.file)
        _compile("simulator.success", simulator.success.pattern)
    if simulator.outputs and not simulator.function:
        _check_names(simulator)


def is_json(rule: Output) -> bool:
    by_default = rule.column is None and rule.file.lower().endswith(".json")
    return rule.key is not None or (by_default and rule.pattern is None)


def takes_all_results(simulator: Simulator) -> bool:
    """Whether `[outputs]` only describes the keys of results.json, and so need not list them."""
    rules = simulator.outputs.values()
    return all(rule.file == RESULTS and is_json(rule) and rule.key is None for rule in rules)


def _check_names(simulator: Simulator) -> None:
    described = simulator.problem or {}
    tables = ("control", "inputs", "fidelity", "formulas")
    others = [name for key in tables for name in described.get(key, ())]
    known = [name for name in (*simulator.outputs, *others) if not DERIVATIVE.fullmatch(name)]
    whole = simulator.instead and simulator.instead[0] in simulator.outputs
    for name in (*(simulator.instead if whole else simulator.needed), *simulator.optional):
        likely_slip = get_close_matches(name, known, cutoff=0.8)
        if name not in simulator.outputs and (likely_slip or not takes_all_results(simulator)):
            user = "a formula" if name in simulator.optional else "the objective or `require`"
            raise InputError(
                f"outputs: {user} names '{name}', which is not an output; {suggest(name, known)}"
            )


def _check_rule(key: str, rule: Output) -> None:
    _check_file(f"{key}.file", rule.file)
    if sum(way is not None for way in (rule.column, rule.pattern, rule.key)) > 1:
        raise InputError(f"{key}: give only one of column, pattern and key")
    if rule.column is not None and rule.file == RESULTS:
        raise InputError(f'{key}: say which table has the column, as in file = "history.csv"')
    if rule.column == 0:
        raise InputError(f"{key}.column: columns count from 1, or from -1 for the last")
    if not 1 <= rule.mean_of_last <= MAX_ENTRIES:
        raise InputError(f"{key}.mean_of_last: give a count from 1 to {MAX_ENTRIES:,}")
    if rule.mean_of_last > 1 and (rule.pattern is not None or is_json(rule)):
        raise InputError(f"{key}.mean_of_last: applies only to a table's column; remove it")
    if rule.mean_of_last > 1 and rule.take in ("first", "all"):
        raise InputError(f"{key}: give only one of mean_of_last and take")
    if rule.pattern is not None and not _compile(f"{key}.pattern", rule.pattern).groups:
        raise InputError(rf"{key}.pattern: put the number in parentheses, as in 'Mach = (\S+)'")


def _check_file(key: str, file: str) -> None:
    path = PurePosixPath(file)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise InputError(f"{key}: '{file}' must be a file inside the run's folder, relative to it")
    if "**" in file:
        raise InputError(f"{key}: write one * for each folder in '{file}', and not **")


def _compile(key: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"{key}: '{pattern}' is not a regular expression ({error}); "
            "put a backslash before a literal ( [ * + or ?"
        ) from None
