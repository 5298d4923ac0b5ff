"""Numbers and vectors in a JSON file."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pbo_hpc.errors import suggest
from pbo_hpc.simulator.numerals import require_number
from pbo_hpc.simulator.spec import RunFailure

MAX_BYTES = 64 << 20
MAX_OUTPUTS = 1000
MAX_UNNAMED_ENTRIES = 10_000  # in all the vectors that nothing names, so that fields stay on disk

Loader = Callable[[Path], Any]


def load(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise RunFailure("unreadable output", f"JSON files are limited to {MAX_BYTES >> 20} MB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise RunFailure("unreadable output", f"not valid JSON ({error})") from None


def look_up(data: Any, key: str) -> Any:
    """The value at `key`, where dots lead into objects and lists: "forces.drag", "modes.0".

    A `*` stands for each entry of a list: "modes.*.frequency".
    """
    first, _, rest = key.partition(".")
    if isinstance(data, list):
        if first == "*":
            return [look_up(entry, rest) for entry in data] if rest else data
        with suppress(ValueError, IndexError):
            return look_up(data[int(first)], rest) if rest else data[int(first)]
    if not isinstance(data, dict) or not data:
        raise RunFailure("missing output", f"there is no key '{key}'; write {{\"{key}\": 1.5}}")
    if key in data:
        return data[key]
    if rest and first in data:
        return look_up(data[first], rest)
    hint = suggest(key, islice(data, 100))
    raise RunFailure("missing output", f"there is no key '{key}'; {hint}")


def numbers(value: Any, take: str | None = None) -> list[float]:
    """The entries of a list that `take` names, or a lone number."""
    entries = value if isinstance(value, list) else [value]
    if not entries:
        raise RunFailure("missing output", "the list is empty")
    taken = {"first": entries[:1], "last": entries[-1:]}.get(take or "all", entries)
    if any(isinstance(entry, list) for entry in taken):
        raise RunFailure("unreadable output", "it is a list of lists; a vector is one flat list")
    return [require_number(_spell(entry)) for entry in taken]


def top_level(path: Path, load: Loader) -> dict[str, Any]:
    """The finite numbers at the top of the file, and the short lists of them."""
    found: dict[str, Any] = {}
    room = MAX_UNNAMED_ENTRIES
    with suppress(RunFailure):  # reading a needed output reports what is wrong with the file
        data = load(path) if path.is_file() else {}
        for key, value in data.items() if isinstance(data, dict) else ():
            with suppress(RunFailure):
                if type(value) in (int, float):
                    (found[key],) = numbers(value)
                elif isinstance(value, list) and len(value) <= room and _all_numbers(value):
                    found[key] = numbers(value)
                    room -= len(value)
    return dict(islice(found.items(), MAX_OUTPUTS))


def _all_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(int(value) if isinstance(value, bool) else value)
