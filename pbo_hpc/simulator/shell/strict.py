"""Run a command so that its first error ends it."""

import re

from pbo_hpc.simulator.shell import chains

# Like `set -e`, except inside a sourced file, since solvers' set-up files do not survive that.
_STOP_AT_ERRORS = (
    """set -E; trap 'case ${BASH_SOURCE[0]-} in ""|bash|main|environment) exit $?; esac' ERR; """
)
# SIGPIPE (141) only tells these tools that the reader has had enough. For a solver it is a crash.
_TEXT_TOOLS = ("yes", "cat", "zcat", "seq", "tac", "grep", "sed", "sort", "cut", "tr", "ls", "find")
_FORGIVE_SIGPIPE = "".join(
    f'function {tool} {{ command {tool} "$@" || return $(($? == 141 ? 0 : $?)); }}; '
    for tool in _TEXT_TOOLS
)
# A bare `wait` hides its jobs' exit codes. 143 is a helper that the command has ended with `kill`,
# and 127 a job that it has already waited for.
_STRICT_WAIT = (
    'function wait { local job code=0; if (($#)); then builtin wait "$@" || code=$?; else '
    "for job in $(jobs -p) ${!-}; do builtin wait $job 2>&- || "
    "code=$(($? == 143 || $? == 127 ? code : $?)); done; builtin wait; fi; return $code; }; "
)


def bash(command: str) -> list[str]:
    """The arguments that run a filled command. Without `set +e`, its first error ends it."""
    if not re.search(r"\bset +\+(e|o errexit)", command):
        command = _STOP_AT_ERRORS + _STRICT_WAIT + chains.FUNCTIONS + chains.checked(command)
    return ["bash", "-o", "pipefail", "-c", _FORGIVE_SIGPIPE + command]
