"""Each simulator takes one array of designs for each setting, in physical units.

It returns its outputs by name: shape (designs,) for a number, (entries, designs) for a vector.
"""
