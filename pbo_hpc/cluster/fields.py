"""The types that a campaign file's tables are made of."""

import re
from contextlib import suppress
from datetime import time
from typing import Annotated, Any

from dask.utils import parse_bytes
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from pbo_hpc.cluster.batch import directives
from pbo_hpc.cluster.batch.times import parse_time

_OURS = "J job-name D chdir o output a array d dependency W wait wrap"
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def _duration(value: Any) -> float:
    """A bare number and "3:00" are refused: SLURM and most people read them differently."""
    text = (value.isoformat() if isinstance(value, time) else str(value)).strip().lower()
    if re.fullmatch(f"(?:{_PART})+", text):
        return sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, text))
    if "-" in text or text.count(":") == 2:
        with suppress(ValueError):
            return parse_time(text)
    raise ValueError(f'{value!r} is not a clear duration; write "90s", "1h30m" or "1-12:00:00"')


def _memory(value: Any) -> int:
    """Bytes. As in SLURM, GB means GiB."""
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMGT])(?:I?B)?", str(value).strip().upper()):
        return parse_bytes(f"{found[1]}{found[2]}iB")
    raise ValueError(f'{value!r} is not an amount of memory; write "500MB" or "32GB"')


def _word(value: str) -> str:
    if not re.fullmatch(r"[\w.,:@/+-]+", value):
        raise ValueError(f"{value!r} must be one word, of letters, digits and . , : @ / + - _")
    return value


def _directive(value: str) -> str:
    option = value.strip().removeprefix("#SBATCH").strip()
    if not re.fullmatch(r"-[^\n\r]+", option):
        raise ValueError(f'{value!r} must be one sbatch option, such as "--constraint=genoa"')
    try:
        options = directives.options([option])
    except ValueError:
        raise ValueError(f"{value!r} has a quote that is not closed") from None
    if any(each.among(_OURS) for each in options):
        raise ValueError(f"{value!r} would break how pbo finds its jobs; remove it")
    cluster = directives.cluster_in([option])
    if cluster is not None and (cluster == "all" or not re.fullmatch(r"[\w.-]+", cluster)):
        raise ValueError(f"{value!r} must name one cluster, as all jobs go to the same")
    return option


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(_duration), Field(gt=0)]
Memory = Annotated[int, BeforeValidator(_memory), Field(gt=0)]
Word = Annotated[str, AfterValidator(_word)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Directives = Annotated[
    tuple[Annotated[str, AfterValidator(_directive)], ...], BeforeValidator(_listed)
]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
