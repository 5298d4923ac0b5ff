"""Requirements on inputs that leave a small part of the cube, against closed forms and an LP."""

import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import pdist

from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem

LOG = {"range": [1e-3, 1], "log": True}


def space_of(inputs, *require, control=(0, 1), formulas=None):
    return Problem.define(
        control={"c": control}, inputs=inputs, minimize="y", require=require, formulas=formulas
    ).space


def several(count, spec=(0, 1)):
    return {f"x{index}": spec for index in range(count)}


def total(count):
    return " + ".join(several(count))


def whole(low, high):
    return {"range": [low, high], "integer": True}


def sample(space, size=1024):
    """The control's values and the inputs' (points, inputs), checked as a run would get them."""
    points = space.decode(space.design(size, np.random.default_rng(1)))
    assert space.allowed(space.encode(points)).all()
    table = np.array([list(point.values()) for point in points])
    return table[:, 0], table[:, 1:]


def follows(values, law, within=0.06):
    """1,024 independent points would be further off than 0.06 about one time in a thousand."""
    return stats.kstest(values, law.cdf).statistic < within


@pytest.mark.parametrize(("relation", "parts"), [("<=", 11), ("==", 10)])
def test_ten_fractions_are_dirichlet(relation, parts):
    control, x = sample(space_of(several(10), f"{total(10)} {relation} 1"))
    assert all(follows(column, stats.beta(1, parts - 1)) for column in x.T)
    assert np.corrcoef(x.T)[np.triu_indices(10, 1)].mean() == pytest.approx(-1 / (parts - 1), 0.1)
    assert follows(control, stats.uniform(), 0.002)


def test_each_slice_is_sampled_alike_however_small_it_is():
    control, x = sample(space_of(several(5), f"{total(5)} == c"))
    assert follows(control, stats.uniform(), 0.002)
    assert all(follows(column / control, stats.beta(1, 4)) for column in x.T)


def test_ordered_numbers_are_order_statistics():
    _, x = sample(space_of(several(9), " < ".join(several(9))))
    assert all(follows(x[:, rank], stats.beta(rank + 1, 9 - rank), 0.07) for rank in range(9))


def test_nine_ordered_integers_are_all_as_likely():
    _, x = sample(space_of(several(9, whole(1, 11)), " < ".join(several(9))))
    counts = np.unique(x, axis=0, return_counts=True)[1]
    assert len(counts) == math.comb(11, 9)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_tiny_ball_is_filled():
    ball = " + ".join(f"({name} - 0.3)**2" for name in several(6))
    _, x = sample(space_of(several(6), f"{ball} <= 1e-4"))
    assert follows((np.linalg.norm(x - 0.3, axis=1) / 0.01) ** 6, stats.uniform())


def test_a_thin_ring_is_followed_all_round():
    _, x = sample(space_of(several(2, (-1, 1)), "abs(hypot(x0, x1) - 0.5) < 1e-5"))
    assert follows(np.arctan2(*x.T), stats.uniform(-np.pi, 2 * np.pi))


def test_separate_parts_get_points_by_their_size():
    _, x = sample(space_of(several(1), "x0 < 1e-4 or x0 > 1 - 3e-4"))
    assert (x > 0.5).mean() == pytest.approx(0.75, abs=0.05)


def test_a_logarithmic_mixture_favours_no_part():
    _, x = sample(space_of(several(2, LOG), "x0 + x1 == 1"))
    edge = math.log(999)  # a density of 1 / (x0 * x1) is uniform in log(x0 / x1)
    assert follows(np.log(x[:, 0] / x[:, 1]), stats.uniform(-edge, 2 * edge))


def test_a_narrow_window_of_the_control_is_filled():
    control, _ = sample(space_of(several(2), "0.5 <= c <= 0.5001", "x0 < x1"))
    assert follows(control, stats.uniform(0.5, 1e-4))


