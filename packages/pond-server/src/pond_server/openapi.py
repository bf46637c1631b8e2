"""The OpenAPI document, made from the classes that the routes decode and encode."""

import inspect
from datetime import date, datetime
from functools import cache
from importlib.metadata import version
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import attrs

from pond_core import Filters, IngestRequest, Part, Scope, SearchRequest, compat, describe
from pond_server.api import OPERATIONS, Operation
from pond_server.arguments import EXPORT_TYPES, MAX_EVENTS, SqlCall, bounds, wire_fields
from pond_server.bodies import MAX_BODY_BYTES, MAX_DEPTH
from pond_server.failures import CODES

Schema: TypeAlias = dict[str, Any]

_SCALARS: dict[object, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    NoneType: {"type": "null"},
    date: {"type": "string", "format": "date"},
    datetime: {"type": "string", "format": "date-time"},
}
_FAILURES = {
    "400": "The request cannot be done as asked",
    "401": "A token is needed, or this one is not valid",
    "403": "The Host, the Origin or the token's rights rule it out",
    "404": "No such id within the caller's scope",
    "409": "Another writer is in the way; try again",
    "413": "The body is too large",
    "503": "The store failed; try again",
}
_ERROR = {"code": {"enum": list(CODES)}, "message": {"type": "string"}, "details": {"type": "object"}}
_EVENT = {"kind": {"enum": ["session", "message", "part"]}, "data": {"type": "object"}}
_PART = {"type": {"type": "string"}, "provenance": {"enum": ["conversational", "injected"]}}


@cache
def document() -> Schema:
    named: dict[str, Schema] = {
        "Error": _object({"error": _object(_ERROR, list(_ERROR))}, ["error"]),
        "Part": _object(_PART, ["type"]) | {"description": "The fields of its type stand beside these."},
    }
    paths = {path: {"post": _operation(path, operation, named)} for path, operation in OPERATIONS.items()}
    alive = {"description": "The server is up", "content": _json(_object({"status": {"const": "ok"}}, ["status"]))}
    health = {"operationId": "health", "security": [], "responses": {"200": alive, "403": _failure("403")}}
    limits = f"A body may hold {MAX_BODY_BYTES >> 20} MiB and nest {MAX_DEPTH} levels deep. MCP is served at /mcp."
    return {
        "openapi": "3.1.0",
        "info": {"title": "Pond", "version": version("pond-server"), "description": limits},
        "paths": paths | {"/health": {"get": health}},
        "security": [{"token": []}],
        "components": {"schemas": named, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(path: str, operation: Operation, named: dict[str, Schema]) -> Schema:
    summary, _, description = describe(operation.takes).text.partition("\n\n")
    content = _json(_schema(operation.gives, named)) | {"text/plain": {"schema": {"type": "string"}}}
    if operation.takes is SqlCall:
        content |= {media_type: {} for media_type in EXPORT_TYPES.values()}
    return {
        "operationId": path.removeprefix("/v1/").replace("-", "_").replace("/", "_"),
        "summary": " ".join(summary.split()),
        "description": description,
        "requestBody": {"required": True, "content": _json(_request(operation.takes, named))},
        "responses": {"200": {"description": "Done", "content": content}} | {s: _failure(s) for s in _FAILURES},
    }


def _request(kind: type, named: dict[str, Schema]) -> Schema:
    fields, lines = wire_fields(kind), describe(kind).arguments
    properties = {name: _argument(field, lines[field.name], named) for name, field in fields.items()}
    if kind is SearchRequest:
        filters = {name: properties.pop(name) for name in wire_fields(Filters)}
        match = _object(dict.fromkeys(compat.ProjectMatch._fields, _schema(str | None, named)))
        filters["project"]["anyOf"].insert(0, match | {"additionalProperties": False})
        properties["filters"] = _object(filters) | {"additionalProperties": False}
    if kind is SqlCall:
        properties["query"] = properties["query"] | {"examples": ["SELECT session_id, title FROM sessions"]}
    if kind is IngestRequest:
        properties["events"] |= {"type": "array", "maxItems": MAX_EVENTS, "items": _object(_EVENT, list(_EVENT))}
    envelope = {
        "protocol_version": {"type": "integer", "const": compat.PROTOCOL_VERSION},
        "namespace": {"type": "string", "const": compat.NAMESPACE},
        "scope": _schema(Scope, named),
    }
    required = ["protocol_version", *(name for name, field in fields.items() if field.default is attrs.NOTHING)]
    return _object(envelope | properties, required) | {"additionalProperties": False}


def _schema(kind: Any, named: dict[str, Schema]) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(argument, named) for argument in arguments]}
    if origin in (list, tuple):
        return {"type": "array", "items": _schema(arguments[0], named)}
    if origin is dict:
        return {"type": "object"}
    if not (isinstance(kind, type) and attrs.has(kind)):
        return _SCALARS.get(kind, {})
    if kind.__name__ not in named and kind is not Part:
        fields = wire_fields(kind)
        schema = named[kind.__name__] = _object({}, [name for name, f in fields.items() if f.default is attrs.NOTHING])
        schema["properties"] = {name: _schema(field.type, named) for name, field in fields.items()}
        if kind is Scope:  # replies may grow, while a request is refused for a field that is unknown
            schema["additionalProperties"] = False
        if kind.__doc__:
            schema["description"] = inspect.cleandoc(kind.__doc__)
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _argument(field: "attrs.Attribute[Any]", line: str, named: dict[str, Schema]) -> Schema:
    default = {"default": field.default} if type(field.default) in (str, int, float, bool) else {}
    return _schema(field.type, named) | {"description": line} | default | bounds(field)


def _object(properties: Schema, required: list[str] | None = None) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _failure(status: str) -> Schema:
    return {"description": _FAILURES[status], "content": _json({"$ref": "#/components/schemas/Error"})}
