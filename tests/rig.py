"""A campaign under test, driven through the real `pbo` command, and a private SLURM for it."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client

from pbo_hpc.cluster import keys
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import live_heartbeat
from pbo_hpc.store.ledger import Ledger

ROOT = Path(__file__).parent.parent
PBO = [sys.executable, "-m", "pbo_hpc"]

# Logs each of its own starts and ends, and waits for as long as the file `hold` exists.
SOLVER = """\
echo "start ${PWD##*/}" >>../../solver.log
sleep "$3" || exit
while [[ -e ../../hold ]]; do sleep 0.1 || exit; done
y=$(awk "BEGIN { printf \\"%.17g\\", ($1 - $2) ^ 2 + $1 }")
echo "y = $y"
echo "end ${PWD##*/} $y" >>../../solver.log
"""


def until(condition, seconds=300):
    """The limit only ends a test that has failed, so it is far above what a busy machine needs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return value


def toml(tables):
    def value(item):
        if isinstance(item, dict):
            return "{ " + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + " }"
        return json.dumps(item)

    return "".join(
        f"[{name}]\n" + "".join(f"{k} = {value(v)}\n" for k, v in table.items() if v is not None)
        for name, table in tables.items()
    )


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.transcript = folder.parent / "controller.log"
        self.started = []
        self.tables = {
            "campaign": {"runs": 6, "parallel": 2, "method": "lhs", "surrogate": "gp"},
            "control": {"c": [0.0, 1.0]},
            "inputs": {"z": [0.0, 1.0]},
            "objective": {"minimize": "y"},
            "simulator": {"case": "case", "command": "bash solve.sh {{ c }} {{ z }} 0"},
            "outputs": {"y": {"file": "stdout", "pattern": r"y = (\S+)"}},
        }
        (folder / "case").mkdir(parents=True)
        (folder / "case" / "solve.sh").write_text(SOLVER)
        self.edit()

    def edit(self, **tables):
        for name, table in tables.items():
            self.tables[name] = self.tables.get(name, {}) | table
        (self.folder / "campaign.toml").write_text(toml(self.tables))

    def takes(self, seconds):
        self.edit(simulator={"command": f"bash solve.sh {{{{ c }}}} {{{{ z }}}} {seconds}"})

    @property
    def home(self):
        return Home(self.folder)

    def ledger(self):
        return Ledger(self.home)

    def pbo(self, command, *arguments, code=0):
        line = [*PBO, command, str(self.folder), *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, timeout=600)
        said = done.stdout + done.stderr
        assert done.returncode == code, said
        assert "Traceback" not in said, said
        return said

    def start(self, *arguments):
        """`pbo run` in the background, in a process group of its own as under a shell."""
        with self.transcript.open("a") as log:
            line = [*PBO, "run", str(self.folder), *arguments]
            self.started.append(subprocess.Popen(line, stdout=log, stderr=log, process_group=0))
        return self.started[-1]

    def finish(self, process, code=0):
        self.release()
        assert process.wait(300) == code, self.transcript.read_text()

    def status(self):
        return json.loads(self.pbo("status", "--json"))

    def heartbeat(self):
        return live_heartbeat(self.home)

    def ended(self, state):
        endings = self.ledger().endings
        return endings and endings[-1]["state"] == state and not self.heartbeat()

    def hold(self):
        (self.folder / "hold").touch()

    def release(self):
        (self.folder / "hold").unlink(missing_ok=True)

    def log(self, word):
        path = self.folder / "solver.log"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.split()[1:] for line in lines if line.startswith(word)]

    def await_starts(self, count):
        until(lambda: len(self.log("start")) >= count)

    def claim(self, run, attempt=1):
        return self.home.attempt(run, attempt).claim()

    def ask_scheduler(self, question):
        """None while there is no scheduler."""
        if not (found := keys.contact(self.home)):
            return None
        address, security = found
        with Client(address, security=security, set_as_default=False) as client:
            return question(client)

    def task_names(self):
        busy = self.ask_scheduler(Client.processing) or {}
        return [key for tasks in busy.values() for key in tasks]

    def workers(self):
        return self.ask_scheduler(Client.nthreads) or {}

    def attempts(self):
        return sum(len(run.attempts) for run in self.ledger().runs.values())

    def processes(self):
        """Workers, supervisors and solvers: all of them work inside the campaign's folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.folder):
                    found.append(process)
        return found

    def worker(self, name):
        for process in self.processes():
            with suppress(psutil.Error):
                words = " ".join(process.cmdline()).replace("=", " ")
                if process.name() != "bash" and f"cluster.worker . --name {name} " in words:
                    return process
        return None

    def audit(self, slurm=None):
        """No finished run lost, none counted twice, no attempt run twice, nothing left behind."""
        ledger = self.ledger()
        done = ledger.having("done")
        assert len(done) == ledger.spent() == self.tables["campaign"]["runs"]
        assert not ledger.having("waiting", "running")
        assert set(Counter(name for (name,) in self.log("start")).values()) == {1}
        recorded = [
            (self.home.attempt(r.number, r.source).folder.name, r.outputs["y"]) for r in done
        ]
        assert sorted(recorded) == sorted((name, float(y)) for name, y in self.log("end"))
        for run in done:
            c, z = run.inputs["c"], run.inputs["z"]
            assert run.outputs["y"] == pytest.approx((c - z) ** 2 + c)
        if slurm:
            until(lambda: not slurm.jobs())
        until(lambda: not self.processes())

    def close(self):
        for process in [*self.started, *self.processes()]:
            with suppress(psutil.Error):
                process.kill()
        for process in self.started:
            process.wait()


class Slurm:
    def __init__(self, folder):
        self.folder = folder

    def manage(self, action):
        script = ROOT / "slurm" / "local-slurm.sh"
        self.call(script, action, self.folder, env=os.environ | {"GPUS": "2"})

    def call(self, *command, **options):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self, kind="", state=""):
        """The node list of each job in the queue, by id."""
        rows = (line.split("|") for line in self.call("squeue", "-h", "-o", "%A|%j|%T|%N").split())
        return {job: nodes for job, name, now, nodes in rows if kind in name and state in now}

    def node(self, name, state):
        self.call("scontrol", "update", f"NodeName={name}", f"State={state}", "Reason=test")
