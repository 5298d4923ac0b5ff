"""Why a solver ended badly: through its own fault, which is a result, or the machine's."""

import errno
import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pbo_hpc.simulator.attempt import TRANSIENT, Order
from pbo_hpc.simulator.case.trees import stamps, written_since
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.solver import messages
from pbo_hpc.simulator.spec import RunFailure

OUT_OF_MEMORY, DISK_FULL, LAUNCH_FAILED = "out of memory", "disk full", "launch failed"
NEWEST_FILES = 20  # that are searched, since a command may send its streams to any file
LAST_LINES = 2000  # of each: a solver may write much between a signal and its end

_LOG_NAME = re.compile(r"(^|[._/-])(log|out|err|output|stdout|stderr)($|[._-])", re.I)
_MEMORY = re.compile(
    r"oom[-_]kill|out of memory|MemoryError|bad_alloc|exceeded.* memory limit", re.I
)
_MACHINE = {
    LAUNCH_FAILED: re.compile(
        r"(srun: error: (task \d+ launch failed|.*Socket timed out|Unable to create step.*(contact"
        r"|completing|expired))|Application launch failed|Task launch for .* failed on node"
        r"|Unable to confirm allocation).*"
    ),
    DISK_FULL: re.compile(r"No space left on device|Dis[ck] quota exceeded"),
    "job ended": re.compile(
        r"DUE TO (TIME LIMIT|PREEMPTION|NODE FAIL|JOB REQUEUE)|Node failure on"
    ),
}
_STEP_CANCELLED = re.compile(r"\*\*\* (STEP|JOB) \S+ ON \S+ CANCELLED AT .*")
# SLURM 22.05 does not add DUE TO TASK FAILURE; there, one of these comes before the cancellation.
_TASK_FAILED = re.compile(r"MPI_ABORT|PMI\w*_Abort|oom[-_]kill|srun: .*Terminating StepId", re.I)
# How bash reports a crashed child. Only our own shell is called "bash" there; others are scripts.
_CRASH_IN_SCRIPT = re.compile(
    r"^(?!bash:|environment:).*line \d+: +\d+ (Segmentation fault|Aborted|Floating point exc|Bus"
    r" error|Illegal instr).*|^(Segmentation fault|Aborted|Floating point exception)\b.*",
    re.M,
)
_ALWAYS_TRANSIENT = re.compile(
    r"licen[cs]e.*(check.?out|server|manager|unavailable|not available|in use)|no licen[cs]e"
    r"|(check.?out|obtain|acquire|get) .*licen[cs]e|Licensed number of users|Stale file handle",
    re.I,
)


class Interruption(Exception):
    """The attempt says nothing about its inputs. The arguments are the reason and the detail."""


class Evidence:
    """What one command leaves in `folder`. Make this just before the command starts."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self._folder = folder
        self._streams = [folder / f"{prefix}stderr", folder / f"{prefix}stdout"]
        self._before, self._kills = stamps(folder), oom_kills()
        self.logs, self._ends = self._streams, [""]

    def gather(self) -> None:
        """Call this when the command has ended."""
        written = (self._folder / name for name in written_since(self._folder, self._before))
        others = [path for path in written if path not in self._streams]
        named = [path for path in others if _LOG_NAME.search(path.name)][:NEWEST_FILES]
        self.logs = [*self._streams, *named]
        searched = dict.fromkeys([*self.logs, *others[:NEWEST_FILES]])
        self._ends = [tail(path, LAST_LINES) for path in searched]

    def was_signalled(self) -> bool:
        """Whether a shell or `srun` saw a child killed. A script can go on from there to exit 0."""
        return bool(re.search(r"Terminated|Killed|CANCELLED", tail(self._streams[0], 20)))

    def check_steps(self) -> None:
        """A solver may answer SLURM's SIGTERM with unconverged results, and exit with 0."""
        for text in self._ends:
            if found := _STEP_CANCELLED.search(text):
                before = "\n".join(text[: found.start()].splitlines()[-messages.LAST_LINES :])
                if "TASK FAILURE" not in found[0] and not _TASK_FAILED.search(before):
                    raise Interruption("step cancelled", found[0])

    def check_machine(self) -> None:
        """For a run that has failed: raise Interruption if a message blames the machine."""
        for reason, pattern in _MACHINE.items():
            for text in self._ends:
                if found := pattern.search(text):
                    raise Interruption(reason, found[0][: messages.LONGEST])

    def check_transient(self, order: Order, code: int | None) -> None:
        """For a run that has failed: raise Interruption if it is worth trying again later."""
        signs = order.simulator.transient
        if code in signs:
            raise Interruption(TRANSIENT, self.crash(code or 0).detail)
        patterns = [re.compile(sign, re.I) for sign in signs if isinstance(sign, str)]
        lines = [line for line in _last_lines(self.logs) if any(p.search(line) for p in patterns)]
        complaint = messages.complaint(self.logs)
        # A banner that names the licence is no fault. Good runs print it too; until there is one,
        # the solver's own complaint decides.
        if complaint and not order.good_run:
            lines = [line for line in lines if messages.is_trouble(line) or line in complaint]
        lines += filter(_ALWAYS_TRANSIENT.search, [complaint])
        if lines and order.good_run:
            good = (Path(order.good_run, log.relative_to(self._folder)) for log in self.logs)
            usual = set(map(without_numbers, _last_lines(list(good))))
            lines = [line for line in lines if without_numbers(line) not in usual]
        if lines:
            raise Interruption(TRANSIENT, lines[0][: messages.LONGEST])

    def check_scripts(self) -> None:
        """For exit code 0: a script goes on after its solver has crashed, unless it says not to."""
        if found := _CRASH_IN_SCRIPT.search(self._ends[0]):
            raise RunFailure("crash", " ".join(found[0].split())[: messages.LONGEST])

    def crash(self, code: int) -> RunFailure:
        """The failure for an exit code other than 0."""
        said = messages.explanation(self.logs)
        memory = oom_kills() > self._kills or _MEMORY.search(tail(self._streams[0], 20) + said)
        detail = f"{_describe(code)}: {said}" if said else _describe(code)
        return RunFailure(OUT_OF_MEMORY if memory else "crash", detail)


def without_numbers(message: str) -> str:
    return re.sub(r"[-+]?\d[\d.]*([eEdD][-+]?\d+)?", "#", message)


def disk_full(folder: Path, size: int) -> str:
    """What the system says if `size` bytes can't be written. Only a write can test a quota."""
    probe = folder / f"probe-{size}"
    try:
        with probe.open("wb") as file:
            file.write(os.urandom(size))  # which a file system cannot compress
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return os.strerror(error.errno) if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    finally:
        with suppress(OSError):
            probe.unlink()
    return ""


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


def _last_lines(logs: list[Path]) -> Iterator[str]:
    for log in logs:
        yield from (line.strip() for line in tail(log, LAST_LINES).splitlines()[::-1])


def _describe(code: int) -> str:
    """A shell reports its child's death by signal N as 128 + N, and its own as -N."""
    number = -code if code < 0 else code - 128
    with suppress(ValueError):
        return f"killed by {signal.Signals(number).name}"
    return f"exit code {code}"
