import subprocess

import pytest

from pbo_hpc.simulator import shell

SOLVER = "sh -c 'exit 4'"


def run(arguments, folder):
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "chain",
    [
        "SOLVER && echo no",
        "cd . && SOLVER && echo no  # don't && stop",
        "SOLVER &&\n  echo no",
        "SOLVER \\\n  && echo no;  echo no",
        "A=1 SOLVER >log 2>&1 && echo no &>log",
        "SOLVER | tee log && { echo no; echo no; }",
        "SOLVER && for i in 1; do echo no; done",
        "SOLVER && (echo no)",
        "[ -d . ] && SOLVER && echo no",
        "[ -f absent ] && echo no\nSOLVER && echo no",
        "if [ -f absent ] && true; then echo no; fi\nSOLVER && echo no",
        "SOLVER && grep -q converged log && echo no",
        "false || SOLVER && echo no",
        "for i in 1 2; do SOLVER && echo no; echo no; done",
        "if true; then SOLVER && echo no; fi",
        "case a in a) SOLVER && echo no;; b) exit;; esac",
        "go() { SOLVER && echo no; echo no; }; go",
        "function go {\nSOLVER && echo no\necho no\n}\ngo",
        "(SOLVER && echo no; echo no)",
        "cat >deck <<EOF\ndon't (\nEOF\nSOLVER && echo no",
        "SOLVER <<'EOF' && echo no\nquit\nEOF",
        "set -u; SOLVER && echo no",
    ],
)
def test_an_error_in_a_chain_ends_the_command(chain, tmp_path):
    command = chain.replace("SOLVER", SOLVER) + "\necho no"
    assert run(shell.bash(command), tmp_path) == (4, "", "")


@pytest.mark.parametrize(
    "command",
    [
        "[ -f absent ] && echo a",
        "cd . && test -f absent && echo a",
        "[[ -d . && ( -f absent || 1 == 2 ) ]] && echo a",
        "((1 > 2 && 1)) && echo a",
        "echo a | grep -q diverged && echo a",
        "! true && echo a",
        "command -v absent >log && echo a",
        "{ [ -f a ] || [ -f b ]; } && echo a",
        "( [ -f a ] ) && echo a || echo b",
        "SOLVER && echo a || echo b",
        "SOLVER || [ $? = 4 ] && echo a",
        "for i in 1 2; do SOLVER && { echo a; break; }; done",
        "SOLVER && exit 0",
        "if SOLVER && true; then echo a; elif [ -f a ] && true; then echo b; else echo c; fi",
        "while SOLVER && true\ndo echo a; done",
        "go() { SOLVER && echo a; }; go || echo b; if go; then echo c; fi",
        "for ((i = 0; i < 2 && 1; i++)); do echo $i && echo $((i << 1)); done",
        "mkdir -p a && cd $_ && basename $PWD",
        "true && echo 'a && b;' \"c && $(echo 'd;' && echo \")\");\" e\\;f ${A:-g;h} $'i\\';'",
        "true && cat <<EOF && cat <<-'END'\na && b\n'\nEOF\n\tc && d\n\tEND",
        "true && cat <<<a\necho b && echo c#d; echo $#",
        "true && a=(1\n2) && cat <(echo ${#a[@]}; echo b) && echo `echo c; echo d`",
        "true && case a in\n(b) echo b;;\na|done) echo a\nesac",
        "true && echo a & wait",
        "true && echo { done } fi",
    ],
)
def test_other_chains_do_as_in_plain_bash(command, tmp_path):
    command = command.replace("SOLVER", SOLVER) + "\necho end"
    expected = run(["bash", "-c", command], tmp_path)
    assert (expected[0], expected[1][-4:], expected[2]) == (0, "end\n", "")
    assert run(shell.bash(command), tmp_path) == expected


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_test_that_fails_in_the_last_line_is_an_error(ending, tmp_path):
    assert run(shell.bash(f"[ -f result ] && echo a{ending}"), tmp_path)[0] == 1


@pytest.mark.parametrize(
    "command",
    [
        "cat >deck <<EOF\ndon't\nEOF\nprintf %s {{ v }}",
        "true;# don't\nprintf %s {{ v }}",
        "printf %s $'{{ v }}'",
        ": $'it\\'s'; printf %s {{ v }}",
        'printf %s "${A:-{{ v }}}"',
        "printf %s ${A:+x}{{ v }}",
    ],
)
def test_a_value_stays_text_after_any_quotes(command, tmp_path):
    value = "a  b; $(echo c) 'd' \"e\" \\n"
    assert run(shell.bash(shell.fill_command(command, {"v": value})), tmp_path) == (0, value, "")
