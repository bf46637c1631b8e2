"""Who is asking, and which part of the archive is theirs."""

import hmac
from collections.abc import Iterable

from attrs import evolve, field, frozen
from starlette.requests import HTTPConnection
from starlette.responses import Response

from pond_common.owner import Owner
from pond_core import Archive, Scope
from pond_server.failures import Unauthorized

_COOKIE = "pond_token"


@frozen(kw_only=True)
class Caller:
    """`archive` is restricted already. `identity` is the token's id, if any, and then each scope that was added."""

    archive: Archive
    may_ingest: bool = False
    identity: tuple[str | Scope | None, ...] = (None,)

    def narrowed(self, scope: Scope | None) -> "Caller":
        if scope is None:
            return self
        return evolve(self, archive=self.archive.restricted(scope), identity=(*self.identity, scope))


@frozen
class Doorkeeper:
    """Tokens are read from the store for each request, so making or revoking one takes effect at once."""

    archive: Archive
    public: bool = False
    operator_secret: str | None = field(default=None, repr=False)
    owner: Owner = field(factory=Owner)

    def admit(self, secret: str | None) -> Caller:
        if secret is None:
            if self.public or self.archive.tokens.required():
                raise Unauthorized(
                    "send `Authorization: Bearer TOKEN`; the operator makes one with `pond token create`"
                )
            return Caller(archive=served(self.archive), may_ingest=True)
        if self.owner.recognises(secret):
            return Caller(archive=served(self.archive), may_ingest=True)
        if self.operator_secret and hmac.compare_digest(secret.encode(errors="replace"), self.operator_secret.encode()):
            return Caller(archive=served(self.archive))
        if (token := self.archive.tokens.find(secret)) is None:
            raise Unauthorized("this token is unknown or was revoked; the operator makes one with `pond token create`")
        return Caller(archive=served(self.archive, token.scope), may_ingest=token.ingest, identity=(token.id,))


def served(archive: Archive, scope: Scope | None = None) -> Archive:
    return archive.restricted(scope, mask_secrets=archive.config.secrets.mask)


def api_caller(request: HTTPConnection) -> Caller:
    """The API takes no cookie, so a browser that has signed in lends its rights to no script."""
    return _doorkeeper(request).admit(_bearer(request.headers.getlist("authorization")))


def caller_archive(request: HTTPConnection) -> Archive:
    """What a page may show: the archive as the bearer token, or else the cookie of `sign_in`, allows.

    Raises `Unauthorized`. It reads the store, so call it from a plain function, which Starlette runs on a thread.
    """
    if "authorization" in request.headers or not (cookie := request.cookies.get(_COOKIE)):
        return api_caller(request).archive
    try:
        return _doorkeeper(request).admit(cookie).archive
    except Unauthorized:
        # Cookies are shared between ports and outlive servers, so this one may have been meant for another.
        return api_caller(request).archive


def sign_in(request: HTTPConnection, response: Response, secret: str) -> None:
    """Have the browser keep a token, for pages only. Raises `Unauthorized` if it is not a valid one."""
    _doorkeeper(request).admit(secret)
    response.set_cookie(_COOKIE, secret, httponly=True, samesite="strict", secure=request.url.scheme == "https")


def _doorkeeper(request: HTTPConnection) -> Doorkeeper:
    doorkeeper: Doorkeeper = request.app.state.doorkeeper
    return doorkeeper


def _bearer(headers: Iterable[str]) -> str | None:
    for header in headers:
        scheme, _, secret = header.partition(" ")
        if scheme.lower() == "bearer":
            return secret.strip()
    return None
