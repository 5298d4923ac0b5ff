"""Read a finished run's outputs, and say why when they can't be trusted."""

import json
from functools import cache
from pathlib import Path, PurePosixPath
from statistics import mean
from typing import Any

from pbo_hpc.ranges import OUT_OF_RANGE, outside_range
from pbo_hpc.simulator.outputs import json_files
from pbo_hpc.simulator.outputs.paths import locate
from pbo_hpc.simulator.outputs.patterns import read_pattern
from pbo_hpc.simulator.outputs.rules import is_json, takes_all_results
from pbo_hpc.simulator.outputs.search import contains
from pbo_hpc.simulator.spec import MAX_ENTRIES, RESULTS, Output, RunFailure, Simulator
from pbo_hpc.simulator.tables.history import read_column

FORMULA_ERROR = "formula error"


def read_outputs(simulator: Simulator, run_dir: Path) -> dict[str, Any]:
    """Numbers, and vectors as lists. One that can't be read fails the run only if it is needed."""
    _require_success(simulator, run_dir)
    load = cache(json_files.load)
    named = (*simulator.needed, *simulator.instead, *simulator.optional)
    rules = simulator.outputs | {name: Output() for name in named if name not in simulator.outputs}
    outputs: dict[str, Any] = {}
    if takes_all_results(simulator):
        outputs = json_files.top_level(run_dir / RESULTS, load)
    failures = {}
    for name, rule in rules.items():
        try:
            outputs[name] = _read(name, rule, run_dir, load)
        except RunFailure as failure:
            outputs.pop(name, None)
            failures[name] = RunFailure(
                failure.reason, f"'{name}' in {rule.file}: {failure.detail}"
            )
        else:
            if rule.range and (fault := outside_range(name, outputs[name], rule.range)):
                raise RunFailure(OUT_OF_RANGE, fault)
    if decisive := _decisive(simulator, failures):
        raise decisive
    _try_formulas(simulator, run_dir, outputs)
    return outputs


def result_files(simulator: Simulator) -> set[PurePosixPath]:
    """The files, relative to a run's folder, that decide its outcome. They may hold wildcards."""
    files = [rule.file for rule in simulator.outputs.values()]
    if simulator.function or not files:
        files.append(RESULTS)
    if simulator.success:
        files.append(simulator.success.file)
    return set(map(PurePosixPath, files))


def _require_success(simulator: Simulator, run_dir: Path) -> None:
    if success := simulator.success:
        path = locate(run_dir, success.file)
        if not (path and contains(path, success.pattern)):
            raise RunFailure("no success line", f"'{success.pattern}' is not in {success.file}")


def _read(name: str, rule: Output, run_dir: Path, load: json_files.Loader) -> float | list[float]:
    if not (path := locate(run_dir, rule.file)):
        raise RunFailure("missing output", "the simulator did not write this file")
    vector = rule.take == "all"
    if rule.pattern is not None:
        values = read_pattern(path, rule.pattern, rule.take or "last")
    elif is_json(rule):
        found = json_files.look_up(load(path), rule.key or name)
        values = json_files.numbers(found, rule.take)
        vector |= rule.take is None and isinstance(found, list)
    else:
        values = read_column(path, name if rule.column is None else rule.column, rule)
    if len(values) > MAX_ENTRIES:
        raise RunFailure(
            "unreadable output", f"a vector has at most {MAX_ENTRIES:,} entries; thin it in `post`"
        )
    return values if vector else mean(values)


def _decisive(simulator: Simulator, failures: dict[str, RunFailure]) -> RunFailure | None:
    """Why the run has failed, unless it has the objective's parts or the objective itself."""
    parts, whole = (
        next((failures[name] for name in names if name in failures), None)
        for names in (simulator.needed, simulator.instead or simulator.needed)
    )
    if not (parts and whole):
        return None
    objective = (*simulator.instead, "")[0]
    meant_whole = objective in simulator.outputs or objective not in failures
    only_whole_written = parts.reason == "missing output" and whole.reason != "missing output"
    return whole if meant_whole or only_whole_written else parts


def _try_formulas(simulator: Simulator, run_dir: Path, outputs: dict[str, Any]) -> None:
    """Only vectors and indexes can make a checked formula fail, so only they pay for NumPy."""
    if not (described := simulator.problem):
        return
    used = (*simulator.needed, *simulator.instead, *simulator.optional)
    texts = [*described["formulas"].values(), *described["objective"].values()]
    indexed = any("[" in "".join(t if isinstance(t, list) else [str(t)]) for t in texts)
    if indexed or any(isinstance(outputs.get(name), list) for name in used):
        from pbo_hpc.problem import Problem

        inputs = json.loads((run_dir / "inputs.json").read_bytes())
        if fault := Problem.of(described).formula_fault(inputs, outputs):
            raise RunFailure(FORMULA_ERROR, f"{fault}. Once it is fixed, use `pbo reparse`.")
