"""Distinguish files from streams by their names, and hide the passwords in an address."""

import os
import re
from pathlib import Path

STDIN = "-"

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_CAMERA = re.compile(r"(?:camera:|/dev/video)?(\d{1,3})|camera")
_SCHEME = re.compile(r"\w\w:/+")  # a URL that was taken for a path has lost a slash
# The start of `user:password@host` or `host/video?password=`. Not a Windows drive, nor `12:30@2x.mp4`.
_BARE_LOGIN = re.compile(r"""(?<![^/\s='"])(?![A-Za-z]:[/\\])[^/\\\s='":]*:(?=.*@(?!\d+(x|fps)\b))""")
_BARE_PASSWORD = re.compile(r"(?<=[?&_;])(pass\w*|pwd|token)=", re.IGNORECASE)
_QUERY = re.compile(r"\?|(pass\w*|pwd)=|$", re.IGNORECASE)


def locate(source: str | os.PathLike[str] | int) -> dict[str, Path | str]:
    """Turn a file name, URL or camera number into the source's parameter `path` or `stream`."""
    if isinstance(source, int):
        return {"stream": f"camera:{source}"}
    if isinstance(source, str) and is_stream(source):
        is_file = Path(source).name == source != STDIN and os.path.exists(source)  # noqa: PTH110 (never raises)
        if not is_file:  # a folder of frames may well be called 0001
            return {"stream": source}
    return {"path": Path(source)}


def is_stream(text: str) -> bool:
    return text == STDIN or camera_number(text) is not None or bool(_URL.match(text))


def is_http(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def is_pipe(path: Path) -> bool:
    """Whether a path can be read only once."""
    try:
        return path.is_fifo() or path.is_char_device()
    except OSError:  # reading it will explain a bad name
        return False


def camera_number(text: str) -> int | None:
    found = _CAMERA.fullmatch(text)
    return int(found[1] or 0) if found else None


def redact(source: str | os.PathLike[str]) -> str:
    """A source's name, fit to show: without a URL's login and query, even if its scheme was left out."""
    text = os.fspath(source)
    if scheme := _SCHEME.search(text):
        begin = scheme.end()
    elif bare := _outside_file_names(_BARE_LOGIN, text):
        begin = bare.start()
    elif bare := _outside_file_names(_BARE_PASSWORD, text):
        return text[: bare.end()] + "***"
    else:
        return text
    rest = text[begin:]
    login = rest.rfind("@") + 1  # the last, as people leave one unescaped in a password
    query = next(_QUERY.finditer(rest)).end()
    return text[:begin] + "***@" * bool(login) + rest[login:query] + "***" * (query < len(rest))


def _outside_file_names(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    """The first match that is not part of the name of a file or folder that exists."""
    for found in pattern.finditer(text):
        name = text[: found.end()] + text[found.end() :].partition("/")[0]
        if not os.path.exists(name):  # noqa: PTH110 (never raises)
            return found
    return None
