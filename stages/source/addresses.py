"""Tell files from streams by what a user types, and keep the passwords in it out of sight."""

import os
import re
from pathlib import Path

STDIN = "-"

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_CAMERA = re.compile(r"(?:camera:|/dev/video)?(\d{1,3})|camera")
_SCHEME = re.compile(r"\w\w:/+")  # a URL that was taken for a path has lost a slash
_QUERY = re.compile(r"\?|(pass\w*|pwd)=|$", re.IGNORECASE)


def locate(source: str | os.PathLike[str] | int) -> dict[str, Path | str]:
    """The parameter that reads a command line's SOURCE: `path` or `stream`."""
    if isinstance(source, int):
        return {"stream": f"camera:{source}"}
    if isinstance(source, str) and is_stream(source):
        is_file = Path(source).name == source != STDIN and os.path.exists(source)  # noqa: PTH110 (never raises)
        if not is_file:  # a folder of frames may well be called 0001
            return {"stream": source}
    return {"path": Path(source)}


def is_stream(text: str) -> bool:
    return text == STDIN or camera_number(text) is not None or bool(_URL.match(text))


def camera_number(text: str) -> int | None:
    found = _CAMERA.fullmatch(text)
    return int(found[1] or 0) if found else None


def redact(source: str | os.PathLike[str]) -> str:
    """A source's name, fit to show: without a URL's login and query."""
    text = os.fspath(source)
    if not (scheme := _SCHEME.search(text)):
        return text
    rest = text[scheme.end() :]
    login = rest.rfind("@") + 1  # the last, as people leave one unescaped in a password
    query = next(_QUERY.finditer(rest)).end()
    return text[: scheme.end()] + "***@" * bool(login) + rest[login:query] + "***" * (query < len(rest))
