"""Lengths of time in SLURM's notation."""

import math
import re


def parse_time(text: str) -> float:
    """Seconds in M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not found:
        raise ValueError(f"{text!r} is not a SLURM time")
    fields = [int(field) for field in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(fields) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(map(math.prod, zip(fields, units, strict=False)))


def format_time(seconds: float) -> str:
    """SLURM keeps limits in whole minutes, so this rounds up as it would."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours // 24}-{hours % 24:02d}:{minutes:02d}:00"
