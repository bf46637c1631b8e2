"""The errors that only a server has, and what every error is called over HTTP and JSON-RPC."""

from pond_common.events import LOG, origin
from pond_core import InvalidRequest, PondError

# code: (HTTP status, JSON-RPC code)
CODES = {
    "validation_failed": (400, -32010),
    "version_unsupported": (400, -32011),
    "not_found": (404, -32012),
    "namespace_unknown": (400, -32013),
    "storage_unavailable": (503, -32014),
    "store_unsupported": (503, -32014),
    "write_failed": (503, -32014),
    "conflict": (409, -32015),
    "internal": (500, -32016),
    "unauthorized": (401, -32017),
    "forbidden": (403, -32018),
}


class Unauthorized(PondError):
    """The request needs a token, or its token is unknown or revoked."""

    code = "unauthorized"


class Forbidden(PondError):
    code = "forbidden"


class TooLarge(InvalidRequest):
    pass


def http_status(error: PondError) -> int:
    return 413 if isinstance(error, TooLarge) else _codes(error)[0]


def rpc_code(error: PondError) -> int:
    return _codes(error)[1]


def is_retryable(error: PondError) -> bool:
    return http_status(error) in (409, 503)


def reportable(error: BaseException) -> PondError:
    """The error as a caller may see it. An unexpected one could quote anything, so the log gets only its origin."""
    if isinstance(error, PondError):
        return error
    LOG.error("a request failed", extra={"facts": origin(error)})
    return PondError(f"unexpected {type(error).__name__}; the server's log says where")


def _codes(error: PondError) -> tuple[int, int]:
    return CODES.get(error.code) or CODES["validation_failed" if isinstance(error, InvalidRequest) else "internal"]
