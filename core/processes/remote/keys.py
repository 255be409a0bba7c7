"""CURVE keys, as ZeroMQ's certificate files.

run.key_secret      the run's own; stays on its host
run.key             how a worker knows the run
worker.key_secret   a worker's own
allowed/NAME.key    the workers that the run lets in
"""

import re
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.utils import z85

from haartrack.errors import InputError


def make_keys(folder: Path) -> None:
    """Make a run's key and a first worker's. Keys that are there already are never replaced."""
    if any(folder.glob("*.key_secret")):
        raise InputError(f"{folder} has keys already; add a worker with --add NAME, or choose another folder")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _make_pair(folder, "run")
        (folder / "allowed").mkdir(exist_ok=True)
        shutil.move(_make_pair(folder, "worker"), folder / "allowed" / "worker.key")
    except OSError as error:
        raise InputError(f"cannot write keys to {folder}: {error.strerror}") from None


def add_worker(folder: Path, name: str) -> Path:
    """Allow one more key, and return a new folder with all that its worker needs."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"a worker's name is up to 64 letters, digits, dots, - or _; got {name!r}")
    _load(folder / "run.key")
    bundle, allowed = folder / "workers" / name, folder / "allowed" / f"{name}.key"
    if allowed.exists() or bundle.exists():
        raise InputError(f"{folder} has a key named {name!r} already")
    try:
        bundle.mkdir(0o700, parents=True)
        shutil.copy(folder / "run.key", bundle)
        shutil.move(_make_pair(bundle, "worker"), allowed)
    except OSError as error:
        raise InputError(f"cannot write keys to {bundle}: {error.strerror}") from None
    return bundle


def run_options(folder: Path) -> dict[str, int | bytes]:
    """Socket options for the side that listens."""
    return {"curve_server": 1, **_own(folder / "run.key_secret")}


def worker_options(folder: Path) -> dict[str, int | bytes]:
    return {"curve_serverkey": _load(folder / "run.key")[0], **_own(folder / "worker.key_secret")}


def is_allowed(folder: Path, key: bytes) -> bool:
    """The folder is read at each call, so that a key can be added or withdrawn during a run."""
    for path in (folder / "allowed").glob("*.key"):
        with suppress(InputError):
            if _load(path)[0] == z85.encode(key):
                return True
    return False


def _make_pair(folder: Path, name: str) -> str:
    (folder / f"{name}.key_secret").touch(0o600)  # make the file private before writing the secret
    return create_certificates(folder, name, {"format": "haartrack keys 1"})[0]


def _own(path: Path) -> dict[str, int | bytes]:
    public, secret = _load(path)
    if secret is None or zmq.curve_public(secret) != public:
        raise InputError(f"{path} does not hold a secret key with its public key")
    return {"curve_publickey": public, "curve_secretkey": secret}


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        keys = load_certificate(path)
        if any(key is not None and len(z85.decode(key)) != 32 for key in keys):
            raise ValueError
    except OSError:
        raise InputError(f"cannot read {path}; `haartrack keys DIR` makes a folder of keys") from None
    except (ValueError, LookupError, struct.error):
        raise InputError(f"{path} is not a key file") from None
    return keys
