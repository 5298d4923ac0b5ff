"""A formula over inputs, outputs and other formulas."""

import ast
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from keyword import iskeyword
from typing import Any, ClassVar, Self

import numpy as np

from pbo_hpc.errors import InputError, naming, suggest
from pbo_hpc.formulas.arithmetic import CONSTANTS, Values, evaluate, rank
from pbo_hpc.formulas.syntax import names_in, parse, substitute

MAX_FORMULAS = 500


@dataclass(frozen=True)
class Expression:
    """`key` is where the user wrote it. `outputs` are the names in it that are not inputs."""

    EXAMPLE: ClassVar[str]

    key: str
    text: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    tree: ast.expr = field(repr=False, compare=False)

    @classmethod
    def parse(
        cls,
        key: str,
        text: Any,
        inputs: Collection[str],
        formulas: Mapping[str, "Formula"] | None = None,
    ) -> Self:
        """Check the text's form, and sort its names into inputs and outputs."""
        with naming(_place(key, text)):
            named = {name: formula.tree for name, formula in (formulas or {}).items()}
            tree = substitute(parse(text, cls.EXAMPLE), named)
        names = dict.fromkeys(names_in(tree))
        own = tuple(name for name in names if name in inputs)
        outputs = tuple(name for name in names if name not in inputs and name not in CONSTANTS)
        return cls(key, text, own, outputs, tree)

    def fault(self, problem: str) -> InputError:
        return InputError(f"{_place(self.key, self.text)}: {problem}")

    @contextmanager
    def evaluating(self, values: Values) -> Iterator[None]:
        """Around arithmetic on this expression, so that its errors say what to fix."""
        with naming(_place(self.key, self.text)), np.errstate(all="ignore"):
            try:
                yield
            except KeyError as error:
                name, known = error.args[0], [key for key in values if isinstance(key, str)]
                raise InputError(
                    f"'{name}' is no input or output; {suggest(name, known)}"
                ) from None
            except (TypeError, OverflowError) as error:
                advice = "do arithmetic on numbers only, and compare a category with ==, != or in"
                raise InputError(f"it can't be worked out; {advice}") from error


@dataclass(frozen=True)
class Formula(Expression):
    EXAMPLE = 'a formula such as "drag / lift"'

    @classmethod
    def of_output(cls, key: str, name: str) -> Self:
        """The output of this name, whatever characters it has."""
        return cls(key, name, (), (name,), ast.Name(name, ast.Load()))

    def value(self, values: Values) -> np.ndarray:
        """NaN where it is undefined, as for sqrt(-1)."""
        with self.evaluating(values):
            return np.array(np.multiply(evaluate(self.tree, values), 1.0), ndmin=rank(values))


def read_formulas(texts: Mapping[str, Any], inputs: Collection[str]) -> dict[str, Formula]:
    """Named formulas, which may use each other in any order."""
    if len(texts) > MAX_FORMULAS:
        raise InputError(f"formulas: there are {len(texts)}; the limit is {MAX_FORMULAS}")
    uses = {}
    for name, text in texts.items():
        if not (isinstance(name, str) and name.isidentifier()) or iskeyword(name):
            raise InputError(f"formulas: {name!r} can't be a name; use letters, digits and _")
        if name in inputs or name in CONSTANTS:
            raise InputError(f"formulas.{name}: an input or a constant has this name; rename it")
        alone = Formula.parse(f"formulas.{name}", text, inputs)
        uses[name] = [used for used in alone.outputs if used in texts]
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        raise InputError(
            f"formulas.{circle[0]}: it uses itself ({' uses '.join(circle)}); if it is made from "
            "an output of the same name, rename one of them"
        ) from None
    formulas: dict[str, Formula] = {}
    for name in order:
        formulas[name] = Formula.parse(f"formulas.{name}", texts[name], inputs, formulas)
    return {name: formulas[name] for name in texts}


def _place(key: str, text: Any) -> str:
    shown = text[:80] + "..." if isinstance(text, str) and len(text) > 200 else text
    return f"{key} {shown!r}"
