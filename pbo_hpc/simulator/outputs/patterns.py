"""The numbers that a regular expression finds in a log.

A line with the pattern's label counts even if the group does not match its value: otherwise an
earlier value would stand in for `loss = diverged`, or for `loss = 1e-05`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from pbo_hpc.simulator.logs import lines_backwards
from pbo_hpc.simulator.numerals import (
    BREAKDOWN,
    DIVERGED,
    NUMBER,
    cut_short,
    decimal_marks,
    require_number,
    require_whole,
    to_number,
)
from pbo_hpc.simulator.outputs.search import Match, Pattern, compile_pattern, matches, run_start
from pbo_hpc.simulator.outputs.tokens import whole_number
from pbo_hpc.simulator.spec import MAX_ENTRIES, RunFailure

EARLIER_VALUES = 20  # these show the format of a value at the very end of the file
# The pieces of a regular expression that decide where its groups are.
_SYNTAX = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<\w+>|\(\?[a-zA-Z]*|[()|]", re.DOTALL)
_SCIENTIFIC = r"[-+]?\d++\.?\d*+[eEdD][-+]\d+"


@dataclass(frozen=True)
class Parts:
    """A pattern around its first group. `plain` if that group is in no other, and in no `|`."""

    before: str
    opening: str
    inside: str
    after: str
    plain: bool

    @classmethod
    def of(cls, pattern: str) -> Self:
        depth, plain = 0, True
        opening = closing = level = None
        for piece in _SYNTAX.finditer(pattern):
            if not opening and (piece[0] == "(" or piece[0].startswith("(?P<")):
                opening, level = piece, depth
            depth += piece[0].startswith("(") - (piece[0] == ")")
            if opening and not closing and depth == level:
                closing = piece
            plain &= not (piece[0] == "|" and depth == 0)
        assert opening and closing
        inside, after = pattern[opening.end() : closing.start()], pattern[closing.end() :]
        plain &= level == 0 and not after.startswith(tuple("?*+{"))
        return cls(pattern[: opening.start()], opening[0], inside, after, plain)

    @property
    def labelled(self) -> bool:
        return any(map(str.isalpha, _SYNTAX.sub("", self.before)))

    def widened(self) -> Pattern:
        """The group also takes a sign, an exponent, or a word such as NaN."""
        if self.inside in (r"\S+", r"\S*", ".+", ".*"):
            return compile_pattern(f"{self.before}{self.opening}{self.inside}){self.after}")
        sign = r"(?:(?<![\w-])[-+−](?=[\d.]))??"
        wide = rf"[ \t]*{DIVERGED}|{sign}(?:{self.inside})|{_SCIENTIFIC}"
        start = "" if self.before else run_start(f"({self.inside}){self.after}")
        return compile_pattern(f"{self.before}{start}{self.opening}{wide}){self.after}")

    def loose(self) -> Pattern:
        """Any word where the value should be. `pbo_rest` is set if the rest matches too."""
        return compile_pattern(rf"{self.before}[ \t]*(\S*)(?P<pbo_rest>{self.after})?")


def read_pattern(path: Path, pattern: str, take: str) -> list[float]:
    """The number in the first group of the first match, of the last, or of all."""
    parts = Parts.of(pattern)
    values = _values(path, parts, backwards=take != "first")
    found = list(islice(values, MAX_ENTRIES + 1 if take == "all" else 1))
    if not found:
        raise RunFailure("missing output", f"nothing matches '{pattern}'")
    (text, match), last_line = found[0], next(lines_backwards(path))
    if not last_line.endswith("\n"):
        after = match.string[match.string.index(text, max(0, match.start(1) - len(text))) :]
        after = after[len(text) :]
        if not text and "\n" not in after:
            raise cut_short(last_line)
        if re.fullmatch(r"[.eEdD]?[-+]?", after):
            earlier = found[1:] or (islice(values, EARLIER_VALUES) if take == "last" else ())
            require_whole(text + after, [each for each, _ in earlier], path.stat().st_size)
        elif take != "first" and "\n" in after and _begins_another(last_line, match):
            raise cut_short(last_line)
    texts = [text for text, _ in reversed(found)]
    marks = decimal_marks(texts) if any("," in text for text in texts) else ()
    return [require_number(text, marks) for text in texts]


def _values(path: Path, parts: Parts, backwards: bool) -> Iterator[tuple[str, Match]]:
    strict = parts.widened()
    anchored = parts.labelled or parts.before.startswith("^")
    patterns = [strict, parts.loose()] if parts.plain and anchored else [strict]
    for match in matches(path, patterns, backwards):
        if match.re is not strict and not _is_meant(match, parts, strict):
            continue
        if match[1] is None or _skips_a_line_end(match, parts, strict):
            yield "", match
        else:
            span = match.span(1)
            yield whole_number(match.string, *span, parts.before, parts.inside, parts.after), match


def _is_meant(match: Match, parts: Parts, strict: Pattern) -> bool:
    """Whether a line that only the loose pattern matches holds this output."""
    text, start = match.string, match.start()
    line_end = (text.find("\n", match.end(1)) + 1) or len(text)
    number = to_number(match[1]) is not None
    if not parts.labelled:  # a row of a table: it counts if the row above it does
        above = text.rfind("\n", 0, max(0, text.rfind("\n", 0, match.start(1)))) + 1
        same_kind = strict.match(text[above : match.start(1)].partition("\n")[0] + "\n")
        alike = same_kind and len(same_kind.string.split()) == len(text[start:line_end].split())
        return bool(number and match["pbo_rest"] is not None and above < match.start(1) and alike)
    if start and re.fullmatch(r"\w\w", text[start - 1 : start + 1]):
        return False  # the label is the end of a longer name
    assigned = re.search(r"[=:]\s*$", text[start : match.start(1)]) or match[1] in ("=", ":")
    if NUMBER.match(match[1]) and not re.match(DIVERGED, match[1]):
        if match["pbo_rest"] is None:
            return False  # the rest of the pattern tells such lines apart
        if number and not assigned and text[match.end() : line_end].strip():
            shown = text[start:line_end].strip()[:60]
            raise RunFailure("not a number", f"can't tell if '{shown}' gives the value")
        return bool(assigned or number)
    broke_down = BREAKDOWN.search(text, start, line_end) or re.search(DIVERGED, match[0])
    return bool(broke_down or assigned)


def _skips_a_line_end(match: Match, parts: Parts, strict: Pattern) -> bool:
    r"""Whether `\s*` went on to the next line, where the match before had its value at once."""
    if "\\n" in parts.before or not re.search(r"[=:][ \t]*\n", match[0]):
        return False
    earlier = strict.finditer(match.string, max(0, match.start() - 10_000), match.start())
    return any("\n" not in each[0].strip() for each in earlier)


def _begins_another(line: str, match: Match) -> bool:
    """Whether `line` starts like the matched line, numbers and padding aside."""
    start = match.string.rfind("\n", 0, match.start()) + 1
    matched = match.string[start : match.string.index("\n", match.end(1))]
    begun, whole = (re.sub(r"\s", "", NUMBER.sub("0", text)) for text in (line, matched))
    return bool(begun) and whole.startswith(begun.rstrip("eEdD+-") or begun)
