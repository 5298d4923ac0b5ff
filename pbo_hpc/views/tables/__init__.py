"""Results as CSV files, DataFrames and xarray objects."""
