"""The queue and the pool of worker jobs, against commands that print what SLURM would."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.cluster.batch import job_pool
from pbo_hpc.cluster.batch import queue as queues
from pbo_hpc.cluster.batch.job_pool import JobPool
from pbo_hpc.cluster.batch.queue import PollRate, Queue
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.pool import Demand
from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home
from tests.rig import until

ONE_RUN = Demand(1, 60.0, Counter())


@pytest.fixture
def pool_where_jobs_are(tmp_path, wrap):
    """Makes a pool whose every job has the given state as soon as `squeue` is asked."""
    scripts, made = Scripts(Site(), "pbo-x", tmp_path, 1), []

    def make(state):
        wrap("sbatch", 'cat >/dev/null; echo $$ | tee -a "$here/submitted"')
        listing = f'sed "s/$/|{state}|9:00|{scripts.worker_name}|None/" "$here/submitted"'
        wrap("squeue", f'echo >>"$here/polls"; {listing if state else ""}')
        wrap("scancel", "")
        (tmp_path / "bin" / "submitted").touch()
        made.append(Queue(None, None, lambda: None))
        return JobPool(Home(tmp_path), scripts, made[0])

    yield make
    made[0].close()


def lines(tmp_path, name):
    return (tmp_path / "bin" / name).read_text().splitlines()


@pytest.mark.parametrize(
    ("state", "said", "jobs"),
    [
        ("OUT_OF_MEMORY", "slurm.memory", 3),
        ("TIMEOUT", "slurm.walltime", 3),
        ("BOOT_FAIL", "BOOT_FAIL", 3),
        (None, "PURGED", 3),
        ("CANCELLED", "CANCELLED", 8),
    ],
)
def test_jobs_that_end_before_they_connect_are_not_submitted_for_ever(
    pool_where_jobs_are, monkeypatch, tmp_path, state, said, jobs
):
    monkeypatch.setattr(queues, "QUICKEST", 0.0)
    monkeypatch.setattr(queues, "PER_HOUR", 1e9)
    monkeypatch.setattr(job_pool, "USUAL_START", 0.0)
    pool = pool_where_jobs_are(state)
    with pytest.raises(PboError, match=said):
        until(lambda: pool.tend(ONE_RUN, []))
    assert len(lines(tmp_path, "submitted")) == jobs


def test_workers_are_used_and_replaced_without_asking_squeue(
    pool_where_jobs_are, monkeypatch, tmp_path
):
    for module, name in ((queues, "ROUTINE"), (queues, "QUICKEST"), (job_pool, "USUAL_START")):
        monkeypatch.setattr(module, name, 1e4)
    pool = pool_where_jobs_are("PENDING")
    for count in range(1, 4):
        until(lambda: pool.tend(ONE_RUN, []) or len(lines(tmp_path, "submitted")) == count)  # noqa: B023
        job = lines(tmp_path, "submitted")[-1]
        until(lambda: pool.tend(ONE_RUN, [job]) or pool.slots(job, 60.0))  # noqa: B023
        assert not pool.slots(job, 25 * 3600.0)
    assert len(lines(tmp_path, "polls")) == 1


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.booleans(), min_size=1, max_size=20))
def test_no_hour_has_more_than_110_polls(urgent):
    rate, times = PollRate(), []
    for count in range(300):
        times.append(max(rate.next(urgent[count % len(urgent)]), 0.0))
        rate.spend(times[-1])
    assert min(last - first for first, last in zip(times, times[110:], strict=False)) > 3600
    assert max(later - earlier for earlier, later in pairwise(times)) < 46
