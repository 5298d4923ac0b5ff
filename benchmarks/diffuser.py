"""Verify finished campaigns of the diffuser, and compare them with each other and with NSGA-II.

`python -m benchmarks.diffuser DIR...` verifies each campaign at nine lengths, and stores the result
under its folder's name and its seed. It then prints all stored results, and draws each campaign's
lowest seed in docs/diffuser-campaigns.png.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import pbo_hpc
from benchmarks.diffuser_checks import DATA, PLAIN
from benchmarks.report import markdown
from benchmarks.solvers import CAMPAIGNS
from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.plots.style import AMBER, BAND_ALPHA, BLUE, INK

VERIFIED = DATA / "verified.csv"
FIGURE = CAMPAIGNS.parent / "docs" / "diffuser-campaigns.png"
TRIAL = ["campaign", "seed"]
LENGTHS = [2.6, 3.4, 4.2, 5.0, 5.8, 6.6, 7.4, 8.2, 9.0]


def verify(folder: Path) -> pd.DataFrame:
    """The profile at LENGTHS before verifying, beside what SU2 gives for its settings."""
    campaign, names = pbo_hpc.open_campaign(folder), list(PLAIN.space.names)
    if "verify" in set(campaign.runs().query("status == 'done'")["origin"]):
        raise SystemExit(f"{folder} has verifying runs already, which would count in its favour")
    table = campaign.profile(at=LENGTHS)
    command = [sys.executable, "-m", "pbo_hpc", "verify", folder, "--local", "--at"]
    subprocess.run([*command, *map(str, LENGTHS)], check=True)
    runs, keys = pbo_hpc.open_campaign(folder).runs(), table.filter([*names, "rows"]).columns
    verified = runs.drop_duplicates(keys)[[*keys, "loss"]].rename(columns={"loss": "verified"})
    table = table.merge(verified, how="left").assign(
        campaign=folder.resolve().name, seed=Ledger(Home(folder)).settings["campaign"]["seed"]
    )
    return table[[*TRIAL, *names, "loss", "loss_lower", "loss_upper", "verified"]]


def nsga2_fronts() -> pd.DataFrame:
    """For each seed, the least loss at each length or a shorter one."""
    runs = pd.read_csv(DATA / "nsga2.csv")
    fronts = {at: runs[runs["length"] <= at].groupby("seed")["loss"].min() for at in LENGTHS}
    return pd.DataFrame(fronts).T


def summary(table: pd.DataFrame, fronts: pd.DataFrame) -> pd.DataFrame:
    best = table.groupby("length")["verified"].transform("min")
    rival = fronts.min(axis=1).fillna(float("inf"))[table["length"]].to_numpy()
    scores = {
        "band's width": table["loss_upper"] - table["loss_lower"],
        "profile over the best campaign's": table["loss"] / best,
        "verified loss": table["verified"],
        "over the best campaign's": table["verified"] / best,
        "verified in the band": table["verified"].between(table["loss_lower"], table["loss_upper"]),
        "best campaign's in the band": best.between(table["loss_lower"], table["loss_upper"]),
        "below every NSGA-II front": table["verified"] < rival,
    }
    return table[TRIAL].assign(**scores).groupby(TRIAL).mean().reset_index()


def draw(table: pd.DataFrame, fronts: pd.DataFrame) -> None:
    lowest = table["seed"] == table.groupby("campaign")["seed"].transform("min")
    campaigns = table[lowest].groupby("campaign")
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    (panels,) = figure.subplots(1, len(campaigns), sharey=True, squeeze=False)
    for axes, (name, rows) in zip(panels, campaigns, strict=True):
        band = rows["length"], rows["loss_lower"], rows["loss_upper"]
        axes.plot(rows["length"], rows["loss"], color=BLUE, label="profile")
        axes.fill_between(*band, color=BLUE, alpha=BAND_ALPHA, linewidth=0, label="95% band")
        axes.plot(rows["length"], rows["verified"], "D", color=INK, ms=4, label="verified designs")
        lines = axes.plot(fronts, color=AMBER, linewidth=1)
        lines[0].set_label("NSGA-II's front, by seed")
        axes.set(title=name, xlabel="length (inlet half-heights)", ylim=(0, 0.07))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("loss coefficient")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(FIGURE, dpi=130)


def main(folders: list[str]) -> None:
    for folder in folders:
        tables = [pd.read_csv(VERIFIED)] if VERIFIED.exists() else []
        table = pd.concat([*tables, verify(Path(folder))])
        table = table.drop_duplicates([*TRIAL, "length"], keep="last").sort_values(
            [*TRIAL, "length"]
        )
        table.to_csv(VERIFIED, index=False, float_format="%.6g")
    table, fronts = pd.read_csv(VERIFIED), nsga2_fronts()
    draw(table, fronts)
    losses = table.pivot_table(index="length", columns="campaign", values="verified")
    print(markdown(losses.join(fronts.add_prefix("NSGA-II, seed ")).reset_index()))
    print(markdown(summary(table, fronts)))


if __name__ == "__main__":
    main(sys.argv[1:])
