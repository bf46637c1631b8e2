"""Managing the bearer tokens that a server accepts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from pond_cli.app import App
from pond_cli.options import command, global_options
from pond_cli.scope_options import chosen_scope, scope_options

if TYPE_CHECKING:
    from pond_core import Token


@command(examples=["pond token create --name ci --project-prefix /srv/app --source-agent codex-cli"])
@scope_options
@click.option("--ingest", is_flag=True, help="Let it add sessions, within its scope.")
@click.option("--name", help="What the token is for.")
def create(app: App, ingest: bool, name: str | None, **limits: Sequence[str]) -> None:
    """Make a token and print it, once. With no limits given, it reads everything.

    From the first token on, the store's servers answer nobody over HTTP without one.
    """
    from pond_core import to_json

    scope = chosen_scope(app, **limits)
    with app.archive(create=True) as archive:
        secret, made = archive.tokens.create(scope, ingest=ingest, name=name)
    if app.format == "json":
        return app.print_json({"token": secret} | to_json(made))
    app.print(secret)
    app.note(f"Token {made.id} {_rights(made)}. It is not shown again; send it as `Authorization: Bearer TOKEN`.")


@command("list", examples=["pond token list"])
def list_(app: App) -> None:
    """List the tokens and their rights."""
    with app.archive() as archive:
        tokens = archive.tokens.all()
    if app.format == "json":
        return app.print_json({"tokens": tokens})
    width = max((len(each.name or "") for each in tokens), default=0)
    for each in tokens:
        state = app.style.faint(f"revoked {app.style.time(each.revoked_at)}") if each.revoked_at else _rights(each)
        cells = (app.style.strong(each.id), app.style.time(each.created_at), (each.name or "").ljust(width), state)
        app.print("  ".join(cell for cell in cells if cell))
    if not tokens:
        way_in = app.style.shell("token create")
        app.print(f"There is no token, so a server on loopback answers without one. {way_in} makes one.")


@command(examples=["pond token revoke 3f9a", "pond token revoke ci"])
@click.argument("id")
def revoke(app: App, id: str) -> None:
    """Revoke a token, by its id or its name. Running servers refuse it at once."""
    with app.archive() as archive:
        revoked = archive.tokens.revoke(id)
    if app.format == "json":
        return app.print_json(revoked)
    app.print(f"Revoked token {revoked.id}.")


@command(examples=["pond token reset"])
def reset(app: App) -> None:
    """Forget every token, so that a server on loopback answers without one again."""
    from pond_core.style import counted

    with app.archive() as archive:
        count = archive.tokens.reset()
    if app.format == "json":
        return app.print_json({"forgotten": count})
    app.print(f"Forgot {counted(count, 'token')}. A server on loopback now answers without one.")


token = click.Group(
    "token",
    commands=[create, list_, revoke, reset],
    params=global_options(),
    help="Create, list and revoke the tokens that let others use `pond serve`.",
)


def _rights(token: "Token") -> str:
    scope = token.scope
    projects = " or ".join([*scope.projects, *(f"{prefix} and below" for prefix in scope.project_prefixes)])
    sessions = " or ".join(scope.source_agents) + " sessions" if scope.source_agents else "sessions"
    reach = f"{sessions} in {projects}" if projects else f"all {sessions}"
    return f"reads and adds {reach}" if token.ingest else f"reads {reach}"
