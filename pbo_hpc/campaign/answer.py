"""A campaign's reported answer: from the cache as far as that has it, and else worked out."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc.campaign.model import plain_columns, rebuild
from pbo_hpc.profile import ProfileOptimizer
from pbo_hpc.store.answers import StoredAnswer
from pbo_hpc.store.home import Home
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Arrays


class Answer:
    """The draws and the tables made from them are stored in one file, so they always agree."""

    def __init__(
        self,
        home: Home,
        settings: Mapping[str, Any],
        results: Sequence[Run],
        chains: Arrays,
        map: Callable[..., Iterable[Any]] = map,
    ) -> None:
        self.optimizer = rebuild(settings, results, chains, map=map)
        self._stored = StoredAnswer(home, settings, results, chains)
        self._tables: dict[str, dict[str, list[Any]]] = {}
        if arrays := self._stored.read():
            self._tables = json.loads(arrays.pop("tables").tobytes())
            self.optimizer.restore_answer(arrays)
        self._changed = not arrays

    def table(
        self, name: str, make: Callable[[ProfileOptimizer], pd.DataFrame]
    ) -> dict[str, list[Any]]:
        """As plain columns. `name` must say all that `make` depends on, beside the optimizer."""
        if name not in self._tables:
            self._tables[name], self._changed = plain_columns(make(self.optimizer)), True
        return self._tables[name]

    def store(self) -> None:
        if self._changed and self.optimizer.has_model:
            tables = np.frombuffer(json.dumps(self._tables).encode(), np.uint8)
            self._stored.write(self.optimizer.answer() | {"tables": tables})
        self._changed = False
