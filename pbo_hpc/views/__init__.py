"""Readers of the store: status, progress, export, dashboard, report and notebook."""
