"""Make an error in `solver && next` end the command, wherever that chain stands.

`set -e` passes over it, and later lines would go on with what a crashed solver left. So each chain
is followed by a function that returns the chain's exit code, which bash does not pass over. The
exit code stays the same, so `if a && b; then` works as before.

Two kinds of chain are written to fail, and may: one that stops at a test, as `[ -f a ] && cp a b`
does, and one that would have left its place, as `solver && break` does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pbo_hpc.simulator.shell.quoting import skeleton

FUNCTIONS = (
    "_pbo_no() { local code=$?; _pbo_test=1; return $code; }; "
    "_pbo_end() { local code=$?; _pbo_test=; return $code; }; "
)
_AFTER_CHAIN = "; case ${_pbo_test-} in 1) _pbo_end && :;; *) _pbo_end;; esac"
_TEST = re.compile(
    r"(\(\(|(!|\[\[?|test|[efpz]?grep|cmp|diff|ls|which|type|command -[vV]|hash|kill|false)\s)"
)
_LEAVING = ("break", "continue", "exit", "return")
_CLOSING = {"(": ")", "{": "}", "if": "fi", "case": "esac"}
_CLOSING |= dict.fromkeys(("for", "select", "while", "until"), "done")
_BEFORE_A_COMMAND = re.compile(r"[({!]|if|then|elif|else|while|until|do|time|\w+=.*")
_TOKEN = re.compile(
    r"\[\[\s.*?\s\]\]|&&|\|[|&]?|;;?&?|[\n()]|(?:[<>]&|&>|>\||[^\s;&|()])+|&", re.DOTALL
)

Insertion = tuple[int, str]


@dataclass
class _Chain:
    """A list of pipelines. It lies in the brackets, loop or `if` that the word `closing` ends."""

    closing: str = ""
    start: int | None = None  # of the pipeline that is being read
    is_test: bool = False  # of that pipeline
    has_and: bool = False
    leaves: bool = False
    tests: list[Insertion] = field(default_factory=list)


def checked(command: str) -> str:
    """The command with a check after each chain. It needs `FUNCTIONS`."""
    for place, text in sorted(_insertions(command), reverse=True):
        command = command[:place] + text + command[place:]
    return command


def _insertions(command: str) -> Iterator[Insertion]:
    nested, end, previous, at_command = [_Chain()], 0, "", True
    for token in _TOKEN.finditer(skeleton(command)):
        word, chain = token[0], nested[-1]
        if word == "\n" and previous in ("&&", "||", "|", "|&"):
            continue
        if word in ("&&", "||"):
            if word == "&&" and chain.is_test and chain.start is not None:
                chain.tests += [(chain.start, "{ "), (end, " || _pbo_no; }")]
            chain.start, chain.is_test = None, False
            chain.has_and |= word == "&&"
        elif word == chain.closing and (at_command or word == ")"):
            nested.pop()
            nested[-1].is_test |= chain.is_test and word in ")}"
        elif word[0] in ";\n" or word in ("&", ")"):
            if chain.has_and and not chain.leaves and word not in ("&", ")"):
                yield from (*chain.tests, (end, _AFTER_CHAIN))
            nested[-1] = _Chain(chain.closing, is_test=chain.is_test)
        elif word in ("(", "{") or (at_command and word not in ("then", "elif", "else", "do")):
            if chain.start is None:
                chain.start, chain.is_test = token.start(), False
            chain.is_test |= bool(_TEST.match(command, token.start()))
            if word in _CLOSING:
                nested.append(_Chain(_CLOSING[word]))
            for each in nested if word in _LEAVING else ():
                each.leaves |= each.has_and
        is_operator = word in ("&", "&&") or word[0] in ";\n|(){"
        at_command = is_operator or (at_command and bool(_BEFORE_A_COMMAND.fullmatch(word)))
        end, previous = token.end(), word
