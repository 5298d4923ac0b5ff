"""Why a solver ended badly: through its own fault, which is a result, or the machine's."""

import re
import signal
from contextlib import suppress
from pathlib import Path

from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.simulator.outputs import tail

OUT_OF_MEMORY = "out of memory"

_MEMORY = re.compile(
    r"oom[-_]kill|out of memory|MemoryError|bad_alloc|exceeded.* memory limit", re.I
)
_MACHINE = {
    "launch failed": re.compile(r"srun: error: (task \d+ launch failed|.*Socket timed out).*"),
    "disk full": re.compile(r"No space left on device|Disk quota exceeded"),
    "job ended": re.compile(
        r"DUE TO (TIME LIMIT|PREEMPTION|NODE FAIL|JOB REQUEUE)|Node failure on"
    ),
}


def oom_kills() -> int:
    """How often the kernel has killed for memory in our control group; 0 if it does not say."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.oom_control" if controllers else "memory.events"
                events = Path(f"/sys/fs/cgroup/{controllers}{group}/{name}")
                if events.exists() and (found := re.search(r"oom_kill (\d+)", events.read_text())):
                    return int(found[1])
    return 0


def was_signalled(folder: Path) -> bool:
    """Whether a shell or `srun` saw a child killed. A script can go on from there to exit 0."""
    return bool(re.search(r"Terminated|Killed|CANCELLED", tail(folder / "stderr", 20)))


def explain(code: int, folder: Path, killed_for_memory: bool) -> Outcome:
    """The outcome for a non-zero exit code."""
    errors = tail(folder / "stderr", 20)
    for reason, pattern in _MACHINE.items():
        if found := pattern.search(errors):
            return Outcome("interrupted", reason=reason, detail=found[0])
    last = errors.strip().rpartition("\n")[2][:300]
    detail = f"{_describe(code)}: {last}" if last else _describe(code)
    memory = killed_for_memory or _MEMORY.search(errors)
    return Outcome("failed", reason=OUT_OF_MEMORY if memory else "crash", detail=detail)


def _describe(code: int) -> str:
    """A shell reports its child's death by signal N as 128 + N, and its own as -N."""
    number = -code if code < 0 else code - 128
    with suppress(ValueError):
        return f"killed by {signal.Signals(number).name}"
    return f"exit code {code}"
