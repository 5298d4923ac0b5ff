"""The `pbo` command: arguments in, one call, text out.

Each command imports what it needs when it is called, so that `--help` and `status` answer at once.
"""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from pbo_hpc.cli import amending, running, viewing
from pbo_hpc.cli.arguments import spell_out
from pbo_hpc.errors import InputError, PboError

app = typer.Typer(
    help="The best achievable result at every value of one control, from few simulator runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running.commands, viewing.commands, amending.commands):
    app.add_typer(commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pbo_hpc {version('pbo_hpc')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version, and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(50_000)  # with the usual 700, a fifth of a command's time goes to collecting
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal's encoding may lack our signs
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("pbo_hpc")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(spell_out(sys.argv[1:]), prog_name="pbo")
    except PboError as error:
        print(f"pbo: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        print(f"pbo: {error}. Nothing stored is lost; try again once it is fixed.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # nor need Python search through every object as it exits
