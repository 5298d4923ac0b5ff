"""The coarse levels, the derivatives and the accounts of the benchmark at an equal cost."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy.differentiate import derivative
from scipy.integrate import solve_ivp

from benchmarks.physical.cost import __main__ as command
from benchmarks.physical.cost.levels import coarse, misleading, useless
from benchmarks.physical.cost.studies import COARSE, FINE
from benchmarks.physical.cost.trial import Simulator, derivatives, spend
from benchmarks.physical.simulators import thermal


def designs(name, count):
    return FINE[name].designs(np.random.default_rng(1).random((count, 5)))


def one_point(name):
    return {key: value.item() for key, value in designs(name, 1).items()}


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("mast", [4, 6, 7, 8]),
        ("muffler", [50, 100, 200, 400]),
        ("reactor", [8, 16, 32, 64]),
        ("heat_sink", [4, 8, 16, 32]),
    ],
)
def test_the_coarse_level_converges_to_the_fine_one(name, sizes):
    study, sample, (key,) = FINE[name], designs(name, 20), COARSE[name].keywords
    levels = [replace(study, simulate=partial(study.simulate, **{key: n})) for n in sizes]
    values = [level.achieved(sample)[0] for level in levels]
    errors = np.abs(values - study.achieved(sample)[0]).mean(axis=1)
    assert values[0] == pytest.approx(coarse(name).achieved(sample)[0])
    assert errors[0] > errors[1] > errors[2] > errors[3] == 0


def test_the_reactor_agrees_with_an_adaptive_solver():
    def rates(time, state):
        feed, product, kelvin = state
        formed, spoiled = 4e3 * np.exp(-2500 / kelvin) * feed, 6.2e5 * np.exp(-5000 / kelvin)
        return -formed, formed - spoiled * product, 30 * formed + 6 * (350 - 40 * time - kelvin)

    exact = solve_ivp(rates, (0, 1), [1, 0, 360], rtol=1e-8).y[1, -1]
    found = thermal.reactor(1, 360, steps=2000, jacket0=350, jacket1=310)["y"]
    assert found == pytest.approx(100 * (1 - exact), rel=1e-3)


def test_straight_fins_have_the_textbook_resistance():
    # A tenth of the envelope is metal: fins 1 mm thick at a pitch of 10 mm.
    elenbaas = thermal.BUOYANCY * 0.009**4 / 0.1
    film = thermal.AIR / 0.009 * (576 / elenbaas**2 + 2.873 / elenbaas**0.5) ** -0.5
    fin = np.sqrt(2 * film * 0.1) * np.tanh(0.1 * np.sqrt(2 * film / 0.1))
    assert thermal.heat_sink(0.27, 9, 100, 100, 1)["y"] == pytest.approx(1 / fin, rel=1e-3)


@pytest.mark.parametrize("name", FINE)
def test_the_bad_levels_are_bad_and_the_truth_is_current(name):
    study, sample = FINE[name], designs(name, 200)
    fine, truth = study.achieved(sample)[0], study.truth()[1]
    assert study.achieved(study.optima())[0] == pytest.approx(truth)
    assert abs(np.corrcoef(useless(name).achieved(sample)[0], fine)[0, 1]) < 0.25
    level = misleading(name)
    corners = study.designs(np.array(list(product([0.5], *[[0.15, 0.85]] * 4))))
    values, middle = level.achieved(corners)[0], study.slices // 2
    assert values.min() < level.achieved(study.optima())[0][middle]
    assert study.achieved(corners)[0][values.argmin()] > truth[middle] + 0.25 * np.ptp(truth)


@pytest.mark.parametrize("name", FINE)
def test_derivatives_agree_with_extrapolated_differences(name):
    study, point = FINE[name], one_point(name)
    found = derivatives(study, point)
    for key, each in study.ranges.items():

        def along(values, key=key):
            varied = {n: np.full(values.size, v) for n, v in point.items()} | {key: values.ravel()}
            return study.achieved(varied)[0].reshape(values.shape)

        exact = derivative(along, point[key], initial_step=1e-3 * (each.high - each.low), maxiter=2)
        assert found[f"d(y)/d({key})"] == pytest.approx(exact.df, rel=1e-4)


def test_inexact_derivatives_are_three_percent_off():
    simulator, point = Simulator.of("heat_sink", "gradients-3%"), one_point("heat_sink")
    rng, exact = np.random.default_rng(0), derivatives(simulator.fine, point)
    told = pd.DataFrame(simulator.result(point, rng) for _ in range(30))
    assert np.std((told[list(exact)] / exact).to_numpy()) == pytest.approx(0.03, rel=0.2)
    assert told["y"].nunique() == 1
    assert simulator.settings(40)["runs"] == 20


def test_the_batch_tells_its_parts_and_their_derivatives_at_both_levels():
    simulator, point = Simulator.of("batch", "both"), one_point("reactor") | {"level": "coarse"}
    told = replace(simulator, gradient_error=0.0).result(point, np.random.default_rng(0))
    whole = derivatives(coarse("reactor"), point)["d(y)/d(charge)"]
    assert told["d(unreacted)/d(charge)"] + told["d(spoilt)/d(charge)"] == pytest.approx(whole)
    assert simulator.cost(point) == 1 / 4
    value, excess = simulator.fine.achieved(simulator.fine.optima())
    assert value == pytest.approx(simulator.fine.truth()[1]) and excess.max() < 1e-9


@pytest.mark.parametrize("batch", [1, 3])
def test_spending_stops_at_the_first_point_that_cannot_be_paid_for(batch):
    points = cycle(one_point("reactor") | {"level": level} for level in ("coarse", "fine"))
    optimizer = Mock(ask=lambda count: list(islice(points, count)))
    costs = spend(optimizer, Simulator.of("reactor", "coarse"), 3, batch, None)
    assert costs == [1 / 8, 1, 1 / 8, 1, 1 / 8]
    assert (optimizer.tell.call_count, optimizer.forget.call_count) == (5, 1)
    assert len({call.args[1]["y"] for call in optimizer.tell.call_args_list}) == 2


def test_the_command_pairs_each_variant_with_its_baseline(tmp_path, capsys, monkeypatch):
    def scored(make, simulator, budget, seed, batch):
        error = budget / (3 if simulator.coarse else 1 if simulator.gradient_error is None else 2)
        others = dict.fromkeys(["coverage", "coarse_share", "spent", "decision", "seconds"], 1.0)
        return dict.fromkeys(command.GAINS, error) | others, pd.DataFrame()

    monkeypatch.setattr(command, "threadpool_limits", nullcontext)
    monkeypatch.setattr(command, "scored_profile", scored)
    arguments = f"--variants coarse gradients --problems reactor --seeds 1 --out {tmp_path}".split()
    for tag, new in [("first", 4), ("first", 0), ("second", 2)]:
        command.main([*arguments, "--cache", str(tmp_path), "--tag", tag, "--save"])
        printed = capsys.readouterr().out
        assert printed.count("rmse=") == new
        means = [line.split()[1] for line in printed.splitlines() if line.startswith("(all)")]
        assert means == ["3", "1", "1", "2"]
