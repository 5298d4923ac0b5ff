import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.campaign.changes import importing
from pbo_hpc.campaign.changes.importing.sheets import MAX_ROWS
from pbo_hpc.errors import InputError
from pbo_hpc.problem import Problem


def problem(**changes):
    inputs = {"vane_count": {"range": [2, 9], "integer": True}, "liner": {"choices": ["-a", "b"]}}
    stated = {
        "control": {"length": {"range": [2, 9], "unit": "m"}},
        "inputs": inputs | {"g": 9.8} | changes.pop("inputs", {}),
        "minimize": "loss",
        "outputs": {"loss": {"unit": "Pa"}},
    }
    return Problem.define(**stated | changes)


PROBLEM = problem()
HEADER = "length,vane_count,liner,loss"
CLEAN = f"{HEADER}\n2.5,3,-a,1250.5\n3.125,4,b,\n"
RUNS = [
    ({"length": 2.5, "vane_count": 3, "liner": "-a", "g": 9.8}, {"loss": 1250.5}),
    ({"length": 3.125, "vane_count": 4, "liner": "b", "g": 9.8}, None),
]


@pytest.fixture
def read(tmp_path):
    def read(text, problem=PROBLEM, **options):
        (tmp_path / "old.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        records = importing.read_runs(tmp_path / "old.csv", problem, ["mach"], **options)
        return [record[:2] for record in records]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n,,,\r\n"),
        "Study of loss, by length\n\n" + CLEAN + "Checked by hand\n",
        "sep=;\nLength [m];Vane Count;LINER;Loss (Pa)\n2,5;3;-A;1.250,5\n3,125;4,0;B;#N/A",
        f'{HEADER}\n[m],-,-,Pa\n2.5,3,-a,"1,250.5"\n{HEADER}\n3.125,4,b,diverged\n',
        "# length vane_count liner loss\n 2.5   3  -a  1.2505D3\n# later\n 3.125 4  b   NaN\n",
        "run,status,length,vane_count,liner,g,loss,reason\n1,done,2.5,3,'-a,9.8,1250.5,\n"
        '2,failed,3.125,4,b,9.8,7,"a, b"\n3,running,4,4,b,9.8,,\n4,excluded,4,4,b,9.8,1,\n',
        "length [m]  vane_count  liner  loss  iterations\n2.5 3 -a 1250.5 80\n3.125 4 b NaN 9\n",
        "length (m) vane_count liner loss [Pa] steps\n2.5 3 -a 1250.5 80\n3.125 4 b - 9\n",
        "Run ID  length  Vane Count  liner  loss\n7  2.5  3  -a  1250.5\n8  3.125  4  b  NaN\n",
        "Run ID  length  vane_count  liner  loss  note\n7  2.5  3  -a  1250.5  very good\n"
        "8  3.125  4  b  NaN  crashed at step 9\n",
        f'{HEADER},note\n2.5,3,-a,1250.5,"fine,\nsee 2, 3"\n3.125,4,b,,a 5" pipe\n',
        f"id,{HEADER}\n1,2.5,3,-a,1250.5\n2,3.125,4,b,\nAverage,2.8,3.5,,1250.5\nMax,3,4,,9\n",
        *(
            f"Länge in µm ± 2 €\r\n{CLEAN}".replace(",", "\t").encode(encoding)
            for encoding in ("utf-16", "cp1252")
        ),
        ("\ufeff#TYPE PSCustomObject\n" + CLEAN).encode("utf-16-be"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == RUNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no row names the columns"),
        (HEADER, "no runs under its header"),
        (CLEAN.replace("loss", "los"), "line 1: there is no column 'loss' among .* los"),
        (CLEAN.replace("loss", "loss,loss"), "several columns are named 'loss'"),
        (CLEAN.replace("length", "length (mm)"), "in mm here and in m"),
        (CLEAN.replace("2.5", "2,5"), "line 2: the row has more cells"),
        (CLEAN.replace("2.5", ""), "line 2: length: the cell is empty"),
        (CLEAN.replace("1250.5", "12 Pa"), "line 2: loss: '12 Pa' is not a number"),
        (CLEAN.replace(",b,", ",c,"), "line 3: liner: 'c' is not one of its choices"),
        (CLEAN + "4,5", "line 4: the row ends before"),
        (f'{HEADER}\n2,3,b,"1,250"\n', "can mean 1.25 or 1250"),
        ("length;vane_count;liner;loss\n2,5;3;b;1.250\n", "can mean 1.25 or 1250"),
        (f"{HEADER},g\n2,3,b,1,1.6\n", "differs from its constant value"),
        (f"{HEADER},status\n2,3,b,1,faild\n", "did you mean 'failed'"),
        (CLEAN.replace("loss", "loss [kPa]"), "in kPa here and in Pa"),
        (CLEAN.replace("loss", "loss\nm,-,-,mPa"), "in mPa here and in Pa"),
        (CLEAN.replace("2.5", "2500"), "line 2: length: 2500 is far outside its range, 2 to 9"),
        (CLEAN.replace("2.5", "0.0025"), "far outside"),
        ("Run ID length vane_count liner loss\n7 2.5 3 b 1\n", "5 cells and the header 6 names"),
        ("length vane_count liner loss steps\n2 3 b 1 9\n2 3 b 80\n", "line 3: the row has 4"),
        (f'{HEADER},note\n2,3,b,1,"open\n3,3,b,2,x\n4,3,b,3,y\n', "line 2: a quote"),
        (f'{HEADER},note\n2,3,b,1,"open\n3,3,b,2,5"\n4,3,b,3,y\n', "line 2: a quote"),
        (f'note,{HEADER}\nx,2,3,b,1\n"open,3,3,b,2\n5",4,3,b,3\n', "line 3: a quote"),
        (f"id,{HEADER}\nMean,2,3,b,1\n1,2,3,b,1\n", "line 2: 'Mean' looks like a summary"),
        (f'{HEADER}\n2,3,b,"[1, 2]"\n', "line 2: minimize 'loss': it gives 2 numbers"),
        ("length vane_count liner loss\n2 3 b (0.5)\n", "is not a number"),
        (b"PK\x03\x04 damaged", "this workbook can't be read"),
        (CLEAN + "2,3,b,1\n" * MAX_ROWS, "more than 20,000 rows"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"old\.csv: .*{message}"):
        read(text)


def test_one_sign_that_is_not_ascii_does_not_change_the_encoding(read):
    assert read(f"{HEADER}\n2,3,b,\N{MINUS SIGN}0.25\n")[0][1] == {"loss": -0.25}


def test_other_outputs_are_kept_where_they_have_a_value(read):
    runs = read(f"{HEADER},mach\n2,3,b,1,0.5\n2,4,b,1,\n")
    assert [outputs for _, outputs in runs] == [{"loss": 1, "mach": 0.5}, {"loss": 1}]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: can't be read"):
        importing.read_runs(tmp_path / "absent.csv", PROBLEM)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(".,"),
)
def test_numbers_come_back_exactly(tmp_path_factory, losses, separator, mark):
    path = tmp_path_factory.mktemp("table") / "old.csv"
    rows = [[f"2{mark}5", 3, "b", repr(loss).replace(".", mark)] for loss in losses]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([HEADER.split(","), *rows])
    runs = importing.read_runs(path, PROBLEM)
    assert [outputs["loss"] for _, outputs, *_ in runs] == losses


def test_values_outside_a_range_are_taken_if_near_or_vouched_for(read):
    assert read(f"{HEADER}\n12,3,b,1\n1,3,b,1\n")[0][0]["length"] == 12
    assert read(f"{HEADER}\n2500,3,b,1\n", outside=True)[0][0]["length"] == 2500


def test_an_input_that_the_table_lacks_has_the_value_that_it_was(read):
    newer = problem(inputs={"pitch": {"range": [120, 250], "was": 0}})
    assert [point["pitch"] for point, _ in read(CLEAN, newer)] == [0, 0]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("s11", '"[0.5, -2]"'),
        ("S11 (dB)", "[0.5 -2.]"),
        ("s11", '"(0,5; -2)"'),
        ("s11[1],s11[0]", "-2,0.5"),
        ("s11[0] (dB),s11[1] (dB),worst", "0.5,-2,99"),
    ],
)
def test_a_vector_is_one_cell_or_several_columns(read, headings, cells):
    stated = {"formulas": {"worst": "max(abs(s11))"}, "outputs": {"s11": {"unit": "dB"}}}
    text = f"length,vane_count,liner,{headings}\n2,3,b,{cells}\n"
    assert read(text, problem(minimize="worst", **stated))[0][1] == {"s11": [0.5, -2]}


