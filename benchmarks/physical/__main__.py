"""Run methods on the physical problems, and print their gains over the stored baselines.

Finished trials are cached, with their profiles, under a checksum of the optimizer's source. The
command carries on where it stopped. Stored trials of a baseline are never run again.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import accuracy, trial
from benchmarks.accuracy import Trial
from benchmarks.physical.checkout import CheckoutOptimizer
from benchmarks.physical.gains import gains
from benchmarks.physical.studies import STUDIES
from benchmarks.report import PEERS, cell
from benchmarks.trial import Method, scored_profile

OURS = {"parts": Method(trial.ours, parts=True), "whole": Method(trial.ours)}
BASELINES = ["release", *PEERS, "botorch-parts"]
GROUPS = {
    "development": [name for name, study in STUDIES.items() if not study.held_out],
    "held-out": [name for name, study in STUDIES.items() if study.held_out],
}
KEY = ["problem", "method", "seed", "in_flight"]


def look_up(name: str, checkout: Path | None) -> Method:
    if name == "release":
        return Method(partial(CheckoutOptimizer, checkout))
    return (OURS | trial.METHODS | {"botorch-parts": Method(trial.botorch, parts=True)})[name]


def source(name: str, options: argparse.Namespace) -> str:
    """The version of a method. A baseline other than the release is known by its name alone."""
    if name == "release":
        return accuracy.source_checksum(options.checkout / "pbo_hpc")
    if name in BASELINES:
        return name
    return options.tag or accuracy.source_checksum(accuracy.PACKAGE)


def run(files: dict[Trial, Path], checkout: Path | None, chosen: Trial) -> dict[str, float]:
    study, method = STUDIES[chosen.problem], look_up(chosen.method, checkout)
    with threadpool_limits(1):
        scores, profile = scored_profile(study, method, chosen.seed, chosen.in_flight)
    files[chosen].parent.mkdir(parents=True, exist_ok=True)
    profile.assign(truth=study.truth()[1]).to_csv(files[chosen].with_suffix(".csv"), index=False)
    return scores


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.physical", description=__doc__)
    methods, problems = [*OURS, *BASELINES], [*GROUPS, *STUDIES]
    parser.add_argument("--methods", nargs="+", choices=methods, default=["parts"])
    parser.add_argument("--problems", nargs="+", choices=problems, default=["development"])
    parser.add_argument("--against", nargs="+", choices=methods, default=PEERS)
    parser.add_argument("--checkout", type=Path, help="the source of release 0.1.1")
    parser.add_argument("--tag", help="names the cache, in place of the checksum")
    parser.add_argument("--save", action="store_true", help="add the trials to physical.csv")
    options = accuracy.parse(parser, arguments, seeds=5)

    names = [name for chosen in options.problems for name in GROUPS.get(chosen, [chosen])]
    table = options.out / "physical.csv"
    stored = pd.read_csv(table) if table.exists() else pd.DataFrame(columns=KEY)
    frozen = {Trial(*key): row for key, row in _rows(stored) if row["method"] in BASELINES}
    planned = accuracy.plan(options, names)
    wanted = [each for each in planned if each not in frozen]
    needed = {each.method for each in wanted}
    if "release" in needed and not (options.checkout and (options.checkout / "pbo_hpc").is_dir()):
        parser.error("--checkout: give a folder that holds release 0.1.1's pbo_hpc/")
    caches = {name: options.cache / "physical" / source(name, options) for name in needed}
    files = {each: each.file(caches[each.method]) for each in wanted}
    job = partial(run, files, options.checkout)
    rows = accuracy.run_missing(files, job, options.workers, options.minutes)
    if options.save and rows:
        accuracy.merge(table, rows)
    rows += [frozen[each] for each in planned if each in frozen]
    print(f"{len(rows)} of {len(planned)} trials are done")
    if rows:
        show(pd.DataFrame(rows), [row for _, row in _rows(stored)], options.against)


def show(trials: pd.DataFrame, stored: list[dict], against: list[str]) -> None:
    known = pd.DataFrame(stored + trials.to_dict("records")).drop_duplicates(KEY, keep="last")
    baselines = known[known["method"].isin(against) & (known["in_flight"] == 1)]
    for (method, in_flight), series in trials.groupby(["method", "in_flight"]):
        print(f"\n{method}, {in_flight} in flight, over the best of: {', '.join(against)}")
        print(gains(series, baselines).rename_axis(None).map(cell).to_string())


def _rows(table: pd.DataFrame) -> list[tuple[list, dict]]:
    return [([row[name] for name in KEY], row) for row in table.to_dict("records")]


if __name__ == "__main__":
    main()