@pytest.mark.parametrize(
    ("spec", "values", "line"),
    [
        (whole(0, 6), range(7), "x0 + x1 + x2 == c"),
        (whole(0, 12), range(13), "6 * x0 + 10 * x1 + 15 * x2 == 23 * c"),
        ({"range": [0, 1], "step": 0.25}, [0, 0.25, 0.5, 0.75, 1], "4 * (x0 + x1) + 8 * x2 == c"),
        ([1, 2, 5, 7], [1, 2, 5, 7], "x0 + x1 - x2 == c"),
    ],
)
def test_a_discrete_region_is_used_up_before_any_repeat(spec, values, line):
    names = ("c", *several(3))
    every = itertools.product(range(1, 9), values, values, values)
    expected = {row for row in every if eval(line, dict(zip(names, row, strict=True)))}
    space = space_of(several(3, spec), line, control=whole(1, 8))
    assert set(map(tuple, np.column_stack(sample(space, len(expected))))) == expected
    starts = space.inside(space.grid(8), 5, np.random.default_rng(0))
    assert set(np.flatnonzero(space.allowed(starts).all(axis=1)) + 1) == {r[0] for r in expected}


@pytest.mark.parametrize(
    ("inputs", "require"),
    [
        (several(3), ["parts == 1", "x0 == 2 * x1"]),
        (several(3), ["sum([x0, x1, x2]) == 1 + c and x0 < x1"]),
        (several(3), ["mean(x0, x1, x2) == 0.1 + c**2 / 2"]),
        (several(3), ["[x0, x1] == [x2 / 3, c]"]),
        (several(3), ["0.3 * x0 + 0.7 * x1 == c / 100"]),
        (several(3), ["x0 + x1 == 1", "2 * x0 + 2 * x1 == 2"]),
        (several(3), ["2 * (x0 + x1 / 3 - c) == 0"]),
        (several(3), ["sum([x0, x1, x2] * [1, -0.3, -0.7]) == 0"]),
        ({"x0": LOG, "x1": whole(0, 5), "x2": 0.05}, ["x0 + x1 / 4 + x2 == 0.2 + c"]),
        ({"x0": (1e9, 2e11), "x1": (1e-6, 1e-5), "x2": (0, 1)}, ["x0 / 1e11 + x1 * 1e5 == 2 + c"]),
        ({**several(3), "n": whole(2, 9)}, ["n * x0 == 1 + c"]),
        ({**several(3), "m": ["a", "b"]}, ["parts == 1", "m == 'a' or x0 > 0.9"]),
    ],
)
def test_equalities_as_users_write_them(inputs, require):
    space = space_of(inputs, *require, formulas={"parts": "x0 + x1 + x2"})
    rng = np.random.default_rng(0)
    grid = space.grid(7)
    starts = space.inside(grid, 9, rng)
    assert (starts[..., space.CONTROL] == grid[:, None]).all()
    for unit in (space.design(40, rng), starts.reshape(-1, space.dim)):
        assert space.allowed(space.encode(space.decode(unit))).all()
        np.testing.assert_allclose(space.equalities(unit), 0, atol=1e-11)
        np.testing.assert_allclose(space.snap(unit), unit, atol=1e-11)
    tries = rng.random((200, space.dim))
    snapped = space.snap(tries)
    np.testing.assert_array_equal(snapped[:, space.CONTROL], tries[:, space.CONTROL])
    np.testing.assert_array_equal(space.snap(snapped), snapped)


