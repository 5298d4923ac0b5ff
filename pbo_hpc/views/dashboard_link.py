"""How to reach the dashboard, which listens on the loopback of the controller's node."""

import getpass
import shlex
import socket
from urllib.parse import urlsplit

from pbo_hpc.cluster.batch.slurm import Job, queued_controller
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Heartbeat, live_heartbeat

PAGE = "campaign"


def link(home: Home, heartbeat: Heartbeat | None) -> str | None:
    """The Campaign tab's address with its token; None unless it is up and the token is ours."""
    if not (heartbeat and heartbeat.dashboard):
        return None
    try:
        token = home.token()
    except (PermissionError, FileNotFoundError):
        return None
    return urlsplit(heartbeat.dashboard)._replace(path=f"/{PAGE}", query=f"token={token}").geturl()


def job_in_words(job: Job) -> str:
    """Where a controller's job stands before the controller has shown a sign of life."""
    if not job.pending:
        return f"SLURM job {job.id} has begun, and the controller is starting"
    return f"SLURM job {job.id} is pending" + (
        "" if job.reason in ("", "None") else f" ({job.reason})"
    )


def describe(home: Home) -> str:
    """The link, and the tunnel that makes it work from the user's own computer."""
    if (heartbeat := live_heartbeat(home)) is None:
        if job := queued_controller(home):
            raise PboError(f"no dashboard yet: {job_in_words(job)}. Try again once it runs.")
        raise PboError(
            f"{home.folder} has no live controller, so no dashboard. `pbo status` says where "
            "the campaign stands, and `pbo report` draws it."
        )
    if heartbeat.dashboard is None:
        raise PboError("the controller is starting, and has no dashboard yet; try again shortly")
    if (address := link(home, heartbeat)) is None:
        raise PboError(
            f"{home.private / 'token'} can't be read, and only the campaign's owner may open "
            "the dashboard. `pbo status` and `pbo report` need no token."
        )
    port, node = urlsplit(address).port, heartbeat.process.host
    user, here = getpass.getuser(), socket.gethostname()
    jump = [] if node == here else ["-J", f"{user}@{here}"]
    tunnel = shlex.join(["ssh", "-N", "-L", f"{port}:127.0.0.1:{port}", *jump, f"{user}@{node}"])
    return (
        f"{address}\n\n"
        f"The link works on {node}, where the controller runs. From another computer, first\n"
        f"leave this running there:\n\n    {tunnel}\n\n"
        f"If you log in by another name than {here}, put that name in its place.\n"
        "Keep the link to yourself: its token opens the dashboard."
    )
