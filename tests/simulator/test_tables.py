"""Tables as solvers write them. In the samples, `/` between blanks ends a line."""

import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import Output, RunFailure, Simulator

HISTORY = "iter res loss / 1 0.5 0.25 / 2 0.1 0.21"
PROBES = "# Probe 0 (0 0 0) / # Probe 1 (1 0 0) / # Time 0 1 / 1 0.5 0.75 / 2 0.25 0.125"
FORCES = (
    "# Force / # CofR : (0 0 0) / # Time \t(total_x total_y total_z)\t(viscous_x viscous_y "
    "viscous_z) / 1\t(1 2 3)\t(4 5 6) / 2\t(7 8 9)\t(10 11 12)"
)
FLUENT = '"drag-rfile" / "Iteration" "drag etc.." / ("Iteration" "drag" "wall lift") / 1 0.5 3'
XFOIL = (
    " Calculated polar for: NACA 0012 /  1 1 Reynolds number fixed / "
    " xtrf =   1.000 (top)        1.000 (bottom) /  Mach =   0.000     Re =     1.000 e 6 /  / "
    "  alpha    CL        CD   Top_Xtr Bot_Xtr /  ------ -------- --------- ------- ------- / "
    "  0.000   0.0000   0.00540  0.6870  0.6871 /   1.000   0.1074   0.00549  0.5829  0.7814"
)
TECPLOT = 'TITLE = "wing" / VARIABLES = "x" / "loss" / "wall drag" / '


def lines(sample):
    return sample.replace(" / ", "\n") + "\n"


@pytest.mark.parametrize(
    "after",
    [
        "Elapsed seconds: 4312",
        "4312 seconds elapsed",
        "200 iterations were done in 12 s",
        "Total 0.6 0.46",
        "------- / mean 0.3 0.23 / max 0.5 0.25",
        "Final loss 0.3 / Elapsed time 4312",
        "Max error 1e-3 / 0 failed",
        "node x y / 1 5.0 6.0 / 2 7.0 8.0 / 3 9.0 1.0",
        " / Timing / step cpu wall / 10 300 5",
        "# mode freq damping / 1 60 0.02",
        "x [m]  y [m]  p [Pa] / 0.1 0.2 300",
        "phase calls seconds / mesh 1 12 / solve 2 4312",
        "a b c d / 1 2 3 4",
        "iter cl cd / 3 0.9 0.01",
    ],
)
@pytest.mark.parametrize("separator", [" ", ","])
def test_what_follows_the_table_is_no_row(read, after, separator):
    table = lines(HISTORY).replace(" ", separator)
    rest = (
        lines(after) if "[" in after else lines(after).replace(" ", separator).replace("#,", "# ")
    )
    assert read(table + rest, column="loss") == 0.21
    assert read(table + rest, column="loss", take="all") == [0.25, 0.21]


@pytest.mark.parametrize(
    "between",
    ["Writing restart file", "Warning: CFL reduced", "", "# loss has settled", "CFL set to 2.5"],
)
@pytest.mark.parametrize("column", ["loss", 3])
def test_a_message_between_rows_is_passed_over(read, between, column):
    text = lines(f"{HISTORY} / {between} / 3 0.05 0.2")
    assert read(text, column=column, take="all") == [0.25, 0.21, 0.2]


