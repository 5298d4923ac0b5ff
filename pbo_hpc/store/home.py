"""Where everything that a campaign writes is kept."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from pbo_hpc import files
from pbo_hpc.simulator.attempt import Attempt


@dataclass(frozen=True)
class Home:
    """The campaign's folder, or the one that `--out` names. No file in it records this path."""

    folder: Path

    @property
    def state(self) -> Path:
        return self.folder / files.STATE

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    @property
    def report(self) -> Path:
        return self.folder / files.REPORT

    @property
    def leases(self) -> Path:
        return self.folder / ".pbo" / "leases"

    @property
    def inbox(self) -> Path:
        return self.folder / ".pbo" / "inbox"

    @property
    def logs(self) -> Path:
        return self.folder / ".pbo" / "logs"

    @property
    def frozen(self) -> Path:
        """Copies of the simulator's files, from which runs are made."""
        return self.folder / ".pbo" / "frozen"

    @property
    def answers(self) -> Path:
        """A cache of the reported answer."""
        return self.folder / ".pbo" / "answers"

    @property
    def private(self) -> Path:
        """Keys and the dashboard's token, for the owner's eyes only."""
        return self.folder / ".pbo" / "private"

    @property
    def stop(self) -> Path:
        """While this file exists, no run is started. It says "after" or "now"."""
        return self.folder / ".pbo" / "stop"

    def make(self) -> None:
        for folder in (self.runs, self.leases, self.inbox, self.logs, self.answers):
            folder.mkdir(parents=True, exist_ok=True)
        self.private.mkdir(mode=0o700, exist_ok=True)
        self.private.chmod(0o700)
        files.create(self.private / "token", secrets.token_urlsafe(32).encode(), mode=0o600)

    def attempt(self, run: int, attempt: int) -> Attempt:
        """Run 7 is tried in `runs/0007`, then in `runs/0007.2`, and so on."""
        return Attempt(self.runs / (f"{run:04d}" if attempt == 1 else f"{run:04d}.{attempt}"))

    def attempts(self) -> list[tuple[int, int]]:
        """The run and the attempt of each folder in `runs/`, in order."""
        names = (re.fullmatch(r"(\d{4,})(?:\.(\d+))?", name) for name in files.listing(self.runs))
        return sorted((int(name[1]), int(name[2] or 1)) for name in names if name)

    def token(self) -> str:
        return (self.private / "token").read_text()

    def identity(self) -> int:
        """A number that a moved folder keeps and a copy does not."""
        return self.leases.stat().st_ino

    def tag(self) -> str:
        """The start of the name of each of this campaign's SLURM jobs."""
        digest = hashlib.sha256(f"{self.token()} {self.identity()}".encode())
        return f"pbo-{digest.hexdigest()[:8]}"
