"""How to reach the dashboard, which listens on the loopback of the controller's node."""

import getpass
import os
import shlex
import socket
from urllib.parse import urlsplit

from pbo_hpc.cluster import dashboard_access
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
        token = dashboard_access.token(home)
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
            f"the token in {home.private} can't be read, and only the campaign's owner may open "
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
        "Keep the link to yourself: its token opens the dashboard, until `--revoke` ends it."
    )


def revoke(home: Home) -> str:
    """End every link given so far, and describe the new one if there is a controller."""
    if not home.private.exists():
        raise PboError(f"{home.folder} has never had a dashboard, so it has no token to revoke.")
    if not os.access(home.private, os.W_OK):
        raise PboError(f"{home.private} can't be written: only the campaign's owner may revoke.")
    dashboard_access.revoke(home)
    done = "The token is revoked: earlier links and open pages no longer work."
    heartbeat = live_heartbeat(home)
    return f"{describe(home)}\n\n{done}" if heartbeat and heartbeat.dashboard else done
