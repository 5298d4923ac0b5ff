import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.errors import InputError
from pbo_hpc.simulator import case, shell, templates
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.spec import Output, RunFailure, Simulator


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "Ann's campaign"
    (folder / "case").mkdir(parents=True)
    return folder


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(simulator, folder, **inputs):
    run_dir = folder / "runs" / "1"
    (run_dir / ".pbo").mkdir(parents=True, exist_ok=True)
    (run_dir / "inputs.json").write_text(json.dumps(inputs))
    case.check(simulator, folder, list(inputs))
    values = inputs | {"campaign_dir": str(folder), "run_dir": str(run_dir), "run": 1}
    command = case.prepare(simulator, folder, run_dir, values)
    with (run_dir / "stdout").open("w") as out, (run_dir / "stderr").open("w") as err:
        subprocess.run(["bash", "-c", command], cwd=run_dir, stdout=out, stderr=err)
    return run_dir


def listing(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def test_a_template_changes_only_at_its_placeholders(folder):
    around = b"$var ${#a[@]} ${b%.c} { } #{ code #} {# kept #} \xb0C\r\nunix\nmac\r"
    deck = folder / "case/deck"
    deck.write_bytes(around + b"{{ x }} {{ 2 * n }}\r\n\r\n")
    deck.chmod(0o750)
    run_dir = run(Simulator("true", case="case", templates=("deck",)), folder, x=0.1 + 0.2, n=3)
    assert (run_dir / "deck").read_bytes() == around + b"0.30000000000000004 6\r\n\r\n"
    assert (run_dir / "deck").stat().st_mode & 0o777 == 0o750


@settings(derandomize=True, max_examples=50)
@given(st.floats(allow_nan=False))
def test_values_keep_full_precision(value):
    assert float(templates.fill("{{ x }}", {"x": value}, "deck")) == value


def test_templates_have_loops_and_mathematics():
    text = "{% for i in range(n) %}{{ round(cos(i * pi)) }} {% endfor %}{% raw %}{{a}}{% endraw %}"
    assert templates.fill(text, {"n": 3}, "deck") == "1 -1 1 {{a}}"


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("a '\"$`\\;*#(){}\n!~é"))
def test_values_in_a_command_stay_text(text):
    spots = ["{{ v }}", "'{{ v }}'", '"{{ v }}"', '"it\'s {{ v }}"', '"$(printf %s. {{ v }})"']
    command = shell.fill_command("# don't\nprintf '%s\\0' " + " ".join(spots), {"v": text})
    printed = subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
    assert printed.split("\0")[:-1] == [text, text, text, f"it's {text}", f"{text}."]


def test_a_tree_is_copied_linked_and_tidied(folder):
    files = ["system/dict", "mesh/points", "notes.txt", "0/U"]
    write(folder / "case", dict.fromkeys(files, "{{ x }}"))
    simulator = Simulator(
        "mkdir out; touch mesh/new out/big.vtk out/a.png; cat system/dict > out/y",
        case="case",
        templates=("**/dict", "0"),
        link=("mesh",),
        keep=("**/*.png",),
        outputs={"y": Output("out/y", column=1)},
    )
    run_dir = run(simulator, folder, x=1.5)
    assert (run_dir / "mesh/points").is_symlink()
    assert not (folder / "case/mesh/new").exists()
    assert (run_dir / "0/U").read_text() == "1.5"
    assert (run_dir / "notes.txt").read_text() == "{{ x }}"
    case.tidy(simulator, run_dir)
    own = {".pbo", "inputs.json", "stdout", "stderr"}
    assert listing(run_dir) == own | {".pbo/deleted", "out", "out/y", "out/a.png"}
    assert read_outputs(simulator, run_dir) == {"y": 1.5}
    assert (folder / "case/mesh/points").exists()


@pytest.mark.parametrize("how", ["copied", "linked", "symlink", "earlier attempt"])
def test_old_results_are_never_the_runs_own(folder, how):
    place = {"symlink": "old.json", "earlier attempt": "runs/1/results.json"}
    write(folder, {place.get(how, "case/results.json"): '{"y": 1}', "case/inputs.json": "old"})
    if how == "symlink":
        (folder / "case/results.json").symlink_to(folder / "old.json")
    simulator = Simulator("true", case="case", link=("*",) * (how == "linked"), needed=("y",))
    run_dir = run(simulator, folder, x=2)
    assert json.loads((run_dir / "inputs.json").read_text()) == {"x": 2}
    with pytest.raises(RunFailure, match="missing output"):
        read_outputs(simulator, run_dir)


