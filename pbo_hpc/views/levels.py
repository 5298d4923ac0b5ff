"""The runs and the cost of each level of fidelity."""

from typing import Any

from pbo_hpc import formatting
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Step


def level_facts(ledger: Ledger, step: Step | None) -> list[dict[str, Any]]:
    """As JSON values, the cheapest level first. Empty if the campaign has no levels."""
    costs = ledger.costs()
    if (fidelity := costs.fidelity) is None:
        return []
    results = [(costs.level(run.inputs), run.status) for run in ledger.results()]
    return [
        {
            "name": fidelity.name,
            "value": value,
            "done": results.count((level, "done")),
            "failed": results.count((level, "failed")),
            "cost": costs.shares[level],
            "cost_is": costs.basis(level),
            "seconds": costs.timed.get(level),
            "used": not (step and value in step.unused_levels),
        }
        for level, value in enumerate(fidelity.values[::-1])
    ][::-1]


def levels_in_words(ledger: Ledger, step: Step | None) -> list[str]:
    lines, levels = [], level_facts(ledger, step)
    for level in levels:
        cost = f"each costs {formatting.number(level['cost'], 3)} ({level['cost_is']})"
        role = "the profile is for this level, and each costs 1" if level is levels[-1] else cost
        role += "" if level["used"] else "; not used, as it does not predict the last level"
        counts = f"{level['done']} done, {level['failed']} failed"
        lines.append(f"{level['name']} = {level['value']}: {counts}; {role}")
    return lines
