"""How a command ends: its exit code, and the one line that explains a failure."""

import re
from enum import IntEnum

import typer

_NO_GUI_LIBRARIES = (
    "opencv-python needs {library}, which this system cannot load: install it "
    "(apt install libgl1 libglib2.0-0), or replace opencv-python with opencv-python-headless"
)


class Exit(IntEnum):
    DONE = 0
    FAILED = 1  # a stage or the system failed
    BAD_INPUT = 2  # a file, box, option or graph cannot be used
    INTERRUPTED = 130  # Ctrl+C, as shells report it
    TERMINATED = 143  # SIGTERM


def explain(error: Exception) -> str:
    """The error as one printable line, with passwords masked."""
    message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
    if found := re.search(r"\blib(GL|glib|gthread)[-.\d]*\.so[.\d]*(?=: )", message):
        return _NO_GUI_LIBRARIES.format(library=found[0])
    if re.search("://|[@=]", message):  # a misplaced argument is quoted back, and may hold a password
        from haartrack.stages.source import redact

        message = re.sub(r"\S+", lambda word: redact(word[0]), message)
    line = re.sub(r"\s*\n\s*", " ", message.strip())
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
