"""An example campaign's simulator as a plain Python function, for references and baselines."""

import json
import subprocess
import tempfile
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pbo_hpc.simulator import case
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import Output, RunFailure, Simulator, Success
from pbo_hpc.space import Space

CAMPAIGNS = Path(__file__).parent.parent / "campaigns"


@dataclass(frozen=True)
class Example:
    """The ranges, deck and output rules of one campaign."""

    folder: Path
    space: Space
    simulator: Simulator

    @classmethod
    def in_folder(cls, folder: Path) -> "Example":
        settings = tomllib.loads((folder / "campaign.toml").read_text())
        table, objective = settings["simulator"], settings["objective"]
        simulator = Simulator(
            command=table.get("command"),
            function=table.get("function"),
            case=table.get("case"),
            templates=tuple(table.get("templates", ())),
            success=Success(table["success"]) if "success" in table else None,
            outputs={key: Output(**rule) for key, rule in settings.get("outputs", {}).items()},
            needed=(objective.get("minimize") or objective["maximize"],),
        )
        return cls(folder, Space.from_specs(settings["control"], settings["inputs"]), simulator)

    def run(self, point: Mapping[str, Any]) -> float | None:
        """The objective at one point in the user's units, or None if the run fails."""
        with tempfile.TemporaryDirectory() as name:
            run_dir = Path(name)
            (run_dir / "inputs.json").write_text(json.dumps(dict(point)))
            command = case.prepare(self.simulator, self.folder, run_dir, point)
            with (run_dir / "stdout").open("w") as log:
                process = subprocess.run(["bash", "-c", command], cwd=run_dir, stdout=log)
            try:
                outputs = read_outputs(self.simulator, run_dir)
            except RunFailure:
                return None
            return None if process.returncode else outputs[self.simulator.needed[0]]
