"""Small seeded campaigns on functions whose profiles are known in closed form."""

import numpy as np

from pbo_hpc import ProfileOptimizer

AT = np.linspace(0, 1, 11)


def valley(c, z1, z2):
    return np.cos(5 * c) + np.log1p(8 * (z1 - 0.3 - 0.4 * c**2) ** 2 + 3 * (z2 - z1) ** 2)


def campaign(seed, batches):
    inputs = {"z1": (0, 1), "z2": (0, 1)}
    optimizer = ProfileOptimizer(
        control={"c": (0, 1)}, inputs=inputs, minimize="y", runs=36, initial=15, seed=seed
    )
    for count in batches:
        for point in optimizer.ask(count):
            optimizer.tell(point, valley(**point))
    return optimizer.profile(AT)


def test_bands_cover_and_choosing_runs_pays():
    truth = np.cos(5 * AT)
    chosen = [campaign(seed, [15] + 7 * [3]) for seed in range(3)]
    assert np.mean([(each.y_lower <= truth) & (truth <= each.y_upper) for each in chosen]) >= 0.9
    assert np.mean([each.y_upper - each.y_lower for each in chosen]) < 0.06

    def error(profiles):
        return np.sqrt(np.mean([(each.y - truth) ** 2 for each in profiles]))

    assert error(chosen) < 0.008
    assert error(chosen) < 0.5 * error([campaign(0, [36])])
