"""Check each part of a problem as users write it, which is the same in TOML and in Python."""

import re
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.formulas import Formula, Requirement, read_formulas
from pbo_hpc.formulas.arithmetic import FUNCTIONS
from pbo_hpc.space import Choice, Space

MAX_REQUIREMENTS = 100
ACTIVE = "active_limits"  # a column of the profile
OUTPUT_KEYS = ("unit", "range")
FORMULA_KEYS = ("formula", "unit")
# Text that is no valid formula is an output's name, such as "pressure drop", unless it has these.
_MEANT_AS_FORMULA = re.compile(rf"\b({'|'.join(FUNCTIONS)})\(|\*| [-+/^] |\w\(\w.*[-+/^]")


def band_columns(name: str) -> list[str]:
    return [name, f"{name}_lower", f"{name}_upper"]


def outputs(tables: Any) -> tuple[dict[str, str], dict[str, tuple[float, float]]]:
    """The unit of each described output, and the bounds of those that have a range."""
    units, bounds = {}, {}
    for name, table in _tables("outputs", tables, OUTPUT_KEYS, "{ range = [0, inf] }").items():
        units[name] = table.get("unit", "")
        if (ends := table.get("range")) is not None:
            numbers = isinstance(ends, Sequence) and all(isinstance(end, Real) for end in ends)
            if not (numbers and len(ends) == 2 and ends[0] < ends[1]):
                raise InputError(
                    f"outputs.{name}.range: give the least and the greatest value that it can "
                    f"take, such as [0, inf], not {ends!r}"
                )
            bounds[name] = (float(ends[0]), float(ends[1]))
    return units, bounds


def formulas(
    specs: Any, space: Space, described: Collection[str]
) -> tuple[dict[str, Formula], dict[str, str]]:
    """The named formulas, and their units."""
    if isinstance(specs, Mapping):
        specs = {name: {"formula": s} if isinstance(s, str) else s for name, s in specs.items()}
    tables = _tables("formulas", specs, FORMULA_KEYS, '"drag / lift"')
    for name in tables:
        if name in described:
            raise InputError(f"formulas.{name}: an output has this name too; rename one of them")
    named = read_formulas({name: t.get("formula") for name, t in tables.items()}, space.names)
    for formula in named.values():
        _rehearse(formula, space)
    return named, {name: table.get("unit", "") for name, table in tables.items()}


def requirements(
    require: Sequence[str], space: Space, named: Mapping[str, Formula]
) -> tuple[Requirement, ...]:
    texts = [require] if isinstance(require, str) else list(require or ())
    if len(texts) > MAX_REQUIREMENTS:
        raise InputError(f"require: {len(texts)} conditions; the limit is {MAX_REQUIREMENTS}")
    lines = tuple(Requirement.parse("require", text, space.names, named) for text in texts)
    choices = {each.name: each.choices for each in space.inputs if isinstance(each, Choice)}
    for line in lines:
        if not line.inputs and not line.outputs:
            raise line.fault("it names no input or output")
        _rehearse(line, space)
        for name, value in line.literals():
            if name in choices and value not in choices[name]:
                hint = suggest(str(value), map(str, choices[name]))
                raise line.fault(f"{name} is never {value!r}; {hint}")
        for name in line.outputs:
            if owner := next((key for key in choices if name in choices[key]), None):
                raise line.fault(f"put {name} in quotes, as it is a choice of {owner}")
    return lines


def objective(
    minimize: Any,
    maximize: Any,
    space: Space,
    named: Mapping[str, Formula],
    described: Collection[str],
) -> Formula:
    """An output, a named formula, or a formula written out."""
    key, text = ("maximize", maximize) if minimize is None else ("minimize", minimize)
    if not (isinstance(text, str) and text) or (minimize is not None and maximize is not None):
        raise InputError("objective: name one output to minimize or to maximize, not both")
    if clash := set(band_columns(text)) & set(space.names):
        raise InputError(
            f"objective: the profile's column '{clash.pop()}' is an input; rename one, or give "
            "the objective a name of its own among the formulas"
        )
    if text in described or (text.isidentifier() and text not in named):
        return Formula.of_output(key, text)
    try:
        goal = Formula.parse(key, text, space.names, named)
    except InputError:
        if _MEANT_AS_FORMULA.search(text):
            raise
        return Formula.of_output(key, text)
    _rehearse(goal, space)
    return goal


def _rehearse(expression: Formula | Requirement, space: Space) -> None:
    """Work it out once, to find what is wrong before any run.

    No vector's length is known yet, so an expression that picks entries waits for the first run.
    """
    work_out = expression.value if isinstance(expression, Formula) else expression.margin
    sample = space.arrays(np.full((1, space.dim), 0.5))
    try:
        work_out(sample | dict.fromkeys(expression.outputs, np.ones((1, 1))))
    except InputError as error:
        if not (expression.outputs and "past the end" in str(error)):
            raise


def _tables(key: str, tables: Any, known: Sequence[str], example: str) -> Mapping[str, Any]:
    if not isinstance(tables, Mapping):
        raise InputError(f"{key}: give each by its name, as in y = {example}")
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            raise InputError(f"{key}.{name}: write it as {example}, not {table!r}")
        for entry in table:
            if entry not in known:
                raise InputError(f"{key}.{name}: unknown key '{entry}'; {suggest(entry, known)}")
        if not isinstance(table.get("unit", ""), str):
            raise InputError(f'{key}.{name}: unit must be text, such as "mm"')
    return tables
