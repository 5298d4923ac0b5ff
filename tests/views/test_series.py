import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc import formatting
from pbo_hpc.diagnostics.minimizers import Spread, nearest_runs
from pbo_hpc.problem import Problem
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Step
from pbo_hpc.views import labels
from pbo_hpc.views.plots import panels, series, timeline
from pbo_hpc.views.terminal.text_plot import sketch
from tests.views import stores

quick = settings(derandomize=True, deadline=None, max_examples=60)
values = st.floats(-1e9, 1e9, allow_subnormal=False)
PROBLEM = Problem.of(stores.settings())


def step(profile, width=0.0):
    edges = ([at if at is None else at + shift for at in profile] for shift in (-width, width))
    columns = [list(np.linspace(2, 9, len(profile))), profile, *edges, [0.5] * len(profile)]
    names = ("length", "loss", "loss_lower", "loss_upper", "bend")
    return Step(1, 3, "", dict(zip(names, columns, strict=True)), {})


def done(number, length=5.0, bend=0.5, loss=0.0):
    return Run(number, {"length": length, "bend": bend}, status="done", outputs={"loss": loss})


@quick
@given(st.lists(values, max_size=20), st.lists(st.none() | values, min_size=2, max_size=9))
def test_each_run_is_drawn_once_within_the_frame(losses, profile):
    runs = [done(number, loss=loss) for number, loss in enumerate(losses)]
    tables = series.profile_layers(PROBLEM, runs, step(profile, 1.0))
    drawn = np.concatenate([tables[name]["y"] for name in ("done", "above", "below")])
    low, high = tables["frame"]["y"]
    assert len(drawn) == len(runs)
    assert low < high
    assert ((low <= drawn) & (drawn <= high)).all()
    assert len(tables["below"]["y"]) == 0  # the best run is never off the scale


@quick
@given(
    st.lists(st.none() | values, min_size=2, max_size=41), st.integers(20, 120), st.integers(7, 20)
)
def test_a_sketch_keeps_to_its_box(profile, width, height):
    lines = sketch(PROBLEM, step(profile), width, height)
    assert len(lines) == (height if set(profile) != {None} else 0)
    assert all(len(line) <= width for line in lines)


def test_a_sketch_of_a_rising_profile_rises():
    rows = sketch(PROBLEM, step([0.0, 1.0], 0.2), 40, 10)[1:-2]
    starts = [row.index("*") for row in rows if "*" in row]
    assert starts == sorted(starts, reverse=True)
    assert (rows[0].split()[0], rows[-1].split()[0]) == ("1.20", "-0.20")


@quick
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 20)), min_size=1, max_size=30))
def test_lanes_are_as_many_as_the_attempts_that_overlap(times):
    spans = sorted(timeline.Span(start, start + length, 1, "done") for start, length in times)
    peak = max(sum(other.start <= span.start < other.end for other in spans) for span in spans)
    assert max(timeline.timeline_layers(spans)["done"]["y"]) == peak


def test_convergence_measures_width_and_drift():
    history = {2: step([1.0, None, 3.0], 0.5).band()}
    table = panels.convergence_layer(history, step([1.25, 2.0, 3.0], 0.1))
    np.testing.assert_allclose(table["widest"], [1.0, 0.2])
    np.testing.assert_allclose(table["moved"], [0.25, np.nan])


def test_a_spread_holds_nine_draws_in_ten():
    minimizers = np.zeros((101, 2, 2))
    minimizers[:, :, 1] = np.linspace(0.4, 0.6, 101)[:, None]
    spread = Spread.of(PROBLEM, PROBLEM.varied[0], step([1.0, 2.0]), minimizers)
    assert (spread.low[0], spread.high[0]) == pytest.approx((0.41, 0.59))


def test_the_nearest_run_meets_the_requirements():
    problem = Problem.of(stores.settings(require=["loss < 1"]))
    runs = [done(1, loss=2.0), done(2, length=5.5), done(3, bend=0.9)]
    spreads = [Spread.of(problem, problem.varied[0], step([1.0, 2.0]), np.zeros((9, 2, 2)))]
    assert nearest_runs(problem, runs, [{"length": 5.0, "bend": 0.5}], spreads) == [runs[1]]


def test_an_input_at_its_bound():
    narrow = Problem.of(stores.settings(inputs={"bend": [0.0, 0.5]}))
    fitted, loose = step([1.0, 2.0]), np.random.default_rng(0).random((50, 2, 2))
    notices = [
        Spread.of(problem, problem.varied[0], fitted, minimizers).at_bound(fitted)
        for problem, minimizers in ((narrow, loose**0), (narrow, loose), (PROBLEM, loose**0 / 2))
    ]
    assert notices == ["at its upper bound over 100% of the profile", "", ""]


def test_a_setting_gets_the_digits_that_its_range_needs():
    inputs = {"far": [1000, 1001], "wide": {"range": [1e-6, 1], "log": True}, "zero": [-1, 1]}
    values = {"far": 1000.12345, "wide": 1.234567e-6, "zero": -1e-9}
    text = Problem.of(stores.settings(inputs=inputs)).pairs(values)
    assert text == "far = 1000.123, wide = 1.235e-06, zero = 0"


def test_a_narrow_band_gets_the_digits_to_show_it():
    assert labels.band_in_words(101325.26, 101325.1, 101325.4) == (
        "101325.26",
        "101325.10 to 101325.40",
    )


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.25, "0.25 s"),
        (59.7, "1 min"),
        (3599, "1 h 00 min"),
        (9000, "2 h 30 min"),
        (3e5, "3.5 days"),
    ],
)
def test_durations(seconds, text):
    assert formatting.duration(seconds) == text


@pytest.mark.parametrize(
    ("control", "wanted"),
    [
        ([2, 9], [2, 3, 4, 5, 6, 7, 8, 9]),
        ([0.05, 0.32], [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.32]),
        ([-30, 45], [-30, -20, -10, 0, 10, 20, 30, 40, 45]),
        ({"range": [1, 1000], "log": True}, [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]),
        ({"range": [2, 5], "integer": True}, [2, 3, 4, 5]),
        ({"values": [1, 4, 9]}, [1, 4, 9]),
        ({"range": [1, 2], "step": 0.25}, [1, 1.25, 1.5, 1.75, 2]),
        ({"range": [10, 31], "integer": True, "step": 5}, [10, 15, 20, 25, 30]),
    ],
)
def test_round_values_of_the_control(control, wanted):
    problem = Problem.of(stores.settings(control={"length": control}))
    assert labels.round_values(problem.space.control) == wanted


def test_a_round_value_between_slices_has_a_tooltip_with_units():
    layer = series.profile_layers(PROBLEM, [], step([2.0, 9.0], 0.5))["between"]
    assert layer["tip"][0] == "profile at length = 3 m, interpolated\nloss = 3.00 Pa (2.50 to 3.50)"


@quick
@given(st.text("ab_ ", max_size=80), st.integers(5, 40))
def test_a_wrapped_name_loses_no_letter(name, width):
    lines = labels.wrapped(name, width).split("\n")
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")
    assert max(map(len, lines)) <= width
