"""The method of Kyger et al. and its comparators."""
