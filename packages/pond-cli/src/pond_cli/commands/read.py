"""`pond sessions`, `pond get-session` and `pond get-message`."""

from typing import Any

import click

from pond_cli.app import App
from pond_cli.filters import filter_options, resolved
from pond_cli.options import command, number_option


@command(
    examples=[
        "pond sessions",
        "pond sessions --project . --from-date 2026-03-01",
        "pond sessions --source-agent codex-cli --limit 5 --format json",
    ]
)
@filter_options()
@number_option("--limit", 20, "How many to list.")
@number_option("--offset", 0, "How many to skip.")
def sessions(app: App, limit: int, offset: int, **filters: Any) -> None:
    """List sessions, the last active first."""
    with app.archive() as archive:
        app.emit(archive.sessions(limit=limit, offset=offset, **resolved(app, filters)))


@command(
    "get-session",
    examples=[
        "pond get-session 3f9a",
        "pond get-session 3f9a --from end --show conversation",
        "pond get-session 3f9a --after-message-id 77c1 --limit 100",
    ],
)
@click.argument("id")
@number_option("--limit", 20, "Messages on the page, up to 1000.")
@click.option(
    "--from", "from_", type=click.Choice(["start", "end"]), default="start", help="Read the first page or the last."
)
@click.option("--after-message-id", metavar="ID", help="The page that follows this message.")
@click.option("--before-message-id", metavar="ID", help="The page that leads up to this message.")
@click.option(
    "--show",
    type=click.Choice(["conversation", "activity", "all"]),
    default="activity",
    show_default=True,
    help="What was said; that and the tools; or everything.",
)
def get_session(app: App, id: str, **page: Any) -> None:
    """Read a session, a page at a time.

    ID is a session's id or a unique prefix of it. A message's id opens its session at that message.
    """
    with app.archive() as archive:
        app.emit(archive.get_session(id, **page))


@command(
    "get-message",
    examples=["pond get-message 77c1", "pond get-message 77c1 --session-id 3f9a --context-before 0 --format json"],
)
@click.argument("id")
@click.option("--session-id", metavar="ID", help="The session that holds it, if several do.")
@number_option("--context-before", 3, "Messages of conversation to show before it.")
@number_option("--context-after", 3, "Messages of conversation to show after it.")
@number_option("--offset", 0, "Start this many characters into a long message.")
def get_message(app: App, id: str, **view: Any) -> None:
    """Read one message in full, with its tool input or output, and what was said around it.

    Text shows a long message in pieces; JSON holds it whole.
    """
    with app.archive() as archive:
        app.emit(archive.get_message(id, **view))
