import errno

import pytest
from numba.core import caching

from pbo_hpc.surrogates.compilation import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (caching.IndexDataCacheFile, "save", errno.ENOSPC),
    ],
    ids=["read-only", "full"],
)
def test_code_runs_where_it_cannot_be_cached(monkeypatch, owner, method, code):
    refused = []

    def refuse(*_):
        refused.append(code)
        raise OSError(code, "refused")

    monkeypatch.setattr(owner, method, refuse)
    assert compiled(double)(2.0) == 4.0
    assert refused
