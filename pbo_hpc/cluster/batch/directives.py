"""The user's own `sbatch` options: what they ask for, and which of them suit the controller."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

CLUSTERS, PARTITION, TIME = "M clusters", "p partition", "t time time-min"

# What a solver needs, and would be held or paid for if the controller asked for it too.
FOR_SOLVERS = (
    "N nodes n ntasks ntasks-per-node ntasks-per-core ntasks-per-socket ntasks-per-gpu "
    "tasks-per-node c cpus-per-task cpus-per-gpu mincpus exclusive "
    "B extra-node-info sockets-per-node cores-per-socket threads-per-core S core-spec thread-spec "
    "mem mem-per-cpu mem-per-gpu mem-bind tmp bb bbf "
    "gres gres-flags G gpus gpus-per-node gpus-per-socket gpus-per-task gpu-bind gpu-freq "
    "L licenses tres-per-task tres-bind resources "
    "w nodelist F nodefile m distribution contiguous spread-job switches segment network signal"
)


@dataclass(frozen=True)
class Option:
    """One option, such as `-L abaqus:5`. `text` is how to write it after #SBATCH."""

    name: str
    value: str
    text: str

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        if words[0].startswith("--"):
            name, _, value = words[0][2:].partition("=")
        else:
            name, value = words[0][1:2], words[0][2:]
        return cls(name, value or "".join(words[1:2]), " ".join(map(_quoted, words)))

    def among(self, names: str) -> bool:
        """Like `sbatch`, this takes the start of a long name for the name."""
        if len(self.name) <= 1:
            return self.name in names.split()
        return any(name.startswith(self.name) for name in names.split())


def options(directives: Iterable[str]) -> list[Option]:
    """A directive may hold several options. Raises ValueError for an unclosed quote."""
    groups: list[list[str]] = []
    for directive in directives:
        for word in shlex.split(directive, comments=True):
            if word.startswith("-") or not groups:
                groups.append([])
            groups[-1].append(word)
    return [Option.of(words) for words in groups]


def without(directives: Iterable[str], names: str) -> list[str]:
    return [option.text for option in options(directives) if not option.among(names)]


def cluster_in(directives: Iterable[str]) -> str | None:
    """The cluster that `--clusters` names."""
    named = [option.value for option in options(directives) if option.among(CLUSTERS)]
    return named[-1] if named else None


def _quoted(word: str) -> str:
    """`sbatch` reads these lines itself: no shell does."""
    return word if re.fullmatch(r"""[^\s'"#\\]+""", word) else shlex.quote(word)
