"""An example campaign's simulator as a plain Python function, for references and baselines."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from pbo_hpc.campaign.config.load import load
from pbo_hpc.problem import Outputs, Problem
from pbo_hpc.simulator import case
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import RunFailure, Simulator
from pbo_hpc.space import Space
from pbo_hpc.store.home import Home

CAMPAIGNS = Path(__file__).parent.parent / "campaigns"


@dataclass(frozen=True)
class Example:
    """The ranges, deck and output rules of one campaign."""

    folder: Path
    problem: Problem
    simulator: Simulator

    @classmethod
    def in_folder(cls, folder: Path) -> "Example":
        campaign = load(folder, Home(folder), local=True)
        return cls(folder, campaign.problem, campaign.simulator)

    @property
    def space(self) -> Space:
        return self.problem.space

    def run(self, point: Mapping[str, Any]) -> float | None:
        """The objective at one point in the user's units, or None if the run fails."""
        return self.value(point, self.outputs(point))

    def slope(self, point: Mapping[str, Any], name: str, step: float) -> float:
        """The objective's central difference by one input."""
        above, below = (self.run({**point, name: point[name] + h}) for h in (step, -step))
        return (above - below) / (2 * step)

    def value(self, point: Mapping[str, Any], outputs: Outputs | None) -> float | None:
        inputs = {name: point[name] for name in self.space.names}
        run = SimpleNamespace(inputs=inputs, outputs=outputs)
        return None if outputs is None else self.problem.value(run)

    def feasible(self, point: Mapping[str, Any], outputs: Outputs | None) -> bool:
        run = SimpleNamespace(inputs=point, outputs=outputs)
        return outputs is not None and not self.problem.broken(run)

    def outputs(self, point: Mapping[str, Any]) -> Outputs | None:
        """None if the run fails."""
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
            return None if process.returncode else outputs
