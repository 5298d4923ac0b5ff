"""The profile and the runs as tables, at full precision."""

import csv
import io
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pbo_hpc.store.home import Home
from pbo_hpc.views.results import Columns, Results
from pbo_hpc.views.run_columns import run_columns
from pbo_hpc.views.snapshot import Snapshot

FORMULA_STARTS = ("=", "+", "-", "@")

log = logging.getLogger(__name__)


def profile_csv(
    home: Home,
    at: Iterable[Any] | None = None,
    require: Sequence[str] = (),
    file: Path | None = None,
) -> str:
    snapshot = Snapshot.read(home, file).requiring(require)
    if require:
        log.info("Required: %s", "; ".join(snapshot.settings["objective"]["require"]))
    results = Results(snapshot)
    columns = results.profile(at)
    results.store()
    return _as_csv(columns)


def runs_csv(home: Home, file: Path | None = None) -> str:
    return _as_csv(run_columns(Snapshot.read(home, file)))


def _as_csv(columns: Columns) -> str:
    text = io.StringIO()
    rows = [tuple(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
    )
