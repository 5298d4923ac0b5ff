"""The Campaign tab of Dask's dashboard: the controller's side of it.

The controller's thread hands over a copy of what it knows. Pages read that copy on the
scheduler's event loop, where they must touch no file.
"""

import copy
import logging
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pbo_hpc.cluster import dashboard_access
from pbo_hpc.store.lease import Heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.steps import Step
from pbo_hpc.views.dashboard_link import PAGE
from pbo_hpc.views.results import read_history
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.web.dashboard_page import Feed, Frame, Page
from pbo_hpc.views.web.run_list import RunList

if TYPE_CHECKING:
    from distributed import Client

LAST_FRAME_WAIT = 5.0  # seconds for which an ending controller waits for open pages

log = logging.getLogger(__name__)


class CampaignTab:
    """A `Watcher`."""

    def __init__(self) -> None:
        self._feed, self._runs = Feed(), RunList()

    def attach(self, client: "Client") -> None:
        """A release of Dask that moves its private names costs the tab, and not the campaign."""
        try:
            from pbo_hpc.views.web.dask_page import add_page

            scheduler = client.cluster.scheduler
            client.sync(add_page, scheduler, PAGE, lambda document: Page(self._feed, document))
        except (ImportError, AttributeError, KeyError, TypeError) as error:
            log.warning("This release of Dask can't show the Campaign tab (%r).", error)

    def show(self, ledger: Ledger, step: Step | None, heartbeat: Heartbeat) -> None:
        frozen = copy.copy(ledger)
        frozen.runs = dict(ledger.runs)
        snapshot, feed = Snapshot(frozen, step, heartbeat), self._feed
        history = feed.frame.history if feed.frame else read_history(ledger)
        if feed.viewers:
            self._runs.update(snapshot)
        newest = {step.runs: step.band()} if step and step.runs > ledger.edited_at else {}
        token = feed.frame.token if feed.frame else ""
        with suppress(OSError):  # as in the moment when it is being replaced
            token = dashboard_access.token(ledger.home)
        feed.frame = Frame(snapshot, history | newest, self._runs.running, self._runs.failed, token)

    def finish(self, state: str, message: str) -> None:
        """Give the open pages their last frame, before the scheduler takes the connection away."""
        if (feed := self._feed).frame:
            feed.frame = replace(feed.frame, ending=(state, message))
            deadline = time.monotonic() + LAST_FRAME_WAIT
            while feed.viewers and time.monotonic() < deadline:
                time.sleep(0.05)
