"""Find out whether a connection failed because of its certificate. FFmpeg says only "Input/output error"."""

import socket
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

from haartrack.errors import InputError
from haartrack.stages.source.addresses import redact

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}


def check_certificate(address: str, options: Mapping[str, str], timeout: float) -> None:
    """Make a TLS handshake, and raise if the server's certificate is refused. Other failures are ignored."""
    try:
        url = urlsplit(address)
        if url.scheme in _PORTS and url.hostname and options["tls_verify"] != "0":
            context = ssl.create_default_context(cafile=options.get("ca_file"))
            with socket.create_connection((url.hostname, url.port or _PORTS[url.scheme]), timeout) as plain:
                context.wrap_socket(plain, server_hostname=url.hostname).close()
    except ssl.SSLCertVerificationError as error:
        raise InputError(
            f"{redact(address)} has an untrusted certificate ({error.verify_message}); "
            "to trust it, name its authority's file in the source's option ca_file"
        ) from None
    except (OSError, ValueError):
        pass
