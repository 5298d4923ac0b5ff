"""Look for the programs of a command before any run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from itertools import dropwhile, groupby
from pathlib import Path

from pbo_hpc.errors import InputError
from pbo_hpc.simulator.shell.quoting import WHERE, fill_command

_HARMLESS = {"echo", "printf", "test", "[", "true", "false", ":", "set", "ulimit", "umask", "exit"}
# After one of these, only running the command could tell which programs it finds.
_OPAQUE = re.compile(
    r"module|ml|spack|conda|mamba|micromamba|source|\.|export|eval|cd|pushd|alias|function|trap"
    r"|if|for|while|until|case|read|declare|unset|shopt|wait|command|\[\[|\{|!|PATH=.*|.*[$`*].*"
)
_PREFIX = re.compile(r"(?!PATH=)\w+=.*|time|exec")
_INTERPRETER = re.compile(r"(ba|z)?sh|python[\d.]*|perl|julia|Rscript")


def check_programs(
    command: str, campaign_dir: Path, case_dir: Path | None, where: str = WHERE
) -> None:
    """Refuse a command whose program is missing, as far as that can be told without running it."""
    for position, words in enumerate(_simple_commands(command, campaign_dir)):
        program = words[0]
        if _OPAQUE.fullmatch(program):
            return
        if "/" not in program and program not in _HARMLESS and not shutil.which(program):
            in_case = case_dir is not None and (case_dir / program).is_file()
            fix = (
                f"write ./{program}" if in_case else "install it, load its module or give its path"
            )
            raise InputError(f"{where}: the program '{program}' is not on the PATH; {fix}")
        # A later command may use a file that an earlier one makes.
        if "/" in program and (position == 0 or program.startswith("/")):
            path = _find(program, case_dir, where)
            if not os.access(path, os.X_OK):
                raise InputError(f"{where}: '{program}' is not executable; run chmod +x on {path}")
        script = words[1] if len(words) > 1 and _INTERPRETER.fullmatch(Path(program).name) else "-"
        if position == 0 and re.fullmatch(r"[^-$<>*][^$*]*\.\w+", script):
            _find(script, case_dir, where)


def _find(file: str, case_dir: Path | None, where: str) -> Path:
    path = Path(os.path.expanduser(file))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.is_absolute():
        if not path.exists():
            raise InputError(f"{where}: '{file}' does not exist; correct the path")
        return path
    if case_dir is None or not (case_dir / path).exists():
        raise InputError(
            f"{where}: '{file}' will not be in the run's folder, where the command runs; put it "
            f"in the `case` folder, or write {{{{ campaign_dir }}}}/{path}"
        )
    return case_dir / path


def _simple_commands(command: str, campaign_dir: Path) -> Iterator[list[str]]:
    """The words of each command, up to the first construct that a word list can't describe."""
    command = re.sub(r"\{\{.*?\}\}", lambda match: _stand_in(match[0]), command.replace("\\\n", ""))
    command = re.split(r"\{%|<<|\(|`|\|\|", command)[0]
    for line in fill_command(command, {"campaign_dir": campaign_dir.resolve()}).splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            return
        for is_separator, group in groupby(tokens, lambda token: token in (";", "&&", "|", "&")):
            words = list(dropwhile(_PREFIX.fullmatch, group))
            if words and not is_separator:
                yield words if re.match(r"[^-<>]", words[0]) else ["$"]


def _stand_in(placeholder: str) -> str:
    """Only the campaign's folder is known before a run; other values read as shell variables."""
    if placeholder.strip("{} ") == "campaign_dir":
        return placeholder
    return "$value"
