"""`--require`: the campaign's requirements, with some of them changed or added.

A given line takes the place of the campaign's limit on the same side of the same quantity. The
other limits stay, so that asking about one never drops another unnoticed.
"""

import ast
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from pbo_hpc.errors import InputError, naming
from pbo_hpc.formulas import Requirement
from pbo_hpc.formulas.syntax import conditions, parse
from pbo_hpc.views.limits import limit_of

MOST_ALTERNATIVES = 6  # each costs a fit of the model, and a colour in the plot


def merged(own: Sequence[str], given: Sequence[str]) -> list[str]:
    """The lines of `require` that hold once `given` are put in."""
    replaced = {limit for line in given for limit in _limits(line)}
    lines = []
    for line in own:
        parts = list(conditions(_tree(line)))
        kept = [ast.unparse(part) for part in parts if limit_of(part) not in replaced]
        lines += [line] if len(kept) == len(parts) else kept
    return [*lines, *given]


def alternatives(given: Sequence[str]) -> list[tuple[str, ...]]:
    """Lines that set the same limit are compared with each other. The rest hold in each case."""
    groups = defaultdict(list)
    for line in dict.fromkeys(given):
        groups[_limits(line)].append(line)
    if (count := math.prod(map(len, groups.values()))) > MOST_ALTERNATIVES:
        raise InputError(
            f"--require: these make {count} cases to compare; give at most {MOST_ALTERNATIVES}"
        )
    return list(product(*groups.values())) if given else []


def _tree(line: str) -> ast.expr:
    with naming(f"--require {line[:80]!r}"):
        return parse(line, Requirement.EXAMPLE)


def _limits(line: str) -> frozenset[tuple[str, str]]:
    return frozenset(map(limit_of, conditions(_tree(line))))
