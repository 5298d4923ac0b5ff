"""Read a campaign's folder into checked values."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from pydantic import ValidationError

from pbo_hpc.campaign.config.levels import Level, read_levels, shared_site
from pbo_hpc.campaign.config.schema import CampaignFile, Plan, explain
from pbo_hpc.campaign.config.spelling import check_spelling
from pbo_hpc.campaign.model import rebuild
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.errors import InputError, naming
from pbo_hpc.files import CAMPAIGN
from pbo_hpc.problem import Problem
from pbo_hpc.simulator import case
from pbo_hpc.simulator.spec import Simulator
from pbo_hpc.space import Space
from pbo_hpc.store.home import Home

MAX_FILE_BYTES = 1 << 20

_RESERVED = (*case.RUN_NAMES, "status", "reason")
_RECORDED = ("pbo_hpc", "numpy", "scipy", "numba", "distributed", "zarr")


@dataclass(frozen=True)
class Campaign:
    """`site` is None on this machine alone. `settings` is what the ledger records.

    `site` and the simulator's timeout are enough for a run of any of the `levels`.
    """

    folder: Path
    home: Home
    plan: Plan
    problem: Problem
    initial: int
    simulator: Simulator
    site: Site | None
    settings: dict[str, Any]
    levels: tuple[Level, ...]

    @property
    def file(self) -> Path:
        return self.folder / CAMPAIGN

    @property
    def space(self) -> Space:
        return self.problem.space

    def level(self, inputs: Mapping[str, Any]) -> Level:
        return self.levels[self.space.level(inputs)]

    def scripts(self, tag: str | None = None) -> Scripts | None:
        if self.site is None:
            return None
        return Scripts(self.site, tag or self.home.tag(), self.folder, self.plan.parallel)

    def check_simulator(self) -> None:
        """On a cluster, set-up lines may provide the program, so only a run can tell."""
        with naming(self.file):
            at_hand = not (self.site and self.site.setup)
            case.check(self.simulator, self.folder, self.space.names, look_for_program=at_hand)
            check_spelling(self.problem, self.simulator, self.folder)


def load(folder: Path, home: Home, local: bool = False) -> Campaign:
    file = folder / CAMPAIGN
    if not file.is_file():
        raise InputError(f"{file} does not exist. `pbo init {folder}` writes one.")
    with naming(file):
        source, tables = _read(file)
        settings = _settings(tables)
        try:
            optimizer = rebuild(settings)
        except InputError as error:
            in_plan = str(error).partition(":")[0] in Plan.model_fields
            raise InputError(f"campaign.{error}" if in_plan else str(error)) from None
        problem = optimizer.problem
        _check_names(problem.space, [*problem.needed(), *tables.outputs], [*problem.formulas])
        levels = read_levels(tables)
    versions = {"python": python_version(), **{name: version(name) for name in _RECORDED}}
    settings |= {"name": folder.name, "source": source, "versions": versions}
    levels = tuple(replace(level, site=None) for level in levels) if local else levels
    site, longest = shared_site(levels), max(level.timeout or 0.0 for level in levels)
    simulator = replace(_simulator(settings, problem), timeout=longest or None)
    return Campaign(
        folder, home, tables.campaign, problem, optimizer.initial, simulator, site, settings, levels
    )


def _read(file: Path) -> tuple[str, CampaignFile]:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError("over the limit of 1 MB; bring earlier runs in with `pbo import`")
    try:
        source = file.read_text(encoding="utf-8-sig")
        return source, CampaignFile.model_validate(tomllib.loads(source))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"this is not valid TOML: {error}. Text needs quotes, a pattern needs single quotes, "
            "and a number needs a digit on both sides of its decimal point."
        ) from None
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _settings(tables: CampaignFile) -> dict[str, Any]:
    """Plain values. Pydantic's JSON has no infinity, which the ledger's keeps for a `range`."""
    as_written = {name: getattr(tables, name) for name in ("control", "inputs", "formulas")}
    outputs = {name: rule.model_dump() for name, rule in tables.outputs.items()}
    checked = tables.model_dump(mode="json", exclude={*as_written, "outputs"})
    return checked | as_written | {"outputs": outputs}


def _simulator(settings: dict[str, Any], problem: Problem) -> Simulator:
    needed, instead = problem.needed(), problem.needed({problem.objective: None})
    in_formulas = (name for formula in problem.formulas.values() for name in formula.outputs)
    stated = ("control", "inputs", "fidelity", "outputs", "formulas", "objective")
    return Simulator.from_json(
        {
            **settings["simulator"],
            "outputs": settings["outputs"],
            "needed": needed,
            "instead": instead if instead != needed else [],
            "optional": [name for name in dict.fromkeys(in_formulas) if name not in needed],
            "problem": {table: settings[table] for table in stated},
        }
    )


def _check_names(space: Space, outputs: list[str], formulas: list[str]) -> None:
    levels = [space.fidelity.name] if space.fidelity else []
    tables = {"fidelity": levels, "inputs": space.names, "outputs": outputs, "formulas": formulas}
    for table, names in tables.items():
        for name in names:
            if name in _RESERVED:
                raise InputError(f"{table}.{name}: pbo uses this name itself; choose another")
    for name in outputs:
        if name in space.names:
            raise InputError(f"outputs.{name}: an input has this name too; rename one of them")