@pytest.mark.parametrize(
    ("sample", "column", "values"),
    [
        (PROBES, "1", [0.75, 0.125]),
        (PROBES, "0", [0.5, 0.25]),
        ("# Probe 0 1 / # Time / 1 0.5 0.75", "1", [0.75]),
        ("freq,100,200 / 100,1,2 / 200,3,4", "200", [2, 4]),
        (FORCES, "total_x", [1, 7]),
        (FORCES, "total_z", [3, 9]),
        (FORCES, "viscous_z", [6, 12]),
        (FLUENT, "Iteration", [1]),
        (FLUENT, "drag", [0.5]),
        (FLUENT, "wall lift", [3]),
        (XFOIL, "CD", [0.0054, 0.00549]),
        (XFOIL, "Bot_Xtr", [0.6871, 0.7814]),
        ("time [s]  loss [Pa]  lift / 1 2 3", "loss", [2]),
        ("time (s) loss lift / 1 2 3", "lift", [3]),
        ("Run ID  loss  note / 7  0.5  very good", "loss", [0.5]),
        ("iter res loss / # loss in Pa / 1 2 3", "loss", [3]),
        ("case,loss / a,0.3 / b,0.2 / Total,0.5 / Elapsed:,12", "loss", [0.3, 0.2]),
        ("# Time\tsolver\tloss\tok / 1\tGAMG\t0.5\tfalse / 2\tGAMG\t0.1\ttrue", "loss", [0.5, 0.1]),
        ("x;loss / 0,5;1,250 / 1,5;2,125", "loss", [1.25, 2.125]),
        (f"{HISTORY} / iter res loss / 3 0.1 0.2", "loss", [0.25, 0.21, 0.2]),
        (f"{HISTORY} / iter res cl loss / 1 0.1 9 0.2", "loss", [0.2]),
        (f"{HISTORY} / x y / 5 6 / 3 0.1 0.2", "loss", [0.25, 0.21, 0.2]),
        (f"{HISTORY} / Elapsed seconds: 4312", -1, [0.25, 0.21]),
        ("2 3 / x y / 1 5 / 2 6", 2, [5, 6]),
        (TECPLOT + 'ZONE T="a" / 1 2 3 / 4 5 6', "loss", [2, 5]),
        (TECPLOT + "ZONE I=3, DATAPACKING=BLOCK / 1 2 3 / 4 5 6 / 7 8 9", "loss", [4, 5, 6]),
        (TECPLOT + "ZONE I=3, DATAPACKING=BLOCK / 1 2 3 / 4 5 6 / 7 8 9", 3, [7, 8, 9]),
        (TECPLOT + "zone i=2 j=2 / f=block / 1 2 3 4 5 / 3*6 4*0", "loss", [5, 6, 6, 6]),
        (TECPLOT + "ZONE I=2, F=POINT / 1 2 / 3 / 4 5 / 6", "wall drag", [3, 6]),
        (TECPLOT + "ZONE N=3, E=1, F=FEPOINT / 1 2 3 / 4 5 6 / 7 8 9 / 1 2 3", "loss", [2, 5, 8]),
        (TECPLOT + "ZONE I=1 F=BLOCK / 1 2 3 / ZONE I=1 F=BLOCK / 4 5 6", "loss", [2, 5]),
        (TECPLOT + "ZONE SOLUTIONTIME=1 / 1 2 3 / ZONE SOLUTIONTIME=2 / 1 5 6", "loss", [5]),
        ('VARIABLES = \\ / "Iter","loss" / 0, 0.5 / 1, 0.25', "loss", [0.5, 0.25]),
        ('solver 1.2 of May / VARIABLES = "x" "loss" / 1 2', "loss", [2]),
        ("x loss / 0.1 5 / 0.3 6 / 0.35 7 /  / node temp / 1 300", "loss", [5, 6, 7]),
        ("loss iter / 0.25 1 / 0.21 2 / Elapsed: 4312", "loss", [0.25, 0.21]),
        ("variables = x, loss / 1 2", "loss", [2]),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_the_column_is_found(read, sample, column, values):
    assert read(lines(sample), column=column, take="all") == values
    assert read(lines(sample), column=column) == values[-1]


def test_a_long_line_is_no_obstacle(read):
    assert read(lines(f"{HISTORY} / {'1' * 100_000}x"), column="loss") == 0.21


def test_the_first_row_is_that_of_the_first_table(read):
    assert (
        read(lines(f"{HISTORY} / iter res loss / 1 0.1 nan"), column="loss", take="first") == 0.25
    )


@pytest.mark.parametrize(
    ("sample", "column", "cause"),
    [
        (f"{HISTORY} / 3 0.05 diverged", "loss", "the value is 'diverged'"),
        (f"{HISTORY} / 3 xyz abc", "loss", "the value is 'abc'"),
        (f"{HISTORY} / 3 1.#INF00 1.#QNAN0", "loss", "the value is"),
        (f"{HISTORY} / Solution diverged", "loss", "ends with 'Solution diverged'"),
        (f"{HISTORY} / 12 iterations 4312", "loss", "a row or a footer"),
        (f"{HISTORY} / node x y / 3 5 6", "loss", "can't tell"),
        (f"{HISTORY} /  / New best point / 3 5 6", "loss", "can't tell"),
        (f"{HISTORY} / Timings: / 1 5 6", "loss", "can't tell"),
        (f"{HISTORY} / node x y / 1 5 6", 3, "can't tell"),
        (f"{HISTORY} / case loss time / 1 5 6", "loss", "two different tables"),
        (f"{HISTORY} / iter res loss / 3 0.1", "loss", "one cell for each name"),
        ("case,loss / a,0.3 / b,xyz", "loss", "ends with 'b,xyz'"),
        ("Run ID loss iterations / 7 0.5 100", "loss", "one cell for each name"),
        ("# Time 0 1 / 1 (1 2 3) (4 5 6)", "1", "one cell for each name"),
        ("Time Cd(f) / 1 2", "Cd", "no column 'Cd'"),
        ("x,loss [kPa] / 1,2", "loss", "the output's unit is Pa"),
        ("x;loss / 1;1,250", "loss", "can mean 1.25 or 1250"),
        (TECPLOT + "ZONE I=3 F=BLOCK / 1 2 3 / 4 5 6 / 7 8", "loss", "3 values for each"),
        (TECPLOT + "ZONE DATAPACKING=BLOCK / 1 2 3 / 4 5 6", "loss", "its size"),
        (TECPLOT + "ZONE I=3 F=BLOCK VARLOCATION=([2]=CELLCENTERED) / 1 2 3", "loss", "centres"),
        ("ZONE I=3, DATAPACKING=BLOCK / 1 2 3 / 4 5 6", 2, "its variables"),
        (TECPLOT + "ZONE / 1 2 3 / ZONE", "loss", "has no data"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_unclear_table_fails_the_run_with_the_cause(read, sample, column, cause):
    with pytest.raises(RunFailure, match=cause):
        read(lines(sample), column=column, unit="Pa")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.integers(1, 99_999), min_size=1, max_size=6),
    st.sampled_from(["{}", "{:g}", "{:.3f}", "{:.6E}"]),
    st.sampled_from(",; \t"),
)
def test_a_complete_table_needs_no_final_newline(tmp_path_factory, counts, style, separator):
    cells = [style.format(count / 1000) for count in counts]
    rows = [("x", "y"), *((str(step), cell) for step, cell in enumerate(cells))]
    folder = tmp_path_factory.getbasetemp()
    (folder / "out").write_text("\n".join(map(separator.join, rows)))
    simulator = Simulator("true", outputs={"y": Output("out", take="all")}, needed=("y",))
    assert read_outputs(simulator, folder)["y"] == list(map(float, cells))


def test_a_large_table_takes_little_memory(read, tmp_path):
    text = b"x y\n" + b"1.0000000000e+00 2.0000000000e+00\n" * 600_000 + b"2 0.5\n"
    tracemalloc.start()
    value = read(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == 0.5
    assert peak < 15e6 < len(text)


def latest(folder, path, files):
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    simulator = Simulator("true", outputs={"y": Output(path, column=1)}, needed=("y",))
    return read_outputs(simulator, folder)["y"]


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("line/*/p.xy", {"line/200/p.xy": 1, "line/1000/p.xy": 2, "line/0.orig/p.xy": 3}),
        ("line/*/p.xy", {"line/5e-05/p.xy": 1, "line/0.001/p.xy": 2}),
        ("*/p.xy", {"-180/p.xy": 1, "-20/p.xy": 2, "constant/mesh": 3}),
        ("*/*/p.xy", {"line/9/p.xy": 1, "line/10/p.xy": 2, "forces/20/f.dat": 3}),
        ("out_*.csv", {"out_9.csv": 1, "out_10.csv": 2}),
        ("force*.dat", {"force.dat": 1, "force_0.dat": 2}),
        ("p[1].dat", {"p1.dat": 1, "p[1].dat": 2}),
    ],
)
def test_a_wildcard_takes_the_latest_time(tmp_path, path, files):
    assert latest(tmp_path, path, files) == 2


@pytest.mark.parametrize(
    ("path", "files", "cause"),
    [
        ("line/*/p.xy", {"line/100/p.xy": 1, "line/200/U.xy": 2}, "did not write"),
        ("*/p.xy", {"inlet/p.xy": 1, "outlet/p.xy": 2}, "matches inlet, outlet"),
        ("*.csv", {"drag_1.csv": 1, "lift_2.csv": 2}, "no number puts in order"),
    ],
)
def test_a_wildcard_never_guesses(tmp_path, path, files, cause):
    with pytest.raises(RunFailure, match=cause):
        latest(tmp_path, path, files)
