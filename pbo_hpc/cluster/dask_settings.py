"""Dask's settings: its defaults and ours. Users' YAML files and variables do not count."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import dask


def dask_defaults() -> dict[str, Any]:
    """Of the Dask packages that have been imported."""
    return deepcopy(dask.config.merge(*dask.config.defaults))


@contextmanager
def dask_settings(ours: Mapping[str, Any]) -> Iterator[None]:
    with dask.config.set(dask_defaults()), dask.config.set(ours):
        yield
