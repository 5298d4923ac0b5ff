import numpy as np
import pytest
from scipy import stats

from benchmarks.trial import run_trial
from pbo_hpc import ProfileOptimizer
from pbo_hpc.profile.method_parts import Situation
from pbo_hpc.profile.published import method

# Slice 0 holds the overall optimum, slice 1 has the widest band, and slice 2 has the candidate
# that is most likely to improve on its own slice.
MEANS = np.array([[0.0, 3.0, 3.0], [5.0, 9.0, 5.5], [4.0, 4.0, 4.0]])
DEVIATIONS = np.array([[0.05, 0.1, 0.1], [1.0, 0.1, 0.1], [0.5, 0.1, 0.9]])
DRAWS = np.random.default_rng(0).normal(MEANS, DEVIATIONS, (4000, 3, 3))


def choice(rule, draws=DRAWS, closed=(), best=0.0):
    unused = np.ones((3, 3), dtype=bool)
    for index in closed:
        unused[index] = False
    return rule(Situation(np.linspace(0, 1, 3), draws, unused, best), None)


def test_expected_improvement_is_the_integral():
    exact = stats.norm(1.0, 2.0).expect(lambda y: 0.5 - y, ub=0.5)
    assert method.expected_improvement(1.0, 2.0, 0.5) == pytest.approx(exact)


def test_each_rule_looks_where_it_should():
    assert choice(method.two_stage) == (1, 0)
    assert choice(method.improvement) == (0, 0)
    assert choice(method.two_stage, closed=[1]) == (2, 2)
    assert choice(method.profile_improvement, closed=[1]) == (2, 2)


def test_far_from_the_target_the_nearest_candidate_in_deviations_wins():
    assert choice(method.improvement, best=-1000.0) == (1, 0)


def test_summary_is_the_mean_and_quantiles_of_the_minima():
    draws = DRAWS.copy()
    draws[:, 2] = np.inf
    summary = method.summarize(draws, np.arange(9.0).reshape(3, 3, 1))
    minima = DRAWS[:, 1].min(axis=1)
    assert summary.value[1] == pytest.approx(minima.mean())
    assert [summary.lower[1], summary.upper[1]] == list(np.quantile(minima, [0.025, 0.975]))
    assert list(summary.settings[:2, 0]) == [0, 3]
    assert np.isnan(summary.value[2])


def test_two_stage_beats_a_latin_hypercube_and_plain_optimization_on_branin():
    rmse = {
        name: run_trial("branin", name, 0)["rmse"] for name in ("paper-gp-vecchia", "ei", "lhs")
    }
    assert rmse["paper-gp-vecchia"] < min(1.0, rmse["ei"], rmse["lhs"])


@pytest.mark.parametrize(
    ("method", "surrogate"), [("paper", "dgp"), ("pei", "gp"), ("ei", "gp"), ("lhs", "gp")]
)
def test_every_method_copes_with_categories_failures_requirements_and_batches(method, surrogate):
    optimizer = ProfileOptimizer(
        control={"c": [0, 1, 2]},
        inputs={"z": (0, 1), "kind": ["a", "b"]},
        maximize="y",
        require=["z > 0.1"],
        runs=18,
        initial=12,
        method=method,
        surrogate=surrogate,
    )
    controls = []
    for _ in range(6):
        for point in optimizer.ask(3):
            controls.append(point["c"])
            assert point["z"] > 0.1
            value = point["c"] - (point["z"] - 0.4) ** 2 - 0.5 * (point["kind"] == "a")
            optimizer.tell(point, None if point["z"] > 0.9 else value)
    profile = optimizer.profile()
    sought = profile[-1:] if method == "ei" else profile  # plain EI looks for the best slice alone
    np.testing.assert_allclose(sought["y"], sought["c"], atol=0.35)
    assert set(sought["kind"]) == {"b"}
    if method == "ei":
        assert controls[12:].count(2) >= 5
        assert profile["y"][2] == pytest.approx(2, abs=0.05)
