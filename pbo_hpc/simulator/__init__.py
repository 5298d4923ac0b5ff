"""One attempt at one run: fill the deck, supervise the solver, read outputs, publish the outcome.

Nothing here imports a numerical library, so a supervisor starts in milliseconds.
"""
