import json
import math
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.errors import InputError
from pbo_hpc.simulator import logs
from pbo_hpc.simulator.numerals import to_number
from pbo_hpc.simulator.outputs import check_rules, read_outputs, tail
from pbo_hpc.simulator.spec import Output, RunFailure, Simulator, Success

SU2 = """\
"Inner_Iter",    "rms[P]"    ,"Avg_TotalPress(outlet)",  "Pressure_Drop"
          0,      -2.5,        0.25,       0.5
          1,      -3.5,        0.5,        0.25
          2,      -4.5,        0.75,       0.125
"""
OPENFOAM = """\
# Force coefficients
# dragDir     : (1 0 0)
# Cd          : defined below
#
# Time        \tCd          \tCd(f)       \tCl
1             \t4.0e-01\t2.0e-01\t1.0e-01
2             \t3.0e-01\t1.5e-01\t1.2e-01
"""
VECTORS = "# Time  \ttotal_x total_y total_z\n1\t(1 2 3)\n2\t(4 5 6)\n"
TECPLOT = 'TITLE = "run"\nVARIABLES = "step", "wall drag"\nZONE T="a"\n1 0.5D+00\n2 0.25D-01\n'
MACH = r"Mach\s*=\s*(\S+)"
DIGITS = r"Mach = ([\d.]+)"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1.0D-03", 1e-3),
        (" +.5 ", 0.5),
        ("0.25-101", 0.25e-101),
        ("0,25", 0.25),
        ("3.", 3),
        *((text, None) for text in ["NaN", "-inf", "*****", "1e999", "1_0", "1,250", "1e", ""]),
    ],
)
def test_numerals(text, number):
    assert to_number(text) == number


@settings(derandomize=True)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_survives_c_and_fortran_spelling(value):
    assert to_number(repr(value)) == value
    assert to_number(f"{value:.17E}".replace("E", "D")) == value


@pytest.mark.parametrize(
    ("text", "rule", "value"),
    [
        (SU2, {"column": "Pressure_Drop"}, 0.125),
        (SU2.replace("\n", "\r\n"), {"column": "pressure_drop"}, 0.125),
        (SU2, {"column": "Avg_TotalPress(outlet)", "mean_of_last": 2}, 0.625),
        (SU2, {"column": "rms[P]", "mean_of_last": 50}, -3.5),
        (SU2 + SU2 + "\n\n", {"column": "rms[P]", "mean_of_last": 4}, -3.5),
        (SU2, {"column": 2}, -4.5),
        (SU2, {"column": -1}, 0.125),
        (OPENFOAM, {"column": "Cd"}, 0.3),
        (OPENFOAM + "# end\n", {"column": "Time"}, 2),
        (OPENFOAM, {"column": 3}, 0.15),
        (VECTORS, {"column": "total_z"}, 6),
        (VECTORS, {"column": 2}, 4),
        (TECPLOT, {"column": "wall drag"}, 0.025),
        ("Run 7\nx;y\nm;Pa\n1;0,5\n2;0,75\n;\n", {}, 0.75),
        ("x y\n1 0,5\n", {"column": 2}, 0.5),
        ("x,y,\n1,2,\n", {}, 2),
        ("| x | y |\n|---|---|\n| 1 | 2 |\n", {}, 2),
        ("x,y\n1,NaN\n2,3\n", {}, 3),
        ("x,y\n1,0.5", {}, 0.5),
        ("x,y\n1,0.50\n2,-10.25", {}, -10.25),
        ("y,x\n1,0.125\n2,0.1", {}, 2),
        ("0.125", {"column": 1}, 0.125),
        ("Mach = 0.5\nMach = 0.6\ndone", {"pattern": MACH}, 0.6),
        (b"\xff\xfe\0 Mach = 1.0D-03, ok\n", {"pattern": MACH}, 1e-3),
        ("Mach = 0.5\rMach = 0.6\r", {"pattern": MACH}, 0.6),
        ("Mach = 1.5e-3\n", {"pattern": DIGITS}, 1.5e-3),
        ("Mach = 0.5\nMach = -0.25\n", {"pattern": DIGITS}, -0.25),
        ("case-12\n", {"pattern": r"(\d+)"}, 12),
        ("Mach = 0.5", {"pattern": MACH}, 0.5),
        ("GAIN\n----\n 7.5\n", {"pattern": r"^(?:GAIN)\n-+\n(?P<gain>.+)$"}, 7.5),
        ('{"y": 2}', {"file": "a.json"}, 2),
        ('{"y": [2, 3]}', {"file": "a.json"}, [2, 3]),
        ('{"y": [2, null]}', {"file": "a.json", "take": "first"}, 2),
        ('{"modes": [{"f": 60}, {"f": 90}]}', {"key": "modes.*.f"}, [60, 90]),
        ('{"f": {"drag": [1, 2.5]}}', {"key": "f.drag.-1"}, 2.5),
        ('\ufeff{"a.b": "1e-3"}', {"key": "a.b"}, 1e-3),
    ],
)
def test_reads_what_solvers_write(read, text, rule, value):
    assert read(text, **rule) == value


