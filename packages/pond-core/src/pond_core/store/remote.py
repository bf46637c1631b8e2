"""A store in a bucket: its URL, its small files, and a lease made of conditional writes."""

import operator
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore
from obstore import exceptions
from obstore.store import from_url

from pond_core.errors import Conflict
from pond_core.model.json import dump_json, load_json
from pond_core.store.location import Location

_LEASE = "lease"
_RENEW_SECONDS = 5.0
_EXPIRY_SECONDS = 30.0
_RETRY: Any = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}


class Taken(OSError):
    """A conditional write found the object otherwise than it expected."""


class RemoteFiles:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._lease_renewed: tuple[float, float] | None = None
        options: dict[str, Any] = {name: value for name, value in location.options.items() if name != "allow_http"}
        client: Any = {"allow_http": True} if location.options.get("allow_http") == "true" else None
        with self._failures():
            self._bucket = from_url(location.uri, client_options=client, retry_config=_RETRY, **options)

    def read(self, name: str) -> bytes | None:
        found = self.read_version(name)
        return found[0] if found else None

    def read_version(self, name: str) -> tuple[bytes, Any] | None:
        """An object's bytes, and what `put` needs in order to replace just this version of it."""
        with suppress(FileNotFoundError), self._failures():
            result = obstore.get(self._bucket, name)
            version = _version(result.meta)
            return bytes(result.bytes()), version
        return None

    def write(self, name: str, data: bytes) -> None:
        self.put(name, data, "overwrite")

    def put(self, name: str, data: bytes, mode: Any) -> Any:
        """Write with the mode "overwrite", "create" or the version to replace, and return the new version."""
        with self._failures():
            return _version(obstore.put(self._bucket, name, data, mode=mode))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), self._failures():
            obstore.delete(self._bucket, name)

    def move(self, name: str, to: str) -> None:
        with self._failures():
            obstore.rename(self._bucket, name, to)

    def names(self, folder: str) -> list[str]:
        return sorted(self._listing(folder))

    def first_mark(self, folder: str) -> str:
        name, mark = min(self._listing(folder).items(), default=("", ""))
        return f"{name}:{mark}"

    @contextmanager
    def lease(self, wait: float) -> Iterator[None]:
        version, stop = self._acquire(wait), threading.Event()
        self._lease_renewed = _clocks()
        renewal = threading.Thread(target=self._renew, args=(version, stop), daemon=True)
        renewal.start()
        try:
            yield
        finally:
            stop.set()
            renewal.join()
            with suppress(OSError, Conflict):  # it expires by itself
                self.check_lease()
                self.delete(_LEASE)
            self._lease_renewed = None

    def check_lease(self) -> None:
        renewed = self._lease_renewed
        if renewed and max(map(operator.sub, _clocks(), renewed)) > _EXPIRY_SECONDS - _RENEW_SECONDS:
            raise Conflict(f"the lease on {self._location.uri} could not be renewed; nothing is lost, so try again")

    def _acquire(self, wait: float) -> Any:
        """A lease has expired when the waiter has watched it go unrenewed, so no two clocks are ever compared."""
        started = since = time.monotonic()
        watched, mode, pause = None, "create", 0.05
        while True:
            with suppress(Taken, FileNotFoundError):
                if mode:
                    return self.put(_LEASE, _claim(), mode)
            if time.monotonic() - started > wait:
                raise Conflict(f"another writer has held {self._location.uri} for over {wait:.0f} s; try again later")
            time.sleep(pause := min(pause * 1.5, 1.0))
            held = self.read_version(_LEASE)
            if held != watched:
                watched, since = held, time.monotonic()
            lapsed = held and (time.monotonic() - since > _EXPIRY_SECONDS or _holder_is_dead(held[0]))
            mode = "create" if held is None else held[1] if lapsed else ""

    def _renew(self, version: Any, stop: threading.Event) -> None:
        while not stop.wait(_RENEW_SECONDS):
            asked = _clocks()
            with suppress(OSError):
                version = self.put(_LEASE, _claim(), version)
                self._lease_renewed = asked

    def _listing(self, folder: str) -> dict[str, str]:
        with self._failures():
            objects = obstore.list_with_delimiter(self._bucket, folder)["objects"]
        return {f"{folder}/{found['path'].rpartition('/')[2]}": str(found["e_tag"]) for found in objects}

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Turn obstore's errors into short `OSError`s that hold no credential."""
        try:
            yield
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise Taken("the object has changed") from None
        except FileNotFoundError as error:
            if "NoSuchBucket" in str(error):
                raise OSError("the bucket does not exist") from None
            raise FileNotFoundError("no such object") from None
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
            raise PermissionError("access was denied; check the credentials and the bucket's policy") from None
        except (exceptions.BaseError, ValueError, NotImplementedError) as error:
            reason = re.sub(r"\s+", " ", str(error).partition("Debug source")[0]).strip()
            raise OSError(self._location.without_secrets(reason)[:400]) from None


def _clocks() -> tuple[float, float]:
    """The first stands still while a laptop sleeps, and the second can be set back."""
    return time.monotonic(), time.time()


def _version(described: Mapping[str, object]) -> dict[str, object]:
    return {name: described[name] for name in ("e_tag", "version") if described[name] is not None}


def _process_space() -> str:
    """The same for just those processes whose ids mean the same; empty where that cannot be told."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return f"{boot.strip()}:{Path('/proc/self/ns/pid').stat().st_ino}"
    return ""


def _claim() -> bytes:
    holder = {"host": socket.gethostname(), "space": _process_space(), "pid": os.getpid()}
    return dump_json(holder | {"nonce": os.urandom(8).hex()})


def _holder_is_dead(claim: bytes) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        holder = load_json(claim)
        return (
            bool(holder["space"])
            and holder["space"] == _process_space()
            and not Path(f"/proc/{holder['pid']}").exists()
        )
    return False
