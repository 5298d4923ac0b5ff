"""The report's sections on how far the model can be trusted."""

import numpy as np

from pbo_hpc.diagnostics.checks import find_warnings
from pbo_hpc.diagnostics.evidence import Evidence, covered
from pbo_hpc.views.labels import band_tip, with_units
from pbo_hpc.views.limits import limited
from pbo_hpc.views.plots import panels
from pbo_hpc.views.plots.layers import select
from pbo_hpc.views.results import Results, read_history
from pbo_hpc.views.web import charts
from pbo_hpc.views.web.charts import MEDIUM
from pbo_hpc.views.web.pages import Section

SURROGATES = {"gp": "the Gaussian process", "dgp": "the deep Gaussian process"}


def gather_evidence(results: Results) -> Evidence:
    snapshot, step, optimizer = results.snapshot, results.detailed, results.optimizer
    level = results.problem.space.level
    trusted = [run.number not in step.outliers and not level(run.inputs) for run in results.done]
    names = [results.problem.objective, *limited(results.problem, step)]
    return Evidence(
        results.problem,
        [run for run in results.runs if run.number not in step.outliers],
        step,
        {} if snapshot.edit.tables else read_history(snapshot.ledger),
        {name: results.leave_one_out(name)[trusted] for name in names},
        optimizer.initial,
        optimizer.r_hat(),
    )


def checks(evidence: Evidence) -> Section:
    weights = sorted(evidence.step.weights.items(), key=lambda entry: -entry[1])
    return {
        "warnings": find_warnings(evidence),
        "wide": evidence.hides_shape(),
        "convergence": _convergence(evidence),
        "predictions": [_predictions(evidence, name) for name in evidence.checks if evidence.done],
        "r_hat": evidence.r_hat if np.isfinite(evidence.r_hat) else None,
        "weights": [(SURROGATES.get(name, name), weight) for name, weight in weights if weight],
    }


def _convergence(evidence: Evidence) -> charts.Chart | None:
    layer = panels.convergence_layer(evidence.history, evidence.step)
    if len(layer["x"]) < 2:
        return None
    return charts.convergence_chart(evidence.problem, MEDIUM).fill({"steps": layer})


def _predictions(evidence: Evidence, name: str) -> Section:
    problem, inside = evidence.problem, covered(evidence.checks[name])
    observed, predicted, lower, upper = evidence.checks[name].to_numpy().T
    tips = [
        f"run {run.number}\nsimulated {with_units(problem, {name: float(value)})}\n"
        f"predicted {band_tip(problem, name, *band)}"
        for run, value, *band in zip(evidence.done, observed, predicted, lower, upper, strict=True)
    ]
    layer = {"x": observed, "y": predicted, "lower": lower, "upper": upper, "tip": tips}
    layers = {
        "inside": select(layer, inside),
        "outside": select(layer, ~inside),
        "diagonal": {"x": [observed.min(), observed.max()]},
    }
    return {
        "name": name,
        "chart": charts.checks_chart(problem, name, MEDIUM).fill(layers),
        "inside": int(inside.sum()),
        "runs": len(inside),
        "error": float(np.median(np.abs(observed - predicted))),
    }
