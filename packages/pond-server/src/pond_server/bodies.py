"""Request bodies, read within limits, and the bodies of JSON replies."""

import json
from typing import Any, NoReturn

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pond_common.events import facts
from pond_core import InvalidRequest, PondError, to_json
from pond_core.adapters import dump_json
from pond_server.failures import TooLarge, Unauthorized, http_status

MAX_BODY_BYTES = 8 << 20
MAX_DEPTH = 128


async def read_body(request: Request) -> bytes:
    """A body that is too large is refused by its header if it has one, and otherwise as soon as it passes the limit."""
    too_large = TooLarge(f"a request's body may hold {MAX_BODY_BYTES >> 20} MiB at most", max_bytes=MAX_BODY_BYTES)
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared[:20]) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise InvalidRequest("the connection closed before the body was whole") from None
    return bytes(body)


def parse_body(body: bytes) -> dict[str, Any]:
    too_deep = InvalidRequest(f"JSON may nest {MAX_DEPTH} levels deep at most", max_depth=MAX_DEPTH)
    try:
        value = json.loads(body, parse_constant=_no_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InvalidRequest(f"the body is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise InvalidRequest("the body must be a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return value
    raise too_deep


def json_response(value: object, status: int = 200) -> Response:
    return Response(dump_json(value), status, media_type="application/json")


def error_response(error: PondError, status: int | None = None) -> Response:
    facts()["outcome"] = error.code
    body = {"error": {"code": error.code, "message": error.message, "details": to_json(error.details)}}
    response = json_response(body, status or http_status(error))
    if isinstance(error, Unauthorized):
        response.headers["www-authenticate"] = 'Bearer realm="pond"'
    return response


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
