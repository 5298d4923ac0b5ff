"""Choices that the runs make for the user: logarithms or not, and the parts or the whole.

Both go by leave-one-out error, as the geometric mean over the runs of the continuous ranked
probability score. So every run counts alike, however large its output.
"""

from collections.abc import Mapping

import numpy as np

from pbo_hpc.model.fitting import Fit, Seed, State
from pbo_hpc.model.groups import Group
from pbo_hpc.model.threads import one_thread
from pbo_hpc.surrogates.base import Array, Surrogate
from pbo_hpc.surrogates.scaling import typical_parts

AGAIN = 1.25  # the choices are made again when the runs have grown by this factor
# The whole is used in place of the parts if its error is smaller by this factor. Parts have the
# edge because a crease shows little in the runs, and matters most at the optimum.
WHOLE_WINS = 1.15
NARROW = 1.5  # over a smaller ratio of greatest to least, a logarithm is nearly a straight line
STATES, DRAWS = 4, 16  # behind each error


def log_sign(values: Array) -> int:
    """The sign that all the values have, if their logarithm is worth a try; else 0."""
    for sign in (1, -1):
        sizes = sign * values
        if (sizes > 0).all() and (sizes.max(axis=1) > NARROW * sizes.min(axis=1)).any():
            return sign
    return 0


def try_scale(
    task: tuple[Fit, Surrogate, Group, Mapping[str, Array], Seed],
) -> tuple[Fit, dict[str, float]]:
    """Bring a chain that serves only this comparison up to date, and find each output's error."""
    fit, surrogate, group, values, seed = task
    rng, chain = np.random.default_rng(seed), fit.chains.get("gp") if fit.holds(group) else None
    with one_thread():
        for _ in range(1 if chain is None else 2):
            chain = surrogate.advance(group.x, group.y, chain, rng)
        assert chain is not None
        states = [State(surrogate, group, state) for state in chain[-STATES:]]
        draws = [group.restore(state.posterior().leave_one_out(DRAWS, rng)) for state in states]
    errors = {}
    for name, observed in values.items():
        parts = typical_parts(observed)
        pooled = np.concatenate([each[name][parts] for each in draws], axis=1)
        errors[name] = log_error(pooled.transpose(1, 0, 2), observed[parts])
    return Fit.of({"gp": chain}, np.zeros(1), group), errors


def log_error(draws: Array, observed: Array) -> float:
    """The mean logarithm of the score, for draws (count, ...) of what was observed (...)."""
    count = len(draws)
    weights = (2 * np.arange(count) - count + 1) / count**2
    scores = np.abs(draws - observed).mean(axis=0)
    scores -= np.tensordot(weights, np.sort(draws - observed, axis=0), 1)
    return float(np.log(np.maximum(scores, 1e-12 * np.ptp(observed) + 1e-300)).mean())
