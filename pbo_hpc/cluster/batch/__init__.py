"""Batch jobs on SLURM: its commands, the job scripts, the queue and the pool of worker jobs."""
