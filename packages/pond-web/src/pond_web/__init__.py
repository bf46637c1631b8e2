"""Read-only web pages for a Pond archive, and the HTML export that looks like them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.routing import BaseRoute

    from pond_core import ExportResponse

__all__ = ["render_html", "routes"]


def routes() -> "list[BaseRoute]":
    """The pages, for `pond_server.create_app`, which finds them by itself."""
    from pond_web.routing import ROUTES

    return list(ROUTES)


def render_html(export: "ExportResponse") -> str:
    """What `Archive.export` gathered, as one page that runs no script and loads nothing."""
    from pond_web.standalone import standalone_page

    return standalone_page(export)
