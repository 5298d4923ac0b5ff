"""The controller: the one process that chooses runs, starts them and stores their results."""
