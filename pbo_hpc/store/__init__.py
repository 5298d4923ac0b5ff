"""The Zarr state: the ledger of runs, the model's steps, and the controller's lease."""
