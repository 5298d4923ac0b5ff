"""One method's gains over the baselines, problem by problem."""

import numpy as np
import pandas as pd

from benchmarks.physical.studies import STUDIES

GAINS = {"rmse": "RMSE×", "regret": "regret×", "interval_score": "interval×", "width": "width×"}
SHARES = ["coverage", "feasible", "short_side", "empty"]


def gains(trials: pd.DataFrame, baselines: pd.DataFrame) -> pd.DataFrame:
    """How many times lower one series' medians are than the best baseline's, on shared seeds.

    The last rows have geometric means of the gains, and plain means of the shares.
    """
    paired = baselines.merge(trials, on=["problem", "seed"], suffixes=("", "_ours"))
    scores = [*GAINS, *(f"{name}_ours" for name in GAINS)]
    medians = paired.groupby(["problem", "method"])[scores].median()
    ratios = {title: medians[name] / medians[f"{name}_ours"] for name, title in GAINS.items()}
    own = trials.groupby("problem")
    table = own[SHARES].mean().join(pd.DataFrame(ratios).groupby("problem").min())
    spans = {name: np.ptp(STUDIES[name].truth()[1]) for name in table.index}
    table["RMSE/span"] = own["rmse"].median() / pd.Series(spans)
    table["s/decision"] = own["decision"].median()
    table["r_hat"] = own["r_hat"].median() if "r_hat" in trials else np.nan
    names = [name for name in STUDIES if name in table.index]
    table = table.loc[names, [*GAINS.values(), "RMSE/span", *SHARES, "r_hat", "s/decision"]]
    helped = [name for name in names if STUDIES[name].parts_help]
    groups = {"parts help": helped, "others": [n for n in names if n not in helped], "all": names}
    means = {f"({title})": _mean(table.loc[rows]) for title, rows in groups.items() if rows}
    table = pd.concat([table, pd.DataFrame(means).T])
    return table.assign(seeds=own.size().astype(float)).rename_axis("problem")


def _mean(rows: pd.DataFrame) -> pd.Series:
    geometric = np.exp(np.log(rows.drop(columns=SHARES).astype(float)).mean(skipna=False))
    return pd.concat([geometric, rows[SHARES].mean()])
