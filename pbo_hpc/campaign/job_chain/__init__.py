"""A controller's life on SLURM: a chain of jobs, each of which queues the next."""
