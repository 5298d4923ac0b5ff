"""Compiling inner loops with Numba. Its cache on disk saves seconds, and is never needed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first set up its whole compiler. Stored code needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # a full disk or quota
            super().save_overload(*arguments)


def compiled(function: Function, reorder: bool = False) -> Function:
    """With `reorder`, sums may be added up in any order, which lets them vectorize."""
    fastmath = reorder or {"contract", "nnan", "nsz"}
    fast: Any = njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError):  # no folder that it could use is writable
        fast._cache = _OptionalCache(function)
    return fast