@pytest.mark.parametrize(
    ("text", "rule", "reason"),
    [
        ("x,y\n1,0.120\n2,0.1", {}, "output cut short"),
        ("x,y\n1,0.123456\n2,0.234567\n3,0.3", {}, "output cut short"),
        ("x,y\n1,0.125".ljust(4090) + "\n2,0.1", {}, "output cut short"),
        ("x,y\n1,1.5e-05\n2,1.5", {}, "output cut short"),
        ("y,x\n1,2\n3", {}, "output cut short"),
        ("x,y\n1,2\n3,", {}, "output cut short"),
        ("x,y\n1,2\n3\n", {}, "output cut short"),
        ("x y\n1 2\n3 4\n5", {"column": -1}, "output cut short"),
        ("x,y\n1,2\n2,nan\n", {}, "not a number"),
        ("x y\n1 2\n2 *****\n", {}, "not a number"),
        ("x,y\n1,nan\n2,3\n", {"mean_of_last": 2}, "not a number"),
        ("x,y\n", {}, "missing output"),
        ("x,y\n1,2\nx,y\n", {}, "missing output"),
        ("", {}, "missing output"),
        ("y,y\n1,2\n", {}, "unreadable output"),
        ("1 2\n", {"column": 3}, "missing output"),
        ("Mach = 0.5\nMach = NaN\n", {"pattern": MACH}, "not a number"),
        ("Mach = 0.5\nMach = -nan\n", {"pattern": DIGITS}, "not a number"),
        ("Mach = 0.5\nMach = *******\n", {"pattern": DIGITS}, "not a number"),
        ("Mach = 0.510\nMach = 0.6", {"pattern": MACH}, "output cut short"),
        ("Mach = 5.1e-01\nMach = 6.1e-", {"pattern": DIGITS}, "output cut short"),
        ("7: Mach = 0.512\n8: Mach =", {"pattern": MACH}, "output cut short"),
        ("step\n" * 1000 + "Mach = 0.6", {"pattern": MACH}, "output cut short"),
        ("nothing\n", {"pattern": MACH}, "missing output"),
        ('{"y": NaN}', {"key": "y"}, "not a number"),
        ('{"y": null}', {"key": "y"}, "not a number"),
        ('{"y": 1.', {"key": "y"}, "unreadable output"),
        ("[1]", {"key": "y"}, "missing output"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_doubtful_value_fails_the_run(read, text, rule, reason):
    with pytest.raises(RunFailure) as caught:
        read(text, **rule)
    assert caught.value.reason == reason


@pytest.mark.parametrize("mark", ["", "# "])
def test_columns_are_those_of_the_last_header(read, monkeypatch, mark):
    monkeypatch.setattr(logs, "BLOCK_BYTES", 64)
    before = f"{mark}step drag lift\n" + "1 0.1 5.0\n" * 20
    after = f"{mark}Step Lift Drag\n" + "2 6.0 0.2\n" * 20 + "# drag has settled\n3 6.0 0.2\n"
    assert read(before + after, column="drag") == 0.2
    assert read(before + after, column="drag", mean_of_last=30) == 0.2


def test_a_misspelt_column_gets_a_suggestion(read):
    with pytest.raises(RunFailure, match="did you mean 'Pressure_Drop'"):
        read(SU2, column="PressureDrop")


@pytest.mark.parametrize("rule", [{"pattern": r",(\S+)$"}, {"column": "y"}])
def test_no_cut_of_a_file_gives_a_wrong_number(read, rule):
    text = "x,y\n1,1.250e-03\n2,3.750e-04\n3,6.125e-05\n"
    for end in range(text.index("2,"), len(text) + 1):
        last_line = text[:end].splitlines()[-1]
        if last_line in text.splitlines():
            assert read(text[:end], **rule) == float(last_line[2:])
        else:
            with pytest.raises(RunFailure):
                read(text[:end], **rule)


@pytest.mark.parametrize("block", range(12, 24))
def test_a_match_across_blocks_is_found(read, monkeypatch, block):
    monkeypatch.setattr(logs, "BLOCK_BYTES", block)
    text = "gain\n1.5\nfiller\ngain\n2.5\n" + "filler\n" * 9
    assert read(text, pattern=r"gain\n(\S+)") == 2.5


def test_a_large_log_takes_little_memory(tmp_path):
    with (tmp_path / "stdout").open("w") as log:
        log.write("Mach = 0.5\n")
        for _ in range(64):
            log.write("iterating, as ever\n" * 55_000)
    simulator = Simulator("true", outputs={"y": Output("stdout", pattern=MACH)})
    tracemalloc.start()
    outputs = read_outputs(simulator, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outputs == {"y": 0.5}
    assert peak < 10e6
    assert tail(tmp_path / "stdout", 2) == "iterating, as ever\niterating, as ever"
    assert tail(tmp_path / "absent", 2) == ""


def test_without_rules_the_outputs_are_the_numeric_keys(tmp_path):
    results = {"loss": 1, "mach": 0.5, "note": "ok", "spare": float("nan"), "field": [1, 2]}
    (tmp_path / "results.json").write_text(json.dumps(results))
    assert read_outputs(Simulator("true", needed=("loss",)), tmp_path) == {
        "loss": 1,
        "mach": 0.5,
        "field": [1, 2],
    }
    with pytest.raises(RunFailure, match="did you mean 'loss'"):
        read_outputs(Simulator("true", needed=("Loss",)), tmp_path)


def test_only_needed_outputs_fail_a_run(tmp_path):
    (tmp_path / "results.json").write_text('{"loss": 1}')
    rules = {"loss": Output(), "mach": Output("absent.csv")}
    assert read_outputs(Simulator("true", outputs=rules, needed=("loss",)), tmp_path) == {"loss": 1}
    with pytest.raises(RunFailure, match=r"'mach' in absent\.csv"):
        read_outputs(Simulator("true", outputs=rules, needed=("mach",)), tmp_path)


@pytest.mark.parametrize("pattern", ["Exit Success (SU2_CFD)", r"^Exit \w+"])
def test_the_success_line_is_text_or_a_pattern(tmp_path, pattern):
    simulator = Simulator("true", success=Success(pattern))
    (tmp_path / "stdout").write_text("working\n")
    with pytest.raises(RunFailure, match="no success line"):
        read_outputs(simulator, tmp_path)
    (tmp_path / "stdout").write_text("working\nExit Success (SU2_CFD)\n")
    assert read_outputs(simulator, tmp_path) == {}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Output("log", pattern="a(b"), "not a regular expression"),
        (Output("log", pattern=r"\d+"), "in parentheses"),
        (Output("log", pattern="(a)", column="a"), "only one"),
        (Output("log", pattern="(a)", mean_of_last=3), "only to a table"),
        (Output("log", column=0), "count from 1"),
        (Output(column="a"), "which table"),
        (Output("../shared.json"), "inside the run's folder"),
    ],
)
def test_rules_that_cannot_work_are_refused(rule, message):
    with pytest.raises(InputError, match=f"outputs.y.*{message}"):
        check_rules(Simulator("true", outputs={"y": rule}))


PIECES = st.sampled_from([*'y,;\t |"#(\n\n\r\0-', "1", "2.5", "nan", "***", "y,x\n", "1,2\n", "{"])
RULES = [{}, {"column": -1}, {"column": 2, "mean_of_last": 3}, {"pattern": r"y(\S*)"}, {"key": "y"}]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PIECES, max_size=14).map("".join), st.sampled_from(RULES))
def test_any_file_gives_a_finite_number_or_a_failed_run(tmp_path_factory, text, rule):
    folder = tmp_path_factory.getbasetemp()
    (folder / "out").write_bytes(text.encode())
    outputs = read_outputs(Simulator("true", outputs={"y": Output("out", **rule)}), folder)
    assert all(map(math.isfinite, outputs.values()))