def test_results_in_a_shared_folder_are_refused(folder):
    write(folder, {"post/y.csv": "y\n1\n"})
    (folder / "case/post").symlink_to(folder / "post")
    with pytest.raises(InputError, match="all runs would share"):
        run(Simulator("true", case="case", outputs={"y": Output("post/y.csv")}), folder)
    assert (folder / "post/y.csv").exists()


def test_the_campaign_folder_can_be_the_case(folder):
    products = ["campaign.toml", "runs/0/big", "state.zarr/zarr.json", ".pbo/key", "report.html"]
    write(folder, dict.fromkeys([*products, "deck", "case/runs/mine"], ""))
    copied = listing(run(Simulator("true", case="."), folder))
    own = {".pbo", "inputs.json", "stdout", "stderr"}
    assert copied == own | {"deck", "case", "case/runs", "case/runs/mine"}


def test_render_and_placeholders(folder):
    write(folder / "case", {"a/deck": "L={{ x }}", "code.C": "int a[1][2] = {{1, 2}};", "b": ""})
    assert case.placeholders(folder / "case") == {"a/deck": {"x"}}
    simulator = Simulator("solve {{ run }}", case="case", templates=("a/deck",))
    filled = case.render(simulator, folder, {"x": 2.5, "run": 7})
    assert filled == {"a/deck": "L=2.5", "command": "solve 7"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"templates": ("typo",)}, "typo has the unknown placeholder 'lenght'; did you mean"),
        ({"templates": ("broken",)}, "broken, line 2"),
        ({"templates": ("dekc",)}, "did you mean 'deck'"),
        ({"templates": ()}, "deck has the placeholder 'length' but is not listed"),
        ({"link": ("*.msh",)}, "simulator.link"),
        ({"case": "absent"}, "simulator.case: there is no folder"),
        ({"case": None}, "simulator.case: name the folder"),
        ({"command": "echo {{ width }}"}, "simulator.command has the unknown placeholder"),
        ({"command": "no-such-solver deck"}, "'no-such-solver' is not on the PATH"),
        ({"command": "A=1 cat deck 2>&1 && no-such-solver"}, "'no-such-solver' is not on"),
        ({"command": "deck"}, r"write \./deck"),
        ({"command": "./deck"}, "chmod"),
        ({"command": "bash run.sh"}, "'run.sh' will not be in the run's folder"),
        ({"command": "{{ campaign_dir }}/run.sh"}, "campaign/run.sh' does not exist"),
        ({"outputs": {"loss": Output()}, "needed": ("los",)}, "did you mean 'loss'"),
        ({"outputs": {"y": Output("deck")}}, "a file that the run writes"),
        ({"function": "model.py:f"}, "either a command or a function"),
    ],
)
def test_faults_are_found_before_any_run(folder, fields, message):
    write(folder / "case", {"deck": "{{ length }}", "typo": "{{ lenght }}", "broken": "\n{{ a b"})
    good = {"command": "cat deck", "case": "case", "templates": ("deck",)}
    with pytest.raises(InputError, match=message):
        case.check(Simulator(**good | fields), folder, ["length"])


@pytest.mark.parametrize(
    "command",
    [
        "module load su2 && SU2_absent deck",
        "source env.sh\nabsent",
        "PATH=/opt/bin:$PATH absent",
        "cat a > b; ./made-earlier",
        "$SOLVER deck",
        "solver-{{ x }} deck",
        "cat <<END\nabsent\nEND",
        "bash -c 'a; b' # absent; absent",
        "echo 'two\nlines'",
        "for i in 1 2; do echo $i; done",
        "echo {{ '%.3f' % x }} \\\n absent",
    ],
)
def test_a_command_that_may_work_is_accepted(folder, command):
    assert case.check(Simulator(command), folder, ["x"]) is None


