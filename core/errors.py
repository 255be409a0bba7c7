"""Errors whose message is one line that names the cause, fit to show a user as it is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class HaartrackError(Exception):
    """Any failure that haartrack can explain."""


class InputError(HaartrackError, ValueError):
    """A file, frame, box or option that cannot be used."""


class GraphError(InputError):
    """A graph file or a setting that does not describe a runnable pipeline."""


class StageError(HaartrackError):
    """A stage failed while it ran."""


@contextmanager
def blame(stage: str) -> Iterator[None]:
    """Give an unexplained exception the name of the stage that raised it."""
    try:
        yield
    except HaartrackError:
        raise
    except Exception as error:
        raise StageError(f"stage {stage!r} failed: {type(error).__name__}: {error}") from error


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """End a message about an unknown name with the likely one, or else with all of them."""
    known = sorted(choices)
    if close := get_close_matches(wrong, known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(known)}" if known else "there are none"
