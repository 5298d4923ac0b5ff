"""The configuration, and the controller that joins optimizer, store and cluster."""
