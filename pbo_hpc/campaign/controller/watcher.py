"""How a display follows a controller, which knows nothing of displays."""

from typing import TYPE_CHECKING, Protocol

from pbo_hpc.store.lease import Heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Step

if TYPE_CHECKING:
    from distributed import Client


class Watcher(Protocol):
    def attach(self, client: "Client") -> None:
        """The Dask scheduler is up, in this process: `client.cluster.scheduler`."""

    def show(self, ledger: Ledger, step: Step | None, heartbeat: Heartbeat) -> None:
        """Called from the controller's loop about once a second, and at its end. Be quick."""

    def finish(self, state: str, message: str) -> None:
        """Called once, after the last `show`, while the scheduler is up. It may take seconds."""
