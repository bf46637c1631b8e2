"""The HTTP routes under /v1."""

from collections.abc import Awaitable, Callable
from typing import Any

from attrs import frozen
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from pond_core import (
    GetMessageRequest,
    GetMessageResponse,
    GetSessionRequest,
    GetSessionResponse,
    IngestReport,
    IngestRequest,
    RecallRequest,
    RecallResponse,
    SearchRequest,
    SearchResponse,
    SqlResponse,
    to_json,
)
from pond_server import arguments
from pond_server.arguments import EXPORT_TYPES, Arguments, SqlCall
from pond_server.bodies import json_response, parse_body, read_body
from pond_server.callers import Caller, api_caller
from pond_server.exports import as_file
from pond_server.failures import Forbidden
from pond_server.lanes import Lane, Lanes


def _reply(caller: Caller, request: Any, as_text: bool) -> Response:
    response = caller.archive.run(request)
    return _text(response.render()) if as_text else json_response(to_json(response))


def _sql_reply(caller: Caller, call: SqlCall, as_text: bool) -> Response:
    result = caller.archive.run(call.request)
    if call.format != "text":
        headers = {"x-pond-truncated": str(result.truncated).lower()}
        return Response(as_file(result, call.format), headers=headers, media_type=EXPORT_TYPES[call.format])
    if as_text:
        return _text(result.render())
    body = to_json(result)
    rows = [{name: value for name, value in row.items() if value is not None} for row in body["rows"]]
    return json_response(body | {"rows": rows})


@frozen
class Operation:
    """`takes` and `gives` are the classes from which the OpenAPI document is made."""

    decode: Callable[[Arguments], Any]
    takes: type
    gives: type
    lane: Lane = "read"
    reply: Callable[[Caller, Any, bool], Response] = _reply


_SQL = Operation(arguments.sql, SqlCall, SqlResponse, "sql", _sql_reply)
OPERATIONS = {
    "/v1/search": Operation(arguments.search, SearchRequest, SearchResponse),
    "/v1/recall": Operation(arguments.recall, RecallRequest, RecallResponse),
    "/v1/get-session": Operation(arguments.get_session, GetSessionRequest, GetSessionResponse),
    "/v1/get-message": Operation(arguments.get_message, GetMessageRequest, GetMessageResponse),
    "/v1/sql": _SQL,
    "/v1/x/sql": _SQL,
    "/v1/ingest": Operation(arguments.ingest, IngestRequest, IngestReport, "write"),
}


def endpoint(operation: Operation, lanes: Lanes) -> Callable[[Request], Awaitable[Response]]:
    async def answer(request: Request) -> Response:
        caller = await lanes.run("admit", lambda: api_caller(request))
        if operation.lane == "write" and not caller.may_ingest:
            raise Forbidden(
                "this token only reads; the operator makes one that writes with `pond token create --ingest`"
            )
        body = await read_body(request)

        def work() -> Response:
            scope, given = arguments.open_envelope(parse_body(body))
            as_text = _prefers_text(request.headers.get("accept", ""))
            return operation.reply(caller.narrowed(scope), operation.decode(given), as_text)

        return await lanes.run(operation.lane, work)

    return answer


def _prefers_text(accept: str) -> bool:
    """Some HTTP libraries list text/plain after JSON by default, and mean JSON."""
    listed = (choice.partition(";")[0].strip().lower() for choice in accept.split(","))
    return next((kind for kind in listed if kind in ("text/plain", "application/json")), None) == "text/plain"


def _text(text: str) -> Response:
    return PlainTextResponse(text.encode(errors="replace"))
