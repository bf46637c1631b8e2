"""Pond's four tools in Hermes, over the sources that the operator selects."""

import json
import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from .transports import Http, Stdio

__all__ = ["register"]

_MAX_BYTES = 32_000
_CUT = "\n[Cut at 32 KB. Ask for less, or go on with after_message_id or offset.]"
_SCOPE_KEY = "pond/scope"


def register(ctx: Any) -> None:
    config = _config()
    server = _server(config)
    sources = config.get("sources") or ["hermes"]
    sources = [sources] if isinstance(sources, str) else list(sources)
    scope = None if "*" in sources else {"source_agents": sources}
    for tool in json.loads(Path(__file__).with_name("tools.json").read_bytes()):
        schema = {key: tool[key] for key in ("name", "description", "parameters")}
        ctx.register_tool(
            name=tool["name"], toolset="pond", schema=schema, handler=partial(_handle, server, scope, tool)
        )


def _server(config: dict[str, Any]) -> Http | Stdio:
    if config.get("mode") != "managed" and (url := config.get("url") or os.environ.get("POND_URL")):
        return Http(url, config.get("headers") or {})
    return Stdio(config.get("binaryPath") or "pond", config.get("syncIntervalMinutes", 5))


def _config() -> dict[str, Any]:
    try:
        plugins = import_module("hermes_cli.config").load_config().get("plugins") or {}
    except ImportError:
        return {}
    return dict((plugins.get("entries") or {}).get("pond") or {})


def _handle(server: Http | Stdio, scope: object, tool: dict[str, Any], args: dict[str, Any], **_: object) -> str:
    try:
        params = {"name": tool["name"], "arguments": _bounded(tool, args)}
        reply = server.request("tools/call", params | ({"_meta": {_SCOPE_KEY: scope}} if scope else {}))
        if "error" in reply:
            raise ValueError(reply["error"]["message"])
        result = reply["result"]
        if scope and _SCOPE_KEY not in (result.get("_meta") or {}):
            raise ValueError("this Pond server does not enforce scopes: update it")
        text = "\n".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise ValueError(text)
    except Exception as error:  # whatever the model sent or the server answered, the turn goes on
        return json.dumps({"status": "error", "error": _capped(str(error))}, ensure_ascii=False)
    return json.dumps({"status": "ok", "text": _capped(text)}, ensure_ascii=False)


def _bounded(tool: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Only the arguments that the tool declares, with numbers brought within its bounds."""
    kept = {}
    for name, schema in tool["parameters"]["properties"].items():
        if (value := given.get(name)) in (None, ""):
            continue
        if "maxLength" in schema and len(str(value)) > schema["maxLength"]:
            raise ValueError(f"{name} may have {schema['maxLength']} characters at most")
        kept[name] = min(int(value), schema["maximum"]) if "maximum" in schema else value
    return kept


def _capped(text: str) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= _MAX_BYTES else data[: _MAX_BYTES - len(_CUT)].decode(errors="ignore") + _CUT
