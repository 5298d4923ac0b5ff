import errno
import subprocess
import sys

import numpy as np
import pytest
from numba.core import caching

from pbo_hpc.surrogates.compilation import compiled
from pbo_hpc.surrogates.spectral import waves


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


def test_stored_code_runs_without_the_compiler():
    program = (
        "import sys, numpy as np; from pbo_hpc.surrogates.spectral import waves;"
        "print(waves(np.zeros((1, 2)), np.ones((2, 1))).sum(), 'numba.np.arraymath' in sys.modules)"
    )
    assert waves(np.zeros((1, 2)), np.ones((2, 1))).sum() == 1  # fills the cache
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1.0 False\n"


def test_the_optimizer_loads_where_no_folder_is_writable():
    program = (
        "import os; from numba.core.caching import _CacheLocator;"
        "_CacheLocator.ensure_cache_path = lambda _: os.mkdir('');"
        "from pbo_hpc import ProfileOptimizer"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
