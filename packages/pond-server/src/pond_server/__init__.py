"""Pond over MCP and HTTP: decode a request, run it on the caller's part of the archive, encode the response."""

import lazy_loader

# The names are in `__init__.pyi`. Each is imported on first use, since every sync loads `pond_server.plugin`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
