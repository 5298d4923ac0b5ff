"""The timeout and the SLURM resources of a run, at each level of fidelity."""

from collections.abc import Sequence
from dataclasses import dataclass

from pbo_hpc.campaign.config.schema import CampaignFile, FidelityTable
from pbo_hpc.cluster.batch import directives
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.errors import InputError

START_UP = 15.0  # seconds of a job's wall time that no run can use

# Each resource, and the options of `sbatch` that would override it.
_RESOURCES = {
    "cores": "n ntasks ntasks-per-node tasks-per-node c cpus-per-task",
    "memory": "mem mem-per-cpu",
    "nodes": "N nodes",
}


@dataclass(frozen=True)
class Level:
    """`site` is [slurm] with this level's resources, or None on this machine alone."""

    timeout: float | None
    site: Site | None

    @property
    def cores(self) -> int:
        return self.site.run_cores if self.site else 1


def read_levels(tables: CampaignFile) -> tuple[Level, ...]:
    """The last level first, as `Space.level` counts. Without [fidelity] it is the only one."""
    timeout, site = tables.simulator.timeout, tables.slurm
    name, table = next(iter(tables.fidelity.items()), ("", FidelityTable(values=[None])))
    where, count = f"fidelity.{name}", len(table.values)
    for key in ("timeout", *_RESOURCES):
        if (given := getattr(table, key)) is not None and len(given) != count:
            raise InputError(f"{where}.{key}: give one for each of the {count} levels")
    timeouts: Sequence[float | None] = table.timeout or (timeout,) * count
    _check_time(f"{where}.timeout" if table.timeout else "simulator.timeout", timeouts, site)
    resources = {key: getattr(table, key) for key in _RESOURCES if getattr(table, key)}
    for key in resources:
        _check_resource(f"{where}.{key}", key, site)
    sites = [_sized(where, site, resources, k) if site else None for k in range(count)]
    return tuple(map(Level, timeouts, sites))[::-1]


def shared_site(levels: tuple[Level, ...]) -> Site | None:
    """What the pool is made from. A slot of a worker must hold a run of any level."""
    sites = [level.site for level in levels if level.site]
    if len(sites) < 2 or sites[0].placement == "jobs":
        return levels[0].site
    largest = {
        key: max(getattr(site, key) or 0 for site in sites) or None for key in ("cores", "memory")
    }
    return sites[0].model_copy(update=largest)


def _check_time(key: str, timeouts: Sequence[float | None], site: Site | None) -> None:
    longest = max(timeout or 0.0 for timeout in timeouts)
    if site and longest and longest + START_UP > site.walltime:
        raise InputError(
            f"{key}: {longest:g} s does not fit in slurm.walltime, "
            f"{site.walltime:g} s, of which a job needs {START_UP:g} s to start; "
            "raise walltime or lower timeout"
        )


def _check_resource(where: str, key: str, site: Site | None) -> None:
    if site is None:
        raise InputError(f"{where}: only SLURM gives a run its {key}; add [slurm], or remove this")
    if key == "nodes" and site.placement != "jobs":
        raise InputError(f'{where}: a level can have its own nodes only with placement = "jobs"')
    for option in directives.options(site.directives):
        if option.among(_RESOURCES[key]):
            raise InputError(
                f"{where}: `{option.text}` in slurm.directives would override it; remove one"
            )


def _sized(where: str, site: Site, resources: dict[str, list[int]], index: int) -> Site:
    """With `tasks`, every level has the same number of cores in a task."""
    own = {key: values[index] for key, values in resources.items()}
    if site.tasks and "cores" in own:
        whole = site.cores or resources["cores"][-1]
        own["tasks"], rest = divmod(own["cores"] * site.tasks, whole)
        if rest:
            raise InputError(
                f"{where}.cores: slurm.tasks gives each task {whole / site.tasks:g} cores, so "
                f"give a multiple of that, not {own['cores']}"
            )
    sized = site.model_copy(update=own)
    try:
        sized.check_shape()
    except ValueError as error:
        raise InputError(f"{where}, level {index + 1}: {error}") from None
    return sized
