"""Read runs or designs from a table: one row each, and a column for each input and output."""

from pbo_hpc.campaign.changes.importing.runs import Record, read_designs, read_runs, typed_design

__all__ = ["Record", "read_designs", "read_runs", "typed_design"]
