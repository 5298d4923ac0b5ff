"""Campaign stores for the views to read, written through the store's own interface."""

import time
from dataclasses import asdict

import numpy as np

from pbo_hpc.campaign.model import rebuild, take_step
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Steps

SCRIPT = "</script><script>window.injected = 1</script><img src=x onerror='window.injected = 1'>"
NAME = "=<script>window.injected=1</script>$$x$$"
CATEGORY = "=1+<img src=x onerror='window.injected=1'>"
ERROR = f"=cmd|[bold]\x1b[2J {SCRIPT}"
HOSTILE = {NAME: [0.0, 1.0], "liner": {"choices": ["smooth", CATEGORY]}}


def settings(runs=30, inputs=None, control=None, slurm=None, plan=(), formulas=(), **objective):
    """A campaign file as the ledger holds it."""
    campaign = {"runs": runs, "parallel": 4, "initial": None, "seed": 1, "method": "auto"}
    campaign |= {"surrogate": "gp", "core_hours": None, "tolerance": None, "keep_draws": False}
    return {
        "campaign": campaign | dict(plan),
        "control": control or {"length": {"range": [2.0, 9.0], "unit": "m"}},
        "inputs": inputs or {"bend": [0.0, 1.0]},
        "objective": {"minimize": "loss", "maximize": None, "require": [], "unit": "Pa"}
        | objective,
        "simulator": {"function": "model.py:loss"},
        "outputs": {},
        "formulas": dict(formulas),
        "slurm": slurm,
        "name": "duct",
        "source": f"[campaign]\nruns = {runs}\n# {SCRIPT}",
        "fingerprint": "",
        "versions": {"pbo_hpc": "0.1.0"},
    }


def true_profile(length):
    return 1 / np.asarray(length) + 0.03 * np.asarray(length)


def duct(point):
    """The best of the first input is `length / 10`; the others do nothing."""
    length, bend, *_ = point.values()
    return {"loss": float(true_profile(length) + (bend - length / 10) ** 2), "mach": bend}


class Writer:
    """Plays the controller's part, on a clock that starts a day ago."""

    def __init__(self, lease, settings):
        self.lease, self.home = lease, lease.home
        self.ledger = Ledger(self.home, lease)
        self.ledger.commit({"kind": "settings", "settings": settings})
        self.space = rebuild(settings).space
        self.clock = time.time() - 86400
        self.step = None

    def start(self, point):
        number = self.ledger.next_number
        self.ledger.commit(*self._started(number, point))
        return number

    def end(self, number, result, seconds=600):
        self.ledger.commit(self._ended(number, result, seconds))

    def run(self, points, simulate=duct, seconds=600):
        """Finish these runs, four at a time. `simulate` gives outputs, or a failure's text."""
        entries = []
        for number, point in enumerate(points, self.ledger.next_number):
            entries += [
                *self._started(number, point),
                self._ended(number, simulate(point), seconds),
            ]
            self.clock += seconds / 4
        self.ledger.commit(*entries)

    def tried(self, point, outputs, label="", origin="tried", status="done"):
        number = self.ledger.next_number
        self.ledger.commit(
            {"kind": "planned", "run": number, "inputs": point, "origin": origin, "label": label},
            {"kind": "result", "run": number, "outcome": {"status": status, "outputs": outputs}},
        )

    def fill(self, count, simulate=duct):
        design = self.space.design(count, np.random.default_rng(self.ledger.next_number))
        self.run(self.space.decode(design), simulate)

    def fit(self, keep_older=False, final=True):
        settings, results = self.ledger.settings, self.ledger.results()
        steps = Steps(self.home)
        chains = self.step and steps.arrays(self.step.number, "chains")
        optimizer = rebuild(settings, results, chains)
        number = self.step.number + 1 if self.step else 1
        self.step, posterior = take_step(optimizer, settings, results, number, final)
        steps.save(self.step, optimizer.state(), posterior, keep_older)

    def close(self, state="finished", message=""):
        self.ledger.commit({"kind": "closed", "state": state, "message": message})

    def _started(self, number, point):
        return [
            {"kind": "planned", "run": number, "inputs": point, "origin": "campaign"},
            {"kind": "launched", "run": number, "cores": 2, "time": self.clock},
        ]

    def _ended(self, number, result, seconds):
        times = {"started": self.clock, "ended": self.clock + seconds, "host": "node1"}
        if isinstance(result, str):
            outcome = Outcome("failed", reason="crash", detail=result, **times)
        else:
            outcome = Outcome("done", result, **times)
        return {"kind": "ended", "run": number, "attempt": 1, "outcome": asdict(outcome)}
