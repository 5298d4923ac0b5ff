"""Errors that are the user's to act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class PboError(Exception):
    """Something stops the work, and the message says what to do about it."""


class InputError(PboError, ValueError):
    """A setting, a file or an argument is wrong. The message names it and gives the fix."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file, a line or a key before the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likely spelling, or else all the names."""
    names = {name.lower(): name for name in known}
    if close := get_close_matches(word.lower(), names, n=1):
        return f"did you mean '{names[close[0]]}'?"
    return f"use one of: {', '.join(names.values())}"
