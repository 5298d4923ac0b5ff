"""The dashboard's tab and the report."""
