"""Keep the memory of freed arrays for the next ones."""

from functools import cache

import numpy as np

LARGE = 30 * 2**20  # bytes; glibc's threshold rises to 32 MB at most


@cache
def keep_freed_memory() -> None:
    """glibc hands memory back to the system unless it has once freed a larger block (mallopt(3)).

    Getting it again, page by page, takes up to 40% of the time for draws of many parts.
    """
    np.empty(LARGE, np.uint8)
