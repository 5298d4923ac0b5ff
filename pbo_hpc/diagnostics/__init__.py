"""Checks of a fitted model against the runs, and statistics of its draws. Nothing here displays."""

import numpy as np

BandHistory = dict[int, np.ndarray]  # `Step.band` by the number of results behind it
