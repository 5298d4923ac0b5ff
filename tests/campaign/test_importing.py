import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.campaign.changes import importing
from pbo_hpc.errors import InputError
from pbo_hpc.space import Space

SPACE = Space.from_specs(
    {"length": {"range": [2, 9], "unit": "m"}},
    {"vane_count": {"range": [2, 9], "integer": True}, "liner": {"choices": ["-a", "b"]}, "g": 9.8},
)
HEADER = "length,vane_count,liner,loss"
CLEAN = f"{HEADER}\n2.5,3,-a,1250.5\n3.125,4,b,\n"
RUNS = [
    ({"length": 2.5, "vane_count": 3, "liner": "-a", "g": 9.8}, {"loss": 1250.5}),
    ({"length": 3.125, "vane_count": 4, "liner": "b", "g": 9.8}, None),
]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "old.csv").write_bytes(text.encode())
        return importing.read_runs(tmp_path / "old.csv", SPACE, ["loss", "mach"], ["loss"])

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
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == RUNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row names the columns"),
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
        (CLEAN + "2,3,b,1\n" * importing.MAX_ROWS, "more than 20,000 rows"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"old\.csv: .*{message}"):
        read(text)


def test_other_outputs_are_kept_where_they_have_a_value(read):
    runs = read(f"{HEADER},mach\n2,3,b,1,0.5\n2,4,b,1,\n")
    assert [outputs for _, outputs in runs] == [{"loss": 1, "mach": 0.5}, {"loss": 1}]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: can't be read"):
        importing.read_runs(tmp_path / "absent.csv", SPACE, ["loss"], ["loss"])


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
    runs = importing.read_runs(path, SPACE, ["loss"], ["loss"])
    assert [outputs["loss"] for _, outputs in runs] == losses
