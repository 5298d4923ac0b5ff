"""An example campaign's simulator as a plain Python function, for references and baselines."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pbo_hpc.campaign.config.load import load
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
    space: Space
    simulator: Simulator

    @classmethod
    def in_folder(cls, folder: Path) -> "Example":
        campaign = load(folder, Home(folder), local=True)
        return cls(folder, campaign.space, campaign.simulator)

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
