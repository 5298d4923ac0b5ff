"""Read a finished run's outputs, and say why when they can't be trusted."""

import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.simulator.logs import contains, lines_backwards, read_pattern
from pbo_hpc.simulator.numerals import require_number, to_number
from pbo_hpc.simulator.spec import Output, RunFailure, Simulator
from pbo_hpc.simulator.tables import read_column

RESULTS = "results.json"
MAX_JSON_BYTES = 64 << 20
MAX_OUTPUTS = 1000
MAX_MEAN_OF_LAST = 100_000
_LONGEST_SHOWN_LINE = 500


def read_outputs(simulator: Simulator, run_dir: Path) -> dict[str, float]:
    """The run's outputs. One that can't be read fails the run if needed, and is left out if not."""
    _require_success(simulator, run_dir)
    outputs = {} if simulator.outputs else _numeric_keys(run_dir / RESULTS)
    for name, rule in _rules(simulator).items():
        try:
            outputs[name] = _read(name, rule, run_dir / rule.file)
        except RunFailure as failure:
            if name in simulator.needed:
                detail = f"'{name}' in {rule.file}: {failure.detail}"
                raise RunFailure(failure.reason, detail) from None
    return outputs


def result_files(simulator: Simulator) -> set[PurePosixPath]:
    """The files, relative to a run's folder, that decide the run's outcome."""
    files = [rule.file for rule in simulator.outputs.values()]
    if simulator.function or not files:
        files.append(RESULTS)
    if simulator.success:
        files.append(simulator.success.file)
    return set(map(PurePosixPath, files))


def tail(path: Path, lines: int) -> str:
    """The last lines of a file of any size; empty if there is no such file."""
    if not path.is_file():
        return ""
    last = list(islice(lines_backwards(path), lines))
    return "\n".join(line.rstrip("\n")[-_LONGEST_SHOWN_LINE:] for line in reversed(last))


def check_rules(simulator: Simulator) -> None:
    """Refuse, before any run, rules that could never be read."""
    for name, rule in simulator.outputs.items():
        _check_rule(f"outputs.{name}", rule)
    if simulator.success:
        _check_file("simulator.success.file", simulator.success.file)
        _compile("simulator.success", simulator.success.pattern)
    for name in simulator.needed:
        if simulator.outputs and not simulator.function and name not in simulator.outputs:
            raise InputError(
                f"outputs: the objective or `require` names '{name}', which is not an output; "
                f"{suggest(name, simulator.outputs)}"
            )


def _check_rule(key: str, rule: Output) -> None:
    _check_file(f"{key}.file", rule.file)
    if sum(way is not None for way in (rule.column, rule.pattern, rule.key)) > 1:
        raise InputError(f"{key}: give only one of column, pattern and key")
    if rule.column is not None and rule.file == RESULTS:
        raise InputError(f'{key}: say which table has the column, as in file = "history.csv"')
    if rule.column == 0:
        raise InputError(f"{key}.column: columns count from 1, or from -1 for the last")
    if not 1 <= rule.mean_of_last <= MAX_MEAN_OF_LAST:
        raise InputError(f"{key}.mean_of_last: give a count from 1 to {MAX_MEAN_OF_LAST:,}")
    if rule.mean_of_last > 1 and (rule.pattern is not None or _is_json(rule)):
        raise InputError(f"{key}.mean_of_last: applies only to a table's column; remove it")
    if rule.pattern is not None and not _compile(f"{key}.pattern", rule.pattern).groups:
        raise InputError(rf"{key}.pattern: put the number in parentheses, as in 'Mach = (\S+)'")


def _check_file(key: str, file: str) -> None:
    path = PurePosixPath(file)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise InputError(f"{key}: '{file}' must be a file inside the run's folder, relative to it")


def _compile(key: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"{key}: '{pattern}' is not a regular expression ({error}); "
            "put a backslash before a literal ( [ * + or ?"
        ) from None


def _rules(simulator: Simulator) -> dict[str, Output]:
    return simulator.outputs | {
        name: Output() for name in simulator.needed if name not in simulator.outputs
    }


def _require_success(simulator: Simulator, run_dir: Path) -> None:
    if success := simulator.success:
        path = run_dir / success.file
        if not (path.is_file() and contains(path, success.pattern)):
            raise RunFailure("no success line", f"'{success.pattern}' is not in {success.file}")


def _is_json(rule: Output) -> bool:
    by_default = rule.column is None and rule.file.lower().endswith(".json")
    return rule.key is not None or by_default


def _read(name: str, rule: Output, path: Path) -> float:
    if not path.is_file():
        raise RunFailure("missing output", "the simulator did not write this file")
    if rule.pattern is not None:
        return read_pattern(path, rule.pattern)
    if _is_json(rule):
        value = _look_up(_load(path), rule.key or name)
        return require_number(value if isinstance(value, str) else _spell(value))
    return read_column(path, name if rule.column is None else rule.column, rule.mean_of_last)


def _load(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise RunFailure(
            "unreadable output", f"JSON files are limited to {MAX_JSON_BYTES >> 20} MB"
        )
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise RunFailure("unreadable output", f"not valid JSON ({error})") from None


def _look_up(data: Any, key: str) -> Any:
    """The value at `key`, where dots lead into objects and lists: "forces.drag", "modes.0"."""
    if isinstance(data, list):
        with suppress(ValueError, IndexError):
            first, _, rest = key.partition(".")
            return _look_up(data[int(first)], rest) if rest else data[int(first)]
    if not isinstance(data, dict) or not data:
        raise RunFailure("missing output", f"there is no key '{key}'; write {{\"{key}\": 1.5}}")
    if key in data:
        return data[key]
    first, _, rest = key.partition(".")
    if rest and first in data:
        return _look_up(data[first], rest)
    hint = suggest(key, islice(data, 100))
    raise RunFailure("missing output", f"there is no key '{key}'; {hint}")


def _spell(value: Any) -> str:
    return json.dumps(int(value) if isinstance(value, bool) else value)


def _numeric_keys(path: Path) -> dict[str, float]:
    """The finite numbers at the top of the file. Reading a needed output reports its faults."""
    try:
        data = _load(path) if path.is_file() else {}
    except RunFailure:
        return {}
    items = data.items() if isinstance(data, dict) else ()
    numbers = ((key, to_number(repr(value))) for key, value in items if type(value) in (int, float))
    return dict(islice(((key, value) for key, value in numbers if value is not None), MAX_OUTPUTS))
