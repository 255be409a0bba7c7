"""Errors whose message is one line that names the cause, fit to show a user as it is."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class HaartrackError(Exception):
    """Any failure that haartrack can explain."""


class InputError(HaartrackError, ValueError):
    """A file, frame, box or option that cannot be used."""


class GraphError(InputError):
    """A graph file or a setting that does not describe a runnable pipeline."""


class StageError(HaartrackError):
    """A stage failed while it ran."""


class StallError(StageError):
    """A run was told to stop, and had to end without a stage that was stuck."""


@dataclass(slots=True)
class blame:
    """A context that wraps any exception but a `HaartrackError` in a `StageError` that names the stage."""

    stage: str

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, HaartrackError):
            raise StageError(f"stage {self.stage!r} failed: {type(error).__name__}: {error}") from error


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest choice, or else a list of all choices."""
    known = sorted(choices)
    if close := get_close_matches(wrong, known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(known)}" if known else "there are none"
