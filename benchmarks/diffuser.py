"""The diffuser campaign against NSGA-II on length and loss, at the same 150 runs of SU2.

`python -m benchmarks.diffuser` runs NSGA-II, carrying on from the runs in its table.
`python -m benchmarks.diffuser DIR` takes a finished campaign, verifies it at nine lengths, prints
the comparison and draws docs/diffuser-nsga2.png.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize

import pbo_hpc
from benchmarks.solvers import CAMPAIGNS, Example
from pbo_hpc.views.plots.style import AMBER, BAND_ALPHA, BLUE, INK

EXAMPLE = Example.in_folder(CAMPAIGNS / "diffuser")
NSGA2_RUNS = Path(__file__).parent / "data" / "diffuser_nsga2.csv"
VERIFIED = NSGA2_RUNS.with_name("diffuser_verified.csv")
FIGURE = CAMPAIGNS.parent / "docs" / "diffuser-nsga2.png"
POPULATION, GENERATIONS = 15, 10
LENGTHS = [2.6, 3.4, 4.2, 5.0, 5.8, 6.6, 7.4, 8.2, 9.0]


class LengthAndLoss(ElementwiseProblem):
    """Both objectives on the unit cube. A failed run is infeasible. Stored runs are replayed."""

    def __init__(self) -> None:
        super().__init__(n_var=EXAMPLE.space.dim, n_obj=2, n_ieq_constr=1, xl=0.0, xu=1.0)
        self.rows = pd.read_csv(NSGA2_RUNS).to_dict("records") if NSGA2_RUNS.exists() else []
        self.count = 0

    def _evaluate(self, unit: np.ndarray, out: dict) -> None:
        (point,) = EXAMPLE.space.decode(unit[None])
        if self.count == len(self.rows):
            self.rows.append(point | {"loss": EXAMPLE.run(point) or np.nan})
            pd.DataFrame(self.rows).to_csv(NSGA2_RUNS, index=False)
        row = self.rows[self.count]
        if not np.allclose([row[name] for name in point], list(point.values())):
            raise SystemExit(f"{NSGA2_RUNS} is from another search; delete it to start again")
        self.count += 1
        out["F"] = [row["length"], np.nan_to_num(row["loss"], nan=1.0)]
        out["G"] = [float(np.isnan(row["loss"]))]


def run_nsga2() -> None:
    minimize(LengthAndLoss(), NSGA2(pop_size=POPULATION), ("n_gen", GENERATIONS), seed=1)


def verify(folder: str) -> pd.DataFrame:
    """The profile at LENGTHS before verifying, beside what SU2 gives for its settings."""
    campaign = pbo_hpc.open_campaign(folder)
    table = campaign.profile(at=LENGTHS)
    command = [sys.executable, "-m", "pbo_hpc", "verify", folder, "--at", *map(str, LENGTHS)]
    subprocess.run(command, check=True)
    names = list(EXAMPLE.space.names)
    runs = campaign.runs().drop_duplicates(names)
    return table.merge(runs[[*names, "loss"]].rename(columns={"loss": "verified"}), how="left")


def draw(profile: pd.DataFrame, table: pd.DataFrame, rival: pd.DataFrame) -> None:
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="length (inlet half-heights)", ylabel="loss coefficient")
    band = profile["length"], profile["loss_lower"], profile["loss_upper"]
    axes.plot(profile["length"], profile["loss"], color=BLUE, label="profile")
    axes.fill_between(*band, color=BLUE, alpha=BAND_ALPHA, linewidth=0, label="95% band")
    axes.plot(table["length"], table["verified"], "D", color=INK, ms=4, label="verified designs")
    axes.plot(rival["length"], rival["loss"], ".", color=AMBER, alpha=0.5, label="NSGA-II runs")
    front = rival["length"], rival["loss"].cummin()
    axes.step(*front, where="post", color=AMBER, label="NSGA-II best at this length or shorter")
    axes.set(xlim=(1.9, 9.1), ylim=(0.9 * profile["loss_lower"].min(), 0.07))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(FIGURE, dpi=150)


def compare(folder: str) -> None:
    campaign = pbo_hpc.open_campaign(folder)
    if (campaign.runs()["origin"] == "verify").any():
        raise SystemExit(f"{folder} has verifying runs already, which would count in its favour")
    profile = campaign.profile()
    rival = pd.read_csv(NSGA2_RUNS).dropna().sort_values("length")
    table = verify(folder)
    table["nsga2"] = [rival["loss"][rival["length"] <= length].min() for length in LENGTHS]
    table.round(6).to_csv(VERIFIED, index=False)
    draw(profile, table, rival)
    print(table.round(4).to_string(index=False))
    print("at least as good as NSGA-II:", (table["verified"] <= table["nsga2"]).sum())
    print(
        "the same, taking shorter designs too:",
        (table["verified"].cummin() <= table["nsga2"]).sum(),
    )
    print("in the band:", table["verified"].between(table["loss_lower"], table["loss_upper"]).sum())


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else run_nsga2()
