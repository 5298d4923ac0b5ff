"""The campaign's TLS keys, and the scheduler's address, in files that only the owner can read."""

import os
import socket
from pathlib import Path
from typing import Any

from distributed.security import Security

from pbo_hpc import files
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import live_heartbeat


def announce(home: Home, address: str, keys: Security) -> None:
    """Tell workers where the scheduler is, and give them its keys."""
    tls = keys.get_tls_config_for_role("worker")
    contact: dict[str, Any] = {"address": address, "certificate": tls["cert"], "key": tls["key"]}
    contact["controller"] = [socket.gethostname(), os.getpid()]
    files.replace(_path(home), files.as_json(contact), mode=0o600)


def withdraw(home: Home, address: str) -> None:
    """Remove the announcement, unless a later controller has made its own."""
    if (found := contact(home)) and found[0] == address:
        _path(home).unlink(missing_ok=True)


def contact(home: Home) -> tuple[str, Security] | None:
    """The live controller's scheduler, and the keys that it accepts."""
    path = _path(home)
    if path.name not in files.listing(path.parent) or not (found := files.read_json(path)):
        return None
    heartbeat = live_heartbeat(home)
    if not heartbeat or found["controller"] != [heartbeat.process.host, heartbeat.process.pid]:
        return None  # left by a controller that was killed
    keys = {"tls_ca_file": found["certificate"]}
    for role in ("client", "worker"):
        keys |= {f"tls_{role}_cert": found["certificate"], f"tls_{role}_key": found["key"]}
    return found["address"], Security(require_encryption=True, **keys)


def _path(home: Home) -> Path:
    return home.private / "scheduler.json"
