import pytest

from pbo_hpc.simulator import logs
from pbo_hpc.simulator.outputs import search
from pbo_hpc.simulator.spec import RunFailure

ANY = r"loss\s*=\s*(\S+)"
DIGITS = r"loss = ([\d.]+)"
DECIMAL = r"loss = (\d+\.\d+)"
LOOSE = [r"loss.*?([\d.]+)", r"loss\D+([\d.]+)", r"loss.*(\d+\.?\d*)", r"(?i)LOSS = ([-\d.e]+)"]


@pytest.mark.parametrize("pattern", [ANY, DIGITS, DECIMAL, *LOOSE])
@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-05", 1e-5), ("-12.5", -12.5), ("3", 3), ("1.5D+02", 150), ("−0.25", -0.25)],
)
def test_the_last_value_is_read_whole_in_any_notation(read, pattern, text, value):
    assert read(f"loss = 0.5\nloss = {text}\n", pattern=pattern) == value


@pytest.mark.parametrize("pattern", [ANY, DIGITS, DECIMAL, *LOOSE, r"loss = ([\d.]+) Pa"])
@pytest.mark.parametrize("text", ["diverged", "NaN", "-1.#IND00", "1.#INF00", "*****"])
def test_an_earlier_value_never_stands_in(read, pattern, text):
    for take in ("last", "all"):
        with pytest.raises(RunFailure, match="not a number"):
            read(f"loss = 0.5 Pa\nloss = {text}\nend\n", pattern=pattern, take=take)


@pytest.mark.parametrize(
    ("text", "pattern", "value"),
    [
        ("loss = 0,25", DIGITS, 0.25),
        ("loss = 0,25", DECIMAL, 0.25),
        ("loss = 1,234.5", DIGITS, 1234.5),
        ("loss = 1'234'567", DIGITS, 1234567),
        ("loss = 1\u202f234,5", ANY, 1234.5),
        ("loss = 0.1234-101", DIGITS, 0.1234e-101),
        ("loss = 0.5,0.25", DIGITS, 0.5),
        ("loss = 12, iter = 3", DIGITS, 12),
        ("loss = \x1b[32m0.25\x1b[0m", LOOSE[0], 0.25),
        ("loss = 12.5mm", DIGITS, 12.5),
        ("3,12,5", r"^\d+,([\d.]+)", 12),
        ("3,12.5", r"([\d.]+)$", 12.5),
        ("p 1.5e-03 Pa", r"([\d.]+) Pa", 1.5e-3),
        ("p -12.5 Pa", r"(\d+) Pa", -12.5),
        ("Drag.......25", r"Drag\.+(\d+)", 25),
        ("1.2500E+012.5000E+00", r"^.{10}(.{10})", 2.5),
        ("loss 0.5\nloss history written", r"loss\s+([\d.]+)", 0.5),
        ("T = 300.5 K\nT = 27 C", r"T = ([\d.]+) K", 300.5),
        ("Time = 0.5\nClockTime = 7", r"Time = (\d+\.\d+)", 0.5),
        ("1 0.5\n2 0\nend\n7 12", r"^\d+ (\d+\.\d+)$", 0),
        ("loss =\n 0.5\nloss =\n 0.25", ANY, 0.25),
        ("a 1\nb 2", r"(?:a|b) (\d)|c", 2),
    ],
)
def test_the_pattern_means_what_its_author_meant(read, text, pattern, value):
    assert read(text + "\n", pattern=pattern) == value


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        *((f"loss = {text}", DIGITS) for text in ["1,250", "1.234,5", "1/4", "2.2u", "0x1p-3"]),
        *(
            (f"loss = {text}", DIGITS)
            for text in ["1.5 x 10^3", "1.0+2.0j", "12:30", "n/a", "", "unset (step 3)"]
        ),
        ("loss =\n12 iterations", ANY),
        ("loss 0.5\nloss 3 times evaluated", r"loss (\d+\.\d+)"),
        ("p 0,25 Pa", r"([\d.]+) Pa"),
        ("1 0.5\n2 diverged", r"^\d+ ([\d.]+)$"),
    ],
)
def test_a_part_of_a_value_fails_the_run(read, text, pattern):
    with pytest.raises(RunFailure, match="not a number"):
        read(f"loss = 0.5\n{text}\n", pattern=pattern)


@pytest.mark.parametrize("block", [16, 23, 1 << 20])
def test_the_first_match_and_all_of_them(read, monkeypatch, block):
    monkeypatch.setattr(logs, "BLOCK_BYTES", block)
    text = "".join(f"step\nloss = {value}\n" for value in ("0.5", "1e-05", "2", "0.125"))
    assert read(text, pattern=DECIMAL, take="first") == 0.5
    assert read(text, pattern=DECIMAL, take="all") == [0.5, 1e-5, 2, 0.125]


def test_a_complete_log_needs_no_final_newline(read):
    assert read("loss = 0.512\nloss = 0.6", pattern=ANY) == 0.6


@pytest.mark.parametrize("pattern", [r"(\S+) Pa", r"([\d.]+) Pa"])
def test_a_long_line_is_no_obstacle(read, pattern):
    assert read("1" * 400_000 + "\n2.5 Pa\n", pattern=pattern) == 2.5


def test_a_pattern_that_never_ends_fails_the_run(read, monkeypatch):
    monkeypatch.setattr(search, "SECONDS_A_BLOCK", 0.05)
    with pytest.raises(RunFailure, match="takes too long"):
        read("a" * 100 + "\n", pattern=r"(?:a+)+b (\S+)")
