"""The search for the best inputs in each slice of the control."""
