"""Fetch the parts of an HLS stream with the user's certificate options.

FFmpeg gives `ca_file` to the playlist's connection only. Segments are checked against a path that is fixed
when PyAV is built, and that Debian and others do not have. So each part is opened here as a raw stream of
its own, which keeps FFmpeg's handling of logins, headers, proxies, byte ranges and encryption.
"""

import io
import re
import ssl
from collections.abc import Mapping
from http.client import HTTPException
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen

import av

from haartrack.errors import InputError
from haartrack.stages.source.addresses import redact
from haartrack.stages.source.decoding import explain
from haartrack.stages.source.network.certificates import check_certificate

MAX_PART_BYTES = 256 << 20

_SIGNATURE = b"#EXTM3U"
_REMOTE_ONLY = "http,https,httpproxy,tcp,tls,crypto,data"  # a playlist must not name a local file
_LINKS = re.compile(r'^[^#\s]\S*|(?<=URI=")[^"]*', re.MULTILINE)


class Fetcher:
    """PyAV's `io_open` for a playlist and all that it names."""

    def __init__(self, options: Mapping[str, str], timeout: float) -> None:
        self._options = options
        self._timeout = timeout
        self._locations: dict[str, str] = {}

    def is_playlist(self, url: str) -> bool:
        try:
            with av.open(url, format="data", options=self._options, timeout=self._timeout) as raw:
                return bytes(next(raw.demux())).startswith(_SIGNATURE)
        except av.FFmpegError:
            return False

    def __call__(self, url: str, flags: int, options: Mapping[str, str]) -> io.BytesIO:
        part = self._download(url, options)
        if part.getvalue().startswith(_SIGNATURE) and (location := self._location(url)) != url:
            text = _LINKS.sub(
                lambda link: urljoin(location, link[0]), part.getvalue().decode(errors="replace")
            )
            return io.BytesIO(text.encode())
        return part

    def _download(self, url: str, asked: Mapping[str, str]) -> io.BytesIO:
        options = {**asked, **self._options, "protocol_whitelist": _REMOTE_ONLY}
        part = _Part()
        try:
            with av.open(url, format="data", options=options, timeout=self._timeout) as raw:
                for packet in raw.demux():
                    part.write(bytes(packet))
                    if part.tell() > MAX_PART_BYTES:
                        raise InputError(f"{redact(url)} is larger than {MAX_PART_BYTES >> 20} MiB")
        except av.FFmpegError as error:
            cause = explain(error)
        else:
            part.seek(0)
            part.offset = int(asked.get("offset", 0))
            return part
        check_certificate(url.removeprefix("crypto+"), options, self._timeout)
        raise InputError(f"{redact(url)}: {cause}")

    def _location(self, url: str) -> str:
        """Where a playlist's address redirects to. Its links are relative to that, and PyAV does not tell."""
        if url not in self._locations:
            parts = urlsplit(url)
            plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
            try:
                context = ssl.create_default_context(cafile=self._options.get("ca_file"))
                with urlopen(plain, timeout=self._timeout, context=context) as response:
                    self._locations[url] = url if response.url == plain else response.url
            except (OSError, HTTPException, ValueError):
                self._locations[url] = url
        return self._locations[url]


class _Part(io.BytesIO):
    """A byte range of a file, in which FFmpeg seeks by positions in the whole file."""

    offset = 0

    def seek(self, position: int, whence: int = io.SEEK_SET, /) -> int:
        within = max(position - self.offset, 0) if whence == io.SEEK_SET else position
        return super().seek(within, whence) + self.offset