@pytest.mark.parametrize(
    ("objective", "headings", "cells", "outputs"),
    [
        ("CL/CD", "CL/CD", "40", {"CL/CD": 40}),
        ("CL/CD", "CL,CD", "1,0.025", {"CL": 1, "CD": 0.025}),
        ("CL/CD", "CL,CD,CL/CD", "1,,40", {"CL": 1, "CL/CD": 40}),
        ("-gain", "Gain", "7", {"gain": 7}),
        ("loss", "loss,d(loss)/d(length)", "1,-2", {"loss": 1, "d(loss)/d(length)": -2}),
        ("max(s)", "s", '"[1, NaN]"', None),
        ("share", "share", "1.5", None),
    ],
)
def test_a_row_holds_the_objective_or_its_parts(read, objective, headings, cells, outputs):
    stated = problem(minimize=objective, outputs={"share": {"range": [0, 1]}})
    assert read(f"length,vane_count,liner,{headings}\n2,3,b,{cells}\n", stated)[0][1] == outputs


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def test_a_workbook(read):
    rows = [["Study"], [], HEADER.split(","), [2.5, 3, "-a", 1250.5], [3.125, 4.0, "b", None]]
    assert read(workbook(notes=[["loss"]], runs=rows)) == RUNS
    with pytest.raises(InputError, match="the sheets coarse and fine"):
        read(workbook(coarse=rows, fine=rows))
    with pytest.raises(InputError, match="line 6: loss: the cell has a formula with no saved"):
        read(workbook(runs=[*rows, [2, 3, "b", "=A6*2"]]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("length=4 vane_count=3", "add liner="),
        ("lenght=4", "did you mean 'length'"),
        ("length=4 length=5", "given twice"),
        ("length 4", "NAME=VALUE"),
        ("length=4000 vane_count=3 liner=b", "far outside"),
        ("length=4mm vane_count=3 liner=b", "not a finite number"),
    ],
)
def test_a_mistyped_design_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        importing.typed_design(words.split(), PROBLEM.space)


def test_a_typed_design():
    words = ["liner=-a", "length", "=", "2,5", "vane_count=3"]
    assert importing.typed_design(words, PROBLEM.space).inputs == RUNS[0][0]
