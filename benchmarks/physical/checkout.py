"""Another checkout's ProfileOptimizer, in a process of its own, since one name can't import both.

Run as a script in that checkout, this file answers pickled calls on its standard input.
"""

import atexit
import pickle
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any


class CheckoutOptimizer:
    """Only the newest one for each checkout may be used."""

    def __init__(self, checkout: Path, **settings: Any) -> None:
        self._process = _server(checkout)
        self.initial = self._call("start", settings)

    def ask(self, count: int) -> list[dict]:
        return self._call("ask", count)

    def tell(self, point: dict, result: Any) -> None:
        self._call("tell", point, result)

    def profile(self, at: list[float]) -> Any:
        return self._call("profile", at)

    def process_time(self) -> float:
        return self._call("process_time")

    def _call(self, name: str, *arguments: Any) -> Any:
        pickle.dump((name, arguments), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


@cache
def _server(checkout: Path) -> subprocess.Popen:
    command = [sys.executable, "-P", __file__, str(checkout.resolve())]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(process.communicate)
    return process


def serve(checkout: str) -> None:
    sys.path.insert(0, checkout)
    from pbo_hpc import ProfileOptimizer

    optimizer = None
    while sys.stdin.buffer.peek():
        name, arguments = pickle.load(sys.stdin.buffer)
        if name == "start":
            optimizer = ProfileOptimizer(**arguments[0])
            answer = optimizer.initial
        else:
            answer = getattr(time if name == "process_time" else optimizer, name)(*arguments)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
