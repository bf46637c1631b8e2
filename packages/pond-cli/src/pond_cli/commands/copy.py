"""`pond copy`."""

import click

from pond_cli.app import App
from pond_cli.options import command


@command(
    examples=[
        "pond copy --to /mnt/backup/sessions.pond",
        "pond copy --from /mnt/backup/sessions.pond",
        "pond copy --from ~/.local/share/pond --to s3://team-bucket/pond",
        "pond copy --to events.jsonl",
    ]
)
@click.option("--from", "origin", metavar="PLACE", help="Where to copy from.  [default: your store]")
@click.option("--to", "destination", metavar="PLACE", help="Where to copy to.  [default: your store]")
@click.option("--include-excluded", is_flag=True, help="Also copy the sessions of excluded projects.")
@click.option("--include-unknown", is_flag=True, help="Also copy those that may be, as their project is unknown.")
def copy(app: App, origin: str | None, destination: str | None, include_excluded: bool, include_unknown: bool) -> int:
    """Copy what is missing from one place to another, checking every byte. Erasures and redactions travel along.

    A PLACE is a store's folder or URL, a .pond backup file, or a .jsonl file of canonical events.
    """
    from pond_core.operations.copy import file_kind

    origin, destination = (None if place in ("@", "local") else place for place in (origin, destination))
    if not (origin or destination):
        raise click.UsageError("Give --from, --to or both.")
    inward = origin is not None and (destination is None or file_kind(origin, app.env) is not None)
    if inward and destination and file_kind(destination, app.env):
        raise click.UsageError("One end of a copy must be a store.")
    app.storage_path = (destination if inward else origin) or app.storage_path
    with app.archive(create=inward, required=not inward) as archive, app.progress() as progress:
        report = archive.copy(
            from_=origin if inward else None,
            to=None if inward else destination,
            include_excluded=include_excluded,
            include_unknown=include_unknown or origin is None,
            progress=progress,
        )
    app.emit(report)
    return 1 if report.problems else 0
