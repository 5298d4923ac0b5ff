"""The token and the port in the dashboard's link, which last from controller to controller.

Cheap to import.
"""

import secrets
from contextlib import suppress

from pbo_hpc import files
from pbo_hpc.store.home import Home

_TOKEN, _PORT = "dashboard-token", "dashboard-port"


def token(home: Home) -> str:
    """The home's own token, until that is revoked. It cannot change, as jobs are named by it."""
    if _TOKEN in files.listing(home.private):
        return (home.private / _TOKEN).read_text()
    return home.token()


def revoke(home: Home) -> None:
    """Make a new token. A live controller refuses the old one, and closes pages that use it."""
    files.replace(home.private / _TOKEN, secrets.token_urlsafe(32).encode(), mode=0o600)


def last_port(home: Home) -> int:
    """0, which means any free port, if no controller has had a dashboard yet."""
    with suppress(OSError, ValueError):
        return int((home.private / _PORT).read_text())
    return 0


def keep_port(home: Home, port: int) -> None:
    """Whoever has taken the last port may get the token from an open page, so it is revoked."""
    if port != (last := last_port(home)):
        if last:
            revoke(home)
        files.replace(home.private / _PORT, str(port).encode(), mode=0o600)
