"""The accuracy benchmark's tables and plot, from its trials."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks.problems import DATA, PROBLEMS
from benchmarks.trial import METHODS

PEERS = ["paper-gp", "paper-dgp", "botorch"]
RATIOS = {"rmse": "RMSE", "regret": "regret", "interval_score": "interval score"}
COLUMNS = {
    "seeds": ("seed", "count"),
    "rmse": ("rmse", "median"),
    "deviation": ("deviation", "median"),
    "width": ("width", "median"),
    "coverage": ("coverage", "mean"),
    "interval_score": ("interval_score", "median"),
    "regret": ("regret", "median"),
    "seconds": ("seconds", "median"),
}
GROUPS = {
    group: [name for name, problem in PROBLEMS.items() if problem.group == group]
    for group in ("core", "extra")
}
PLOTTED = {"default": "#0072b2", "paper-gp": "#e69f00", "paper-dgp": "#009e73", "lhs": "#999999"}


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    """One row for each problem, method and number in flight."""
    ordered = trials.astype(
        {"problem": pd.CategoricalDtype(PROBLEMS), "method": pd.CategoricalDtype(METHODS)}
    )
    series = ordered.groupby(["problem", "method", "in_flight"], observed=True).agg(**COLUMNS)
    return series.reset_index().astype({"problem": str, "method": str})


def best_peer(summary: pd.DataFrame) -> pd.DataFrame:
    """For each problem and score, the best of the peers, here or earlier."""
    earlier = json.loads((DATA / "earlier_baselines.json").read_text())
    rows = [{"problem": name, **row} for name in earlier for row in earlier[name].values()]
    here = summary[summary["method"].isin(PEERS) & (summary["in_flight"] == 1)]
    return pd.concat([here, pd.DataFrame(rows)]).groupby("problem")[list(RATIOS)].min()


def gains(summary: pd.DataFrame) -> pd.DataFrame:
    """How many times lower the default's scores are than the best peer's, and its coverage."""
    default = _series(summary, "default")
    table = (best_peer(summary) / default[list(RATIOS)]).reindex(default.index)
    table = table.rename(columns=RATIOS).assign(coverage=default["coverage"])
    return _with_means(table).join(default["seeds"])


def relative_rmse(trials: pd.DataFrame, series: tuple[str, int], to: tuple[str, int]) -> pd.Series:
    """One series' median RMSE over another's, on the seeds that both have."""
    rmse = trials.pivot(index=["problem", "seed"], columns=["method", "in_flight"], values="rmse")
    medians = rmse.reindex(columns=[series, to]).dropna().groupby("problem").median()
    return (medians[series] / medians[to]).reindex(PROBLEMS)


def comparisons(trials: pd.DataFrame) -> pd.DataFrame:
    others = ["paper-dgp", "pei", "ei", "lhs", "paper-gp-vecchia"]
    pairs = {f"{name} / paper-gp": ((name, 1), ("paper-gp", 1)) for name in others}
    for count in sorted(set(trials["in_flight"]) - {1}):
        pairs[f"default, {count} in flight / 1"] = (("default", count), ("default", 1))
    table = pd.DataFrame({title: relative_rmse(trials, *pair) for title, pair in pairs.items()})
    return _with_means(table.dropna(how="all").dropna(how="all", axis=1))


def _series(summary: pd.DataFrame, method: str) -> pd.DataFrame:
    return summary[(summary["method"] == method) & (summary["in_flight"] == 1)].set_index("problem")


def _with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each complete group: geometric means, but the plain mean of coverage."""
    means = {}
    for title, names in GROUPS.items():
        rows = table.reindex(names)
        mean = np.exp(np.log(rows.drop(columns="coverage", errors="ignore")).mean(skipna=False))
        means[f"**{title}**"] = mean.combine_first(rows.mean(skipna=False))
    table = pd.concat([table, pd.DataFrame(means).T.dropna(how="all")])
    return table.rename_axis("problem")


def cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def plot(trials: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    names = list(dict.fromkeys(summary["problem"]))
    figure = Figure(figsize=(10, 1.5 + 0.42 * len(names)), layout="constrained")
    error, coverage = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    scale = best_peer(summary)["rmse"]
    for offset, (method, colour) in zip(np.linspace(-0.27, 0.27, 4), PLOTTED.items(), strict=True):
        height = pd.Series(np.arange(len(names)) + offset, names)
        seeds, medians = _series(trials, method), _series(summary, method)
        for rows, style in (seeds, {"s": 7, "alpha": 0.35}), (medians, {"s": 36, "label": method}):
            relative = rows["rmse"].to_numpy() / scale.reindex(rows.index).to_numpy()
            error.scatter(relative, height[rows.index], color=colour, linewidths=0, **style)
        coverage.scatter(medians["coverage"], height[medians.index], color=colour, s=30)
    error.set(xscale="log", xlabel="RMSE over the best peer's (small dots: seeds)")
    error.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    error.set_yticks(range(len(names)), names)
    error.invert_yaxis()
    coverage.set(xlim=(0, 1.03), xlabel="coverage of the 95% band")
    for axes, mark in (error, 1.0), (coverage, 0.95):
        axes.axvline(mark, color="black", linewidth=0.8)
        axes.hlines(
            np.arange(1, len(names)) - 0.5, 0, 1, "#dddddd", transform=axes.get_yaxis_transform()
        )
    figure.legend(loc="outside upper center", ncols=len(PLOTTED), frameon=False)
    return figure


def write_report(trials: pd.DataFrame, folder: Path) -> None:
    summary = summarize(trials)
    sections = {
        "The default's gain over the best peer": gains(summary).reset_index(),
        "Ratios of RMSE, on shared seeds": comparisons(trials).reset_index(),
        "Scores: medians over seeds, but mean coverage": summary,
    }
    text = "".join(f"\n## {title}\n\n{markdown(table)}\n" for title, table in sections.items())
    heading = "# Accuracy\n\nWritten by `python -m benchmarks.accuracy` from `trials.csv`.\n"
    (folder / "accuracy.md").write_text(heading + text)
    plot(trials, summary).savefig(folder / "accuracy.png", dpi=110)
