"""What every request passes first: its event, checks that keep web pages out, and the headers of every reply."""

import ipaddress
import os
import re
import time
import uuid
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pond_common.events import facts, request_event
from pond_server.bodies import error_response
from pond_server.failures import CODES, Forbidden

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+?)\.?)(?::\d{1,5})?")
_OUTCOMES = {status: code for code, (status, _) in reversed(CODES.items())}
_ALWAYS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}


class Guard:
    """A page can point its own name at this machine, which Host shows, or post to it, which Origin shows."""

    def __init__(self, app: ASGIApp, *, allowed_hosts: Iterable[str], public: bool) -> None:
        self._app = app
        self._allowed = frozenset(_host_in(host) or host.lower() for host in allowed_hosts)
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request_id = f"req_{_uuid7()}"

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_ALWAYS | {"x-pond-request-id": request_id}).items():
                    headers.setdefault(name, value)
                facts()["status"] = status = message["status"]
                if status >= 400:
                    facts().setdefault("outcome", _OUTCOMES.get(status, "failed"))
            await send(message)

        with request_event("http"):
            facts().update(request_id=request_id, status=500)
            fault = self._fault(Headers(scope=scope))
            await (error_response(Forbidden(fault)) if fault else self._app)(scope, receive, stamped)

    def _fault(self, headers: Headers) -> str | None:
        hosts = headers.getlist("host")
        if len(hosts) != 1 or not self._is_ours(_host_in(hosts[0])):
            return "this server does not answer to that Host; its operator can add the name with --allowed-host"
        for origin in headers.getlist("origin"):
            scheme, _, authority = origin.lower().partition("://")
            is_known = authority == hosts[0].lower() or self._is_named(_host_in(authority))
            if scheme not in ("http", "https") or not is_known:
                return "pages of another origin may not call this server"
        return None

    def _is_ours(self, host: str | None) -> bool:
        # An address cannot be pointed elsewhere as a name can, and a server beyond loopback has several.
        return host is not None and (is_loopback(host) or host in self._allowed or (self._public and _is_address(host)))

    def _is_named(self, host: str | None) -> bool:
        """Behind a proxy that rewrites Host, the server's own pages have an origin that only the operator knows."""
        return host is not None and host in self._allowed and not is_loopback(host)


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _host_in(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.strip().lower())
    return (match["v6"] or match["name"]) if match else None


def _uuid7() -> uuid.UUID:
    bits = (time.time_ns() // 1_000_000) << 80 | int.from_bytes(os.urandom(10))
    return uuid.UUID(int=bits & ~(0xF << 76 | 0x3 << 62) | 0x7 << 76 | 0x2 << 62)
