"""The tables of campaign.toml, and plain words for what is wrong with one."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, StrictInt, ValidationError

from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.fields import Count, Duration, Lines, Memory, Section
from pbo_hpc.errors import suggest
from pbo_hpc.space.fidelity import EXAMPLE

MAX_PARALLEL = 1000
_BY_NAME = ("outputs", "fidelity")  # these hold a table for each of the user's names

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Name = Annotated[str, BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)]


def _tolerance(value: Any) -> float | str:
    """A width as a number, or a share of the profile's value as text such as "2%"."""
    text = str(value).strip()
    with suppress(ValueError):
        if 0 < (number := float(text.removesuffix("%"))) < math.inf:
            return f"{number:.12g}%" if text.endswith("%") else number
    raise ValueError(f'give a width above 0, such as 0.5, or a share such as "2%", not {value!r}')


def _transient(value: Any) -> list[str | int]:
    signs = value if isinstance(value, list | tuple) else [value]
    for sign in signs:
        if isinstance(sign, str) and sign.strip():
            try:
                re.compile(sign)
            except re.error as error:
                raise ValueError(f"'{sign}' is not a regular expression ({error})") from None
        elif type(sign) is not int or not 0 < sign < 256:
            raise ValueError(
                "give patterns of the log, or exit codes from 1 to 255, such as "
                f'["licen[cs]e", 75], not {sign!r}'
            )
    return list(signs)


class Plan(Section):
    runs: StrictInt
    parallel: Annotated[int, Field(ge=1, le=MAX_PARALLEL)] = 1
    initial: int | None = None
    seed: int = 0
    method: Name = "auto"
    surrogate: Name = "auto"
    core_hours: Positive | None = None
    tolerance: Annotated[Any, BeforeValidator(_tolerance)] = None
    keep_draws: bool = False


class Objective(Section):
    minimize: str | None = None
    maximize: str | None = None
    require: Lines = ()
    unit: str = ""


class SuccessTable(Section):
    pattern: str
    file: str = "stdout"


class SimulatorTable(Section):
    command: str | None = None
    function: str | None = None
    case: str | None = None
    templates: Lines = ()
    link: Lines = ()
    keep: Lines | None = None
    timeout: Duration | None = None
    success: Annotated[
        SuccessTable | None,
        BeforeValidator(
            lambda text: {"pattern": re.escape(text)} if isinstance(text, str) else text
        ),
    ] = None
    transient: Annotated[tuple[str | int, ...], BeforeValidator(_transient)] = ()
    post: str | None = None


class OutputTable(Section):
    file: str = "results.json"
    column: str | int | None = None
    mean_of_last: Annotated[int, Field(ge=1)] = 1
    pattern: str | None = None
    key: str | None = None
    take: Literal["first", "last", "all"] | None = None
    unit: str = ""
    range: Any = None


class FidelityTable(Section):
    values: list[Any]
    cost: list[Any] | None = None
    unit: str = ""
    timeout: list[Duration] | None = None
    cores: list[Count] | None = None
    memory: list[Memory] | None = None
    nodes: list[Count] | None = None


class CampaignFile(Section):
    campaign: Plan
    control: dict[str, Any]
    inputs: dict[str, Any]
    objective: Objective
    simulator: SimulatorTable
    outputs: dict[str, OutputTable] = Field(default_factory=dict)
    formulas: dict[str, Any] = Field(default_factory=dict)
    fidelity: dict[str, FidelityTable] = Field(default_factory=dict)
    slurm: Site | None = None


def explain(error: ValidationError) -> str:
    """One message. A misspelt key comes first, since it also makes the right one missing."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = [str(part) for part in fault["loc"] if not isinstance(part, int)]
    path = path[:3] if path[0] in _BY_NAME else path
    where = ".".join(path)
    match fault["type"]:
        case "extra_forbidden":
            return f"{where}: unknown key; {_hint(path)}"
        case "missing":
            table = f"[{where}] table" if len(path) == 1 else f"key under [{'.'.join(path[:-1])}]"
            return f"{where}: missing; add this {table}"
        case "value_error":
            return f"{where}: {fault['ctx']['error']}"
        case "model_type" if path[0] == "fidelity":
            return f"{where}: give a name and its levels, the finest last, as in {EXAMPLE}"
        case "list_type" if path[0] == "fidelity":
            return f"{where}: give a list, with one entry for each level, not {fault['input']!r}"
        case "model_type" | "dict_type":
            return f"{where}: must be a table of keys and values, not {fault['input']!r}"
    return f"{where}: {fault['msg'].replace('Input should', 'must')}, not {fault['input']!r}"


def _hint(path: list[str]) -> str:
    *tables, key = path
    model: type[BaseModel] = CampaignFile
    for table in tables[:1] if tables and tables[0] in _BY_NAME else tables:
        model = _table_in(model, table) or model
    for table in () if model is FidelityTable else CampaignFile.model_fields:
        other = _table_in(CampaignFile, table)
        if other and table not in _BY_NAME and key in other.model_fields:
            return f"it belongs under [{table}]"
    return suggest(key, model.model_fields)


def _table_in(model: type[BaseModel], name: str) -> type[BaseModel] | None:
    kind = model.model_fields[name].annotation
    kinds = (each for each in (kind, *get_args(kind)) if isinstance(each, type))
    return next((each for each in kinds if issubclass(each, BaseModel)), None)
