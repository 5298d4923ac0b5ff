"""The model's steps: the profile of each, and the chains, candidates and draws of the newest.

All of it can be computed again from the ledger, so damage here costs time and never a run.
"""

import hashlib
import json
import math
import shutil
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from pbo_hpc import files
from pbo_hpc.store.format import BAND, PROFILE_BLOCK, create_profiles
from pbo_hpc.store.home import Home
from pbo_hpc.store.runs import Run
from pbo_hpc.store.table import MAX_WIDTH, AppendOnlyTable, Damage, create_group, reading

Arrays = Mapping[str, np.ndarray]

DIMENSIONS = {
    "candidates": ["candidate", "column"],
    "draws": ["draw", "candidate"],
    "minima": ["profile_draw", "slice"],
    "minimizers": ["minimizer_draw", "slice", "column"],
}


@dataclass(frozen=True)
class Step:
    """One fit of the model to `runs` results, whose `digest` tells whether it is still current.

    `profile` holds the columns of `ProfileOptimizer.profile`, in order, with None for NaN.
    `outliers` are the numbers of the runs left out of the fit, as no other run bears them out.
    A step that is not `final` is a decision's rough estimate, which only live displays show.
    `rejected` names the derivatives that the model does without, each with the reason.
    `unused_levels` are the coarse levels that it does without.
    """

    number: int
    runs: int
    digest: str
    profile: dict[str, list[Any]]
    weights: dict[str, float]
    outliers: list[int] = field(default_factory=list)
    final: bool = True
    rejected: dict[str, str] = field(default_factory=dict)
    unused_levels: list[Any] = field(default_factory=list)

    def band(self) -> np.ndarray:
        """Rows of control values, the profile, and the band's lower and upper edges."""
        return np.array(list(self.profile.values())[: len(BAND)], dtype=float)

    def widest(self) -> tuple[float, float]:
        """The band's largest width and its control value; NaN if nothing is feasible."""
        control, _, lower, upper = self.band()
        if np.isnan(upper - lower).all():
            return math.nan, math.nan
        at = np.nanargmax(upper - lower)
        return float(upper[at] - lower[at]), float(control[at])


def digest(settings: Mapping[str, Any], results: Sequence[Run]) -> str:
    """A fingerprint of all that a profile depends on."""
    problem = [settings[table] for table in ("control", "inputs", "objective")]
    model = [settings["campaign"][key] for key in ("seed", "method", "surrogate")]
    data = [(run.number, run.status, run.outputs) for run in results]
    ranges = {name: rule.get("range") for name, rule in (settings["outputs"] or {}).items()}
    optional = [
        settings.get("formulas"),
        [table["values"] for table in (settings.get("fidelity") or {}).values()],
        {name: ends for name, ends in ranges.items() if ends},
        [run.number for run in results if run.trusted],
    ]
    described = [problem, model, data, *filter(None, optional)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


class Steps:
    def __init__(self, home: Home) -> None:
        self._folder = home.state / "steps"
        self._profiles = home.state / "profiles"

    def numbers(self) -> list[int]:
        """The steps whose arrays are kept."""
        return sorted(int(name) for name in files.listing(self._folder) if name.isdigit())

    def newest(self) -> Step | None:
        return self.read(numbers[-1]) if (numbers := self.numbers()) else None

    def read(self, number: int) -> Step:
        with reading(path := self._folder / str(number) / "zarr.json"):
            attributes = json.loads(path.read_bytes())["attributes"]
            if attributes["checksum"] != _checksum(attributes["step"]):
                raise Damage(path)
            return Step(**attributes["step"])

    def arrays(self, number: int, part: str) -> dict[str, np.ndarray]:
        """A step's "chains" or its "posterior" (the arrays in `DIMENSIONS`)."""
        folder = self._folder / str(number) / part
        with reading(folder / "zarr.json"):
            checksums = files.read_json(folder / "zarr.json")["attributes"]["checksums"]
        arrays = {}
        for name, checksum in checksums.items():
            with reading(folder / name):
                arrays[name] = np.asarray(zarr.open_array(folder / name, mode="r")[...])
            if _checksum(arrays[name]) != checksum:
                raise Damage(folder / name)
        return arrays

    def chains(self) -> Arrays:
        """The newest step's. Empty if they are damaged, or a live controller has just moved on."""
        if numbers := self.numbers():
            with suppress(Damage):
                return self.arrays(numbers[-1], "chains")
        return {}

    def history(self) -> dict[str, np.ndarray]:
        """`runs` by step, and the rows of `Step.band` by step and slice, padded with NaN."""
        if (
            not self._profiles.exists()
            or not (table := AppendOnlyTable(self._profiles, PROFILE_BLOCK)).rows
        ):
            return {"runs": np.empty(0)} | {name: np.empty((0, 0)) for name in BAND}
        return {
            name: np.concatenate([table.read(name, rows) for rows in table.blocks()])
            for name in ("runs", *BAND)
        }

    def save(self, step: Step, chains: Arrays, posterior: Arrays, keep_older: bool) -> None:
        draft = self._folder.parent / f"step{files.DRAFT}"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        described = asdict(step)
        create_group(draft, step=described, checksum=_checksum(described))
        _write(draft / "chains", chains, {})
        _write(draft / "posterior", posterior, DIMENSIONS)
        draft.rename(self._folder / str(step.number))
        band = {name: row[None, :MAX_WIDTH] for name, row in zip(BAND, step.band(), strict=True)}
        AppendOnlyTable(self._profiles, PROFILE_BLOCK).append(runs=np.array([step.runs]), **band)
        if not keep_older:
            for number in self.numbers()[:-2]:  # a reader may still be in the last but one
                self._discard(self._folder / str(number))

    def mend(self) -> list[str]:
        """Set aside what is damaged, so that it is computed again. Returns the files' names."""
        damaged = []
        try:
            self.history()
        except Damage as damage:
            damaged.append(str(damage.path))
            self._discard(self._profiles)
        if not self._profiles.exists():
            create_profiles(self._profiles)
        for number in reversed(self.numbers()):
            try:
                self.read(number)
                self.arrays(number, "chains")
                self.arrays(number, "posterior")
                break
            except Damage as damage:
                damaged.append(str(damage.path))
                self._discard(self._folder / str(number))
        return damaged

    def _discard(self, folder: Path) -> None:
        bin_ = self._folder.parent / f"old{files.DRAFT}"
        shutil.rmtree(bin_, ignore_errors=True)
        shutil.rmtree(folder.rename(bin_), ignore_errors=True)


def _write(folder: Path, arrays: Arrays, dimensions: Mapping[str, list[str]]) -> None:
    checksums = {name: _checksum(values) for name, values in arrays.items()}
    group = create_group(folder, checksums=checksums)
    for name, array in arrays.items():
        values = np.asarray(array)
        group.create_array(
            name,
            data=values,
            chunks=tuple(max(size, 1) for size in values.shape),
            compressors=None,
            dimension_names=dimensions.get(name, [f"{name}_{k}" for k in range(values.ndim)]),
        )


def _checksum(value: Any) -> int:
    plain = isinstance(value, dict)
    return zlib.crc32(json.dumps(value).encode() if plain else np.asarray(value).tobytes())