def test_snap_is_the_nearest_point_of_a_mixture():
    space = space_of(several(5), f"{total(5)} == 2 * c")
    tries = np.random.default_rng(0).random((10, space.dim))
    for start, found in zip(tries, space.snap(tries), strict=True):
        nearest = minimize(
            lambda x, start=start: ((x - start[1:]) ** 2).sum(),
            start[1:],
            bounds=[(0, 1)] * 5,
            constraints={"type": "eq", "fun": lambda x, start=start: x.sum() - 2 * start[0]},
            tol=1e-12,
        )
        np.testing.assert_allclose(found[1:], nearest.x, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_slice_is_reached_exactly_when_a_linear_program_finds_it_feasible(seed):
    rng = np.random.default_rng(seed)
    equal, less = 1 + seed % 3, 4 * (seed % 2)
    matrix = rng.normal(size=(equal + less, 7)).round(2) * [4, 1, 1, 1, 1, 1, 1]
    limits = matrix @ rng.random(7) + 0.05 * (np.arange(len(matrix)) >= equal)
    names = ["c", *several(6)]
    sums = [" + ".join(f"{a} * {x}" for a, x in zip(row, names, strict=True)) for row in matrix]
    relations = ["=="] * equal + ["<="] * less
    space = space_of(several(6), *map("{} {} {}".format, sums, relations, limits))
    grid = space.grid(30)
    system = (matrix[equal:], limits[equal:], matrix[:equal], limits[:equal])
    feasible = [linprog(np.zeros(7), *system, [(c, c)] + [(0, 1)] * 6).success for c in grid]
    assert list(space.allowed(space.inside(grid, 5, rng)).all(axis=1)) == feasible
    if not less:
        snapped = space.snap(space.at_control(rng.random((30, 20, 7)), grid[:, None]))
        assert list(space.allowed(snapped).all(axis=1)) == feasible


@pytest.mark.parametrize("relation", ["<=", "=="])
def test_a_slice_with_one_setting_is_found(relation):
    space = space_of(several(8, (0.1, 1)), f"{total(8)} {relation} c")
    starts = space.inside(np.array([0.79, 0.8]), 3, np.random.default_rng(0))
    assert space.allowed(starts).tolist() == [[False] * 3, [True] * 3]


def test_residuals_are_in_the_users_units():
    space = space_of({"a": (0, 10), "n": whole(1, 3), "b": (0, 1)}, "a + 2 * n == 10 * c", "b < 1")
    unit = space.encode([{"c": 0.5, "a": 4.0, "n": 2, "b": 0.0}])
    np.testing.assert_allclose(space.equalities(unit), [[3.0]])
    assert list(space.continuous) == [False, True, False, True]
    assert space_of(several(2)).equalities(np.zeros((4, 3))).shape == (0, 4)


def test_a_small_design_fills_the_region_better_than_chance():
    space, rng = space_of(several(3), f"{total(3)} == 1"), np.random.default_rng(0)
    designs = [space.design(20, rng) for _ in range(10)]
    assert all(follows(unit[:, 0], stats.uniform(), 1 / 20 + 0.002) for unit in designs)
    chance = [np.column_stack([rng.random(20), rng.dirichlet([1] * 3, 20)]) for _ in range(50)]
    gaps = [np.mean([pdist(unit).min() for unit in each]) for each in (designs, chance)]
    assert gaps[0] > 1.5 * gaps[1]


def test_a_design_depends_only_on_the_seed_and_on_what_formulas_mean():
    first, second = (space_of(several(2), "f < 0.01", formulas={"f": x}) for x in several(2))
    designs = [each.design(9, np.random.default_rng(0)) for each in (first, second)]
    assert designs[0][:, 1].max() < 0.01 < designs[1][:, 1].max()
    again = pickle.loads(pickle.dumps(first)).design(9, np.random.default_rng(0))
    np.testing.assert_array_equal(again, designs[0])


@pytest.mark.parametrize(
    ("inputs", "require", "message"),
    [
        (several(3), ["x0 + x1 <= 1", "x2 < 0.9", "x0 + x1 >= 1.2"], "<= 1' and 'x0 . x1 >= 1.2';"),
        (several(2), ["x0 + x1 == 3"], "meets 'x0 . x1 == 3'; loosen"),
        (several(2, whole(0, 9)), ["2 * x0 + 4 * x1 == 7"], "none of the settings"),
        (several(4, whole(1, 3)), ["x0 < x1 < x2 < x3"], "none of the settings"),
        ({"x0": (0, 1), "m": ["a", "b"], "n": [1, 2, 3]}, ["n == m"], "none of the settings"),
        (several(2), ["x0 * x1 == 0.2"], "must be linear"),
        (several(2), ["x0 == 0.2 or x1 == 0.3"], "one of several values"),
        (several(2, whole(0, 3)), ["x0 + x1 == c"], "single values of c"),
    ],
)
def test_what_cannot_be_met_is_refused_with_the_cause(inputs, require, message):
    with pytest.raises(InputError, match=f"^require.*{message}"):
        space_of(inputs, *require)


def test_reading_a_problem_needs_no_scipy():
    code = (
        "import sys; from pbo_hpc.problem import Problem;"
        f"Problem.define(control={{'c': (0, 1)}}, inputs={several(10)}, minimize='y',"
        f" require=['{total(10)} == 1', 'x0 > 0.9']); sys.exit('scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
