"""What is learnt from the runs: the modelled outputs, their chains, outliers and failures."""
