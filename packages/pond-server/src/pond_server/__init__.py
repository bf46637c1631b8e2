"""Pond over MCP and HTTP: decode a request, run it on the caller's part of the archive, encode the response."""

from pond_server.app import create_app
from pond_server.authentication import OpenRoute
from pond_server.callers import caller_archive, caller_warnings, sign_in
from pond_server.failures import Unauthorized, http_status
from pond_server.live import keeping_current
from pond_server.memory import limit_heaps
from pond_server.running import listen, serve_http, serve_stdio, warm_up

__all__ = [
    "OpenRoute",
    "Unauthorized",
    "caller_archive",
    "caller_warnings",
    "create_app",
    "http_status",
    "keeping_current",
    "limit_heaps",
    "listen",
    "serve_http",
    "serve_stdio",
    "sign_in",
    "warm_up",
]
