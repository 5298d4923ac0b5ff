"""Print the gains of coarse levels and gradients over fine values alone, at an equal total cost.

Finished trials are cached, and the command carries on where it stopped. Each variant's baseline is
run too, unless cost.csv holds it and `fine` is not among the variants. With two levels,
--in-flight is the number of points that are asked for at a time.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import accuracy
from benchmarks.accuracy import Trial
from benchmarks.physical.cost.levels import LEVELS
from benchmarks.physical.cost.studies import FINE, PROBLEMS
from benchmarks.physical.cost.trial import (
    EXTRAS,
    GRADIENT_ERRORS,
    PEER,
    VARIANTS,
    Simulator,
    optimizer_of,
    scored_profile,
)
from benchmarks.physical.gains import GAINS
from benchmarks.report import cell


def baseline(method: str) -> str:
    """A method is a variant and its total cost, such as "coarse@24"."""
    return f"fine@{method.split('@')[1]}"


def run(files: dict[Trial, Path], chosen: Trial) -> dict[str, float]:
    variant, budget = chosen.method.split("@")
    make, simulator = optimizer_of(variant), Simulator.of(chosen.problem, variant)
    with threadpool_limits(1):
        scores, profile = scored_profile(
            make, simulator, int(budget), chosen.seed, chosen.in_flight
        )
    files[chosen].parent.mkdir(parents=True, exist_ok=True)
    profile.to_csv(files[chosen].with_suffix(".csv"), index=False)
    return scores


def plan(options: argparse.Namespace) -> list[Trial]:
    """Each trial once, after its baseline."""
    trials = []
    for each in accuracy.plan(options, options.problems):
        budget = options.gradient_cost if each.method in GRADIENT_ERRORS else options.cost
        method, batch = f"{each.method}@{budget}", each.in_flight if each.method in LEVELS else 1
        trials.append(replace(each, method=baseline(method), in_flight=1))
        trials.append(replace(each, method=method, in_flight=batch))
    return list(dict.fromkeys(trials))


def gains(series: pd.DataFrame, baselines: pd.DataFrame) -> pd.DataFrame:
    """Ratios of medians on shared seeds. The last row has their geometric means."""
    paired = series.merge(baselines, on=["problem", "seed"], suffixes=("", "_fine"))
    own = paired.groupby("problem")
    medians = own.median(numeric_only=True)
    table = pd.DataFrame({GAINS[name]: medians[f"{name}_fine"] / medians[name] for name in GAINS})
    table["RMSE/span"] = medians["rmse"] / [
        np.ptp(PROBLEMS[name].truth()[1]) for name in table.index
    ]
    means = own[["coverage", "coarse_share", "spent", "decision", "seconds"]].mean()
    table.loc["(all)"], means.loc["(all)"] = gmean(table), means.mean()
    return table.join(means).assign(seeds=own.size().astype(float)).rename_axis(None)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.physical.cost", description=__doc__)
    parser.add_argument(
        "--variants", dest="methods", nargs="+", choices=[*VARIANTS, *EXTRAS], default=VARIANTS
    )
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(FINE))
    parser.add_argument("--cost", type=int, default=24, help="the total, in fine runs")
    parser.add_argument("--gradient-cost", type=int, default=40, help="the total with gradients")
    parser.add_argument("--tag", help="names the cache, in place of the checksum")
    parser.add_argument("--save", action="store_true", help="add the trials to cost.csv")
    options = accuracy.parse(parser, arguments, seeds=5)

    planned, table = plan(options), options.out / "cost.csv"
    reuse = table.exists() and "fine" not in options.methods
    stored = {
        Trial(row["problem"], row["method"], row["seed"], row["in_flight"]): row
        for row in (pd.read_csv(table).to_dict("records") if reuse else [])
        if row["method"].split("@")[0] in ("fine", PEER)
    }
    cache = options.cache / "cost" / (options.tag or accuracy.source_checksum(accuracy.PACKAGE))
    files = {each: each.file(cache) for each in planned if each not in stored}
    rows = accuracy.run_missing(files, partial(run, files), options.workers, options.minutes)
    if options.save and rows:
        accuracy.merge(table, rows)
    rows += [stored[each] for each in planned if each in stored]
    print(f"{len(rows)} of {len(planned)} trials are done")
    if rows:
        show(pd.DataFrame(rows))


def show(trials: pd.DataFrame) -> None:
    for (method, batch), series in trials.groupby(["method", "in_flight"]):
        peer = [method.replace("coarse", PEER)] if method.startswith("coarse@") else []
        for other in [baseline(method), *peer]:
            if len(rivals := trials[trials["method"] == other]):
                print(f"\n{method}, {batch} at a time, over {other}")
                print(gains(series, rivals).map(cell).to_string())


if __name__ == "__main__":
    main()
