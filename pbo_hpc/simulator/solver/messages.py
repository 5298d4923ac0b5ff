"""Find the line of a solver's logs that says what went wrong."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pbo_hpc.simulator.outputs import tail

LAST_LINES = 80  # of a log: enough for a backtrace and a launcher's words after the cause
LONGEST = 300  # characters of a line

_TROUBLE = re.compile(
    r"error(?!s?\W*(0\b|[-+]?\d*\.\d))|fatal|fail(?!(ed|ures?)\W*0\b)|abort|diverg(ed|ing|ence d)"
    r"|exception|not converge|no converge|cannot|can't|could not|unable|invalid|not found|no such"
    r"|denied|segmentation|singular|not enough|negative (volume|jacobian)|\bnan\b|no licen[cs]e",
    re.I,
)
# What launchers and run-time libraries print after any failure, whatever its cause.
_GENERAL = re.compile(
    r"srun: (error: \S+ tasks? [\d,-]+:|Job step aborted|.*Terminating)|slurmstepd|\[\S+:\d+\] "
    r"|Primary job +terminated|\w+ (detected|noticed) that|.*MPI_ABORT|=   |.*BAD TERMINATION"
    r"|#\d+ |(Error termination\. )?Backtrace|(ERROR )?STOP *\d*$|Note: The following floating"
    r"|FOAM (parallel run )?(exiting|aborting)|make(\[\d+\])?: |-{5,}|.*\bwarning\b"
    r"|.*\b(no|0|without) (errors?|failures?)\b",
    re.I,
)
_HEADING = re.compile(r".*(:|FOAM FATAL.*)$")  # the cause follows in the next line
_OPEN_MPI_BOX = re.compile(r"^-{74}\n(.+?)\n-{74}$", re.M | re.S)


def is_trouble(line: str) -> bool:
    return bool(_TROUBLE.search(line))


def complaint(logs: Sequence[Path]) -> str:
    """The last line that names trouble, from the first log that has one; or else nothing."""
    for lines in map(_lines, logs):
        if "Traceback (most recent call last):" in lines:
            return next((line for line in lines[::-1] if not _GENERAL.match(line)), "")[:LONGEST]
        lines = [line for line in lines if not _GENERAL.match(line)]
        if troubled := [index for index, line in enumerate(lines) if is_trouble(line)]:
            last = troubled[-1]
            first = last - 1 if last - 1 in troubled else last  # a cause, then "giving up"
            end = last + 2 if _HEADING.match(lines[last]) else last + 1
            return " ".join(dict.fromkeys(line[:LONGEST] for line in lines[first:end]))
    return ""


def explanation(logs: Sequence[Path]) -> str:
    """The `complaint`, or else the last words of the solver, or else those of its launcher."""
    return complaint(logs) or next(_last_words(logs), "")[:LONGEST]


def _last_words(logs: Sequence[Path]) -> Iterator[str]:
    errors, *others = ([*reversed(_lines(log))] for log in logs)
    yield from (line for line in errors if not _GENERAL.match(line))
    yield from (line for line in errors if re.search(r"signal \d+", line))
    for lines in others:
        yield from (line for line in lines if not _GENERAL.match(line))
    yield from errors


def _lines(log: Path) -> list[str]:
    """Those with words. Of each message that Open MPI draws a box around, the first paragraph."""
    text = tail(log, LAST_LINES)
    text = _OPEN_MPI_BOX.sub(lambda box: box[1].partition("\n\n")[0].replace("\n", " "), text)
    return [line.strip() for line in text.splitlines() if re.search(r"[^\W\d_]{2}", line)]
