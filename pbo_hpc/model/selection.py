"""Choices that the runs make for the user: each output's scale, and the parts or the whole.

Both go by leave-one-out error, as the geometric mean over the runs of the continuous ranked
probability score. So every run counts alike, however large its output. An objective's scale is
judged on the better half of the runs, since a profile lies among those. Until the runs say
otherwise, logarithms and parts are used.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from pbo_hpc.model.fitting import Fit, Seed, State
from pbo_hpc.model.groups import Group
from pbo_hpc.model.threads import one_thread
from pbo_hpc.surrogates.base import Array, Surrogate
from pbo_hpc.surrogates.default.scaling import typical_parts

AGAIN = 1.25  # the choices are made again when the runs have grown by this factor
# An option must cut the error by this factor, even after allowing so many standard errors, to
# replace the present one. The errors are noisy, and a change restarts the chains.
WINS, DOUBT = 1.1, 1.5
# The factor for the whole of an objective with a max, min or abs. Its optimum tends to lie on a
# crease, which the errors at the runs hardly show.
WINS_WITH_KINKS = 3.0
FIRST_ROWS = 128  # an even sample of so many is enough to start a chain; the errors use all
STATES, DRAWS = 4, 16  # behind each error


def try_scale(
    task: tuple[Fit, Surrogate, Group, Mapping[str, Array], Array, Seed],
) -> tuple[Fit, dict[str, Array]]:
    """Bring a chain that serves only this comparison up to date, and find each output's error."""
    fit, surrogate, group, values, judged, seed = task
    rng, chain = np.random.default_rng(seed), fit.chains["gp"][0] if fit.holds(group) else None
    with one_thread():
        if chain is None:
            rows = (group.runs - group.runs[0]) % max(1, len(group.runs) // FIRST_ROWS) == 0
            chain = surrogate.advance(group.x[rows], group.y[..., rows], None, rng)
        else:
            for _ in range(2):
                chain = surrogate.advance(group.x, group.y, chain, rng)
        states = [State(surrogate, group, state) for state in chain[-STATES:]]
        draws = [group.left_out(state.posterior(), DRAWS, rng) for state in states]
    errors = {}
    for name, observed in values.items():
        parts = typical_parts(observed)
        pooled = np.concatenate([each[name][parts] for each in draws], axis=1)
        by_part = log_errors(pooled.transpose(1, 0, 2)[..., judged], observed[parts][:, judged])
        errors[name] = by_part.mean(axis=0)
    return Fit.of({"gp": chain[None]}, Fit().forecasts, group), errors


def log_errors(draws: Array, observed: Array) -> Array:
    """The logarithm of the score, for draws (count, ...) of each thing that was observed (...)."""
    count = len(draws)
    weights = (2 * np.arange(count) - count + 1) / count**2
    scores = np.abs(draws - observed).mean(axis=0)
    scores -= np.tensordot(weights, np.sort(draws - observed, axis=0), 1)
    return np.log(np.maximum(scores, 1e-12 * np.ptp(observed) + 1e-300))


def best(errors: Sequence[Array], present: int, factor: float = WINS) -> int:
    """The option with the least error, if it is clearly less than that of the `present` one.

    Each option has `log_errors` for the same runs.
    """
    gains = errors[present] - np.array(errors)
    clear = gains.mean(axis=1) - DOUBT * gains.std(axis=1) / np.sqrt(gains.shape[1])
    return int(clear.argmax()) if clear.max() > np.log(factor) else present
