"""Dask clusters, local and on SLURM: the scheduler, the worker pools and batch jobs."""
