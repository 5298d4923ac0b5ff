"""Coarse levels and gradients, at an equal total cost."""
