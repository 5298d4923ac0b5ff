"""Call a user's function for one run: inputs.json in, results.json out.

This file is run as a script in the run's folder, with the arguments
`CAMPAIGN_DIR FUNCTION OBJECTIVE [FROZEN]`, and imports nothing of the package.
"""

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any


class FrozenModules:
    """Makes a module run the code of its copy under `folder`. Its `__file__` stays the original."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        return spec if spec and self.redirect(spec) else None

    def redirect(self, spec: ModuleSpec) -> bool:
        origin = spec.origin or ""
        copy = Path(self._folder + str(Path(origin).resolve()))
        if not (self._folder and copy.is_file()):
            return False

        class Loader(SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType:
                return compile(copy.read_bytes(), origin, "exec", dont_inherit=True)

        spec.loader = Loader(spec.name, origin)
        return True


def load(campaign_dir: Path, function: str, frozen: str = "") -> Callable[..., Any]:
    """The function that "model.py:name" or "package.module:name" stands for."""
    source, _, name = function.rpartition(":")
    sys.path.insert(0, str(campaign_dir))
    modules = FrozenModules(frozen)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), modules)
    if source.endswith(".py"):
        path = campaign_dir / source
        sys.path.insert(0, str(path.parent))
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        modules.redirect(spec)
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(path.stem, module)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(source)
    found: Any = reduce(getattr, name.split("."), module)
    return found


def _plain(value: Any) -> Any:
    """A JSON value for a NumPy scalar or array, a Decimal, or anything else."""
    if hasattr(value, "tolist"):
        plain = value.tolist()
        while isinstance(plain, list) and len(plain) == 1:  # an array of one number is that number
            (plain,) = plain
        return float(plain) if type(plain) is type(value) else plain
    return float(value) if hasattr(value, "__float__") else repr(value)


def main(campaign_dir: str, function: str, objective: str, frozen: str = "") -> None:
    """Call the function and write what it returns. None leaves a file that it wrote itself."""
    results = Path("results.json").resolve()
    inputs = json.loads(Path("inputs.json").read_bytes())
    result = load(Path(campaign_dir), function, frozen)(**inputs)
    if result is None and results.exists():
        return
    outputs = result if isinstance(result, Mapping) else {objective: result}
    results.write_text(json.dumps({str(key): outputs[key] for key in outputs}, default=_plain))


if __name__ == "__main__":
    main(*sys.argv[1:])
