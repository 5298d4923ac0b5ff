"""`keep`: delete what is not needed of a run that is done."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from pbo_hpc import files
from pbo_hpc.simulator.case.copying import OWN_FILES
from pbo_hpc.simulator.case.trees import is_folder, matches, result_paths
from pbo_hpc.simulator.spec import Simulator

DELETED = ".pbo/deleted"  # the list of these files, so that `pbo reparse` can tell what is missing


def tidy(simulator: Simulator, run_dir: Path, also_keep: Iterable[str] = ()) -> None:
    """Delete what `keep` does not name. What is needed to read the outputs again stays."""
    if simulator.keep is None:
        return
    run_dir = run_dir.resolve()
    patterns = (*simulator.keep, *OWN_FILES, *also_keep)
    results = result_paths(simulator, run_dir)
    needed = {*results, *(path.resolve() for path in results)}
    needed |= {parent for path in needed for parent in path.parents}
    entries = (PurePosixPath(p.relative_to(run_dir)) for p in run_dir.rglob("*") if p not in needed)
    unwanted = sorted((entry for entry in entries if not matches(entry, patterns)), reverse=True)
    if unwanted:
        deleted = [str(entry) for entry in unwanted if not is_folder(run_dir / entry)]
        files.replace(run_dir / DELETED, files.as_json(deleted))
    for path in (run_dir / entry for entry in unwanted):
        if not is_folder(path):
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
