"""Keep BLAS to one thread: at these sizes more are slower, and they change the rounding."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from pbo_hpc.model.allocation import keep_freed_memory


@contextmanager
def one_thread() -> Iterator[None]:
    """It serves as a decorator too. All numerical work passes here, in any process."""
    keep_freed_memory()
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
