"""The default GP and deep GP: their prior, likelihood, sampler and draws."""
