"""Read an input from the way users write it, which is the same in TOML and in Python."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from pbo_hpc.errors import InputError, naming, suggest
from pbo_hpc.space.inputs import Choice, Constant, Input, Ordered, Range

MAX_VALUES = 10_000
MAX_NAME = 100
MAX_INTEGER = 10**12  # whole numbers up to here survive the trip through the cube
MAX_NUMBER = 1e150  # its square is still a float
STEP_ROUNDING = 1e-6  # of a step: 0.3 / 0.1 is just under 3 in floats

KEYS = {
    "range": ("range", "log", "integer", "step", "unit", "was"),
    "choices": ("choices", "unit", "was"),
    "values": ("values", "unit", "was"),
}
FORMS = "write [low, high], or a table with one of range, choices and values"


def read_input(table: str, name: Any, spec: Any) -> Input:
    """The input that `name = spec` describes. `table` is "control" or "inputs"."""
    if not (isinstance(name, str) and name and name == name.strip() and name.isprintable()):
        raise InputError(
            f"{table}: {name!r} can't be a name; use printable text with no space at either end"
        )
    if len(name) > MAX_NAME:
        raise InputError(f"{table}.{name[:20]}...: shorten the name to {MAX_NAME} characters")
    with naming(f"{table}.{name}"):
        found = _read(name, _plain(spec))
        return _as_control(found) if table == "control" else found


def _plain(spec: Any) -> Any:
    """The same with Python's own lists and numbers in place of NumPy's, tuples and ranges."""
    if isinstance(spec, np.ndarray | np.generic):
        return spec.tolist()
    if isinstance(spec, list | tuple | range):
        return [_plain(item) for item in spec[: MAX_VALUES + 1]]
    if isinstance(spec, Mapping):
        return {str(key): _plain(item) for key, item in spec.items()}
    return spec


def _read(name: str, spec: Any) -> Input:
    if isinstance(spec, dict):
        found = _read_table(name, spec)
        return _with_was(found, spec["was"]) if "was" in spec else found
    if isinstance(spec, list):
        if spec and all(isinstance(item, str | bool) for item in spec):
            if all(_looks_numeric(item) for item in spec):
                raise InputError(f"{spec} holds text; drop the quotes, or write choices = {spec}")
            return _read_table(name, {"choices": spec})
        return _read_table(name, {"values" if len(spec) > 2 else "range": spec})
    if isinstance(spec, str | bool):
        return Constant(name, "", spec)
    if isinstance(spec, int | float):
        return Constant(name, "", _number(spec))
    raise InputError(f"{spec!r} is not an input; {FORMS}")


def _read_table(name: str, spec: dict[str, Any]) -> Input:
    known = dict.fromkeys(key for keys in KEYS.values() for key in keys)
    for key in spec:
        if key not in known:
            raise InputError(f"unknown key '{key}'; {suggest(key, known)}")
    kinds = [kind for kind in KEYS if kind in spec]
    if len(kinds) != 1:
        raise InputError(FORMS)
    (kind,) = kinds
    for key in spec:
        if key not in KEYS[kind]:
            raise InputError(f"'{key}' goes with range, not with {kind}; remove it")
    unit = spec.get("unit", "")
    if not isinstance(unit, str):
        raise InputError('unit must be text, such as "mm"')
    if kind == "range":
        found = _range(name, unit, spec["range"], _flag(spec, "log"), _flag(spec, "integer"))
        return _with_step(found, spec["step"]) if "step" in spec else found
    items = _items(kind, spec[kind])
    if len(items) == 1:
        return Constant(name, unit, items[0])
    if kind == "values":
        return Ordered(name, unit, tuple(sorted(items)))
    return Choice(name, unit, tuple(items))


def _range(name: str, unit: str, bounds: Any, log: bool, integer: bool) -> Range:
    if not isinstance(bounds, list) or len(bounds) != 2:
        raise InputError(f"a range is two numbers, [low, high], not {bounds!r}")
    low, high = map(_number, bounds)
    if low > high:
        raise InputError(f"the bounds are reversed; write [{high}, {low}]")
    if low == high:
        raise InputError(f"both bounds are {low}; widen the range, or write {low} for a constant")
    if log and low <= 0:
        raise InputError(f"a logarithmic range must start above 0, not at {low}")
    if not integer:
        return Range(name, unit, float(low), float(high), log)
    if low != int(low) or high != int(high):
        raise InputError(f"an integer range needs whole bounds, not [{low}, {high}]")
    if max(-low, high) > MAX_INTEGER:
        raise InputError(f"integer bounds must be within ±{MAX_INTEGER:.0e}; drop integer = true")
    return Range(name, unit, int(low), int(high), log, integer=True, step=1)


def _with_step(found: Range, step: Any) -> Range:
    """The range, ending at its last whole step."""
    span = found.high - found.low
    if isinstance(step, bool) or not isinstance(step, int | float) or not step > 0:
        raise InputError(f"step must be a number above 0, without quotes, not {step!r}")
    if step > span * (1 + STEP_ROUNDING):
        raise InputError(f"step {step} is wider than the range; make it smaller")
    if found.integer and step != int(step):
        raise InputError(f"step {step} is not a whole number; drop integer = true")
    if max(-found.low, found.high) / step > MAX_INTEGER:
        raise InputError(f"step {step} is too fine for numbers of this size; remove it")
    steps = math.floor(span / step + STEP_ROUNDING)
    kind = int if found.integer else float
    last = kind(Decimal(str(found.low)) + steps * Decimal(str(step)))
    whole = found.high - last <= step * 1e-14  # as three steps of 1 / 3 are
    return replace(found, high=found.high if whole else last, step=kind(step))


def _with_was(found: Input, was: Any) -> Input:
    try:
        return replace(found, was=found.parse(was))
    except InputError as error:
        raise InputError("was" + str(error).removeprefix(found.name)) from None


def _items(kind: str, items: Any) -> list[Any]:
    if not isinstance(items, list) or not items:
        raise InputError(f"{kind} must be a list that is not empty")
    if len(items) > MAX_VALUES:
        raise InputError(f"more than {MAX_VALUES:,} {kind}; use a range")
    seen = set()
    for item in items:
        if kind == "values" or not isinstance(item, str | bool):
            _number(item)
        if item in seen:
            raise InputError(f"{item!r} is in {kind} twice; remove one")
        seen.add(item)
    return items


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        hint = "; drop the quotes" if _looks_numeric(value) else ""
        raise InputError(f"{value!r} is not a number{hint}")
    if not abs(value) <= MAX_NUMBER:
        raise InputError(f"{value} can't be used; give a finite number within ±{MAX_NUMBER:.0e}")
    return value


def _looks_numeric(value: Any) -> bool:
    try:
        return isinstance(value, str) and math.isfinite(float(value))
    except ValueError:
        return False


def _flag(spec: dict[str, Any], key: str) -> bool:
    if not isinstance(flag := spec.get(key, False), bool):
        raise InputError(f"{key} must be true or false, not {flag!r}")
    return flag


def _as_control(found: Input) -> Input:
    if isinstance(found, Constant):
        raise InputError("the control must vary; give it a range, [low, high]")
    if not isinstance(found, Choice):
        return found
    if any(isinstance(choice, str | bool) for choice in found.choices):
        raise InputError("the control must be numeric; give it a range or a list of numbers")
    values = tuple(sorted(map(_number, found.choices)))
    return Ordered(found.name, found.unit, values, was=found.was)