@pytest.mark.parametrize(
    ("function", "body", "outputs"),
    [
        ("code/model.py:f", "return x * FACTOR", {"y": 6}),
        ("top:f", "return x + 1", {"y": 3}),
        ("top.py:f", "import numpy as np; return np.array([x])", {"y": 2}),
        (
            "top.py:f",
            "import numpy as np; return {'y': np.float32(x), 'n': np.int64(1), 'note': object()}",
            {"y": 2, "n": 1},
        ),
    ],
)
def test_a_function_runs_in_a_process_of_its_own(folder, function, body, outputs):
    source = f"def f(x, unused=0):\n    {body}\n"
    neighbour = "from helper import FACTOR\n"
    write(folder, {"top.py": source, "code/model.py": neighbour + source})
    write(folder, {"code/helper.py": "FACTOR = 3"})
    simulator = Simulator(function=function, needed=("y",))
    assert read_outputs(simulator, run(simulator, folder, x=2)) == outputs


def test_a_masked_value_is_no_number(folder):
    write(folder, {"model.py": "import numpy as np\ndef f(x):\n    return np.ma.log([-x]).max()"})
    simulator = Simulator(function="model.py:f", needed=("y",))
    with pytest.raises(RunFailure, match="not a number"):
        read_outputs(simulator, run(simulator, folder, x=2))


def test_an_exception_leaves_its_traceback(folder):
    write(folder, {"model.py": "def f(x):\n    return 1 / x\n"})
    run_dir = run(Simulator(function="model.py:f", needed=("y",)), folder, x=0)
    assert "ZeroDivisionError" in (run_dir / "stderr").read_text()
    assert not (run_dir / "results.json").exists()


@pytest.mark.parametrize(
    ("function", "source", "message"),
    [
        ("model.py", "", "model.py:name"),
        ("absent.py:f", "", "there is no file"),
        ("absent_package.model:f", "", "'absent_package' is not installed"),
        ("model.py:los", "def loss(x): ...", "did you mean 'loss'"),
        ("model.py:f", "def f(x:", "not valid Python"),
        ("model.py:f", "def f(z): ...", "has no argument 'x'"),
        ("model:f", "def f(x, *, z): ...", "needs 'z'"),
        ("model.py:f", "import absent_package\ndef f(x): ...", "'absent_package' is not installed"),
    ],
)
def test_a_function_is_checked_without_running_it(folder, function, source, message):
    write(folder, {"model.py": source})
    with pytest.raises(InputError, match=f"simulator.function: .*{message}"):
        case.check(Simulator(function=function), folder, ["x"])


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in range(10**5) %}{% for j in range(10**5) %}x\n{% endfor %}{% endfor %}",
        "{% set r = range(10**5) %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}",
        "{% for i in range(10**10) %}x\n{% endfor %}",
        "{% for i in range(10**5) %}{{ 'x' * 10**6 }}{% endfor %}",
        "{{ 'line\n' * 10**10 }}",
        "{{ 10 ** (10 ** 10) }}",
    ],
)
def test_a_template_without_end_is_refused(text):
    with pytest.raises(InputError, match="deck can't be filled in"):
        templates.fill(text, {}, "deck")


@pytest.mark.parametrize("text", ["{{ '{} {}'.format(1) }}", "{{ '%(a)s' % {} }}"])
def test_any_error_in_a_template_names_it(text):
    with pytest.raises(InputError, match="deck can't be filled in"):
        templates.fill(text, {}, "deck")


def test_a_power_is_never_given_the_wrong_sign():
    with pytest.raises(InputError, match=r"deck, line 2: .*-\(x\*\*2\)"):
        templates.check("\n{{ exp(-x**2) }}", ["x"], "deck")
    with pytest.raises(InputError, match="write the brackets"):
        templates.check("{{ 2**x**2 }}", ["x"], "deck")
    assert templates.check("{{ (2**x)**2 }} {{ 2**(x**2) }}", ["x"], "deck") == {"x"}
    text = "{{ -(x**2) }} {{ (-x)**2 }} {{ 1 - x**2 }} {{ x**-1 }}"
    assert templates.check(text, ["x"], "deck") == {"x"}
    assert templates.fill(text, {"x": 2}, "deck") == "-4 4 -3 0.5"


@pytest.mark.parametrize("name", ["bed-depth", "bed depth", "bed.depth"])
def test_a_name_that_no_template_can_hold_gets_advice_that_works(name):
    with pytest.raises(InputError, match="rename the input to bed_depth"):
        templates.check(f"{{{{ {name} }}}}", [name], "deck")
