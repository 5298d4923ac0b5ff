"""Search a log of any size with a user's regular expression, in bounded memory and time."""

import re
import signal
import threading
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path

from pbo_hpc.simulator import logs
from pbo_hpc.simulator.spec import RunFailure

LONGEST_MATCH = 1 << 16
SECONDS_A_BLOCK = 5.0  # of processor time; an ordinary pattern takes a hundredth of it

Match = re.Match[str]
Pattern = re.Pattern[str]

# A pattern that begins with a repeated class, as (\S+) does.
_LEADING_RUN = re.compile(
    r"(?:\((?:\?P<\w+>|\?:)?)?(\\[sSdDwW]|\.|\[(?:\\.|[^\]])+\])(?:\+|(?<=\.)\*)"
)


def compile_pattern(pattern: str) -> Pattern:
    return re.compile(run_start(pattern) + pattern, re.MULTILINE)


def run_start(pattern: str) -> str:
    r"""If `\S+` fails at the start of a word, it fails further in too. This skips those places.

    This makes the time on a long line grow with its length, and not with the square of it.
    """
    run = _LEADING_RUN.match(pattern)
    if run and not re.search(r"\||\)[?*{]|\\[1-9]|\(\?P=", pattern):
        return f"(?<!{run[1]}{{32}})"
    return ""


def matches(path: Path, patterns: Sequence[Pattern], backwards: bool) -> Iterator[Match]:
    """In the order of the file, or against it. One match may span lines, up to LONGEST_MATCH.

    A match of a later pattern counts only if it overlaps none of the first pattern.
    """
    for block, following in _windows(path, backwards):
        first, *others = (_find(pattern, block, following) for pattern in patterns)
        ends = [match.end() for match in first]
        # The only match that can overlap `m` first is the one that ends next after its start.
        nearest = ((m, bisect(ends, m.start())) for m in chain(*others))
        free = [m for m, k in nearest if k == len(first) or first[k].start() >= m.end()]
        found = sorted([*first, *free], key=lambda match: match.start())
        yield from reversed(found) if backwards else found


def contains(path: Path, pattern: str) -> bool:
    """Whether the file has `pattern`, as it is typed or as a regular expression."""
    readings = dict.fromkeys([re.escape(pattern), pattern])
    return any(next(matches(path, [compile_pattern(each)], True), None) for each in readings)


def _find(pattern: Pattern, block: str, following: str) -> list[Match]:
    with _time_limit():
        found = pattern.finditer(block + following)
        return [match for match in found if match.start() < len(block)]


@contextmanager
def _time_limit() -> Iterator[None]:
    """Only a signal can interrupt `re`, and only the main thread gets signals."""

    def give_up(*_: object) -> None:
        raise RunFailure(
            "unreadable output",
            "the pattern takes too long on this file; begin it with fixed text, and repeat no "
            "group that holds a * or +",
        )

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_A_BLOCK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)


def _windows(path: Path, backwards: bool) -> Iterator[tuple[str, str]]:
    """Each block, and the text after it that a match may reach into."""

    def start_of(text: str) -> str:
        return text[: text.find("\n", LONGEST_MATCH) + 1 or 2 * LONGEST_MATCH]

    if backwards:
        following = ""
        for block in logs.blocks_backwards(path):
            yield block, following
            following = start_of(block + following)
    else:
        for block, after in pairwise(chain(logs.blocks(path), [""])):
            yield block, start_of(after)
