"""`pond status`."""

from pond_cli.app import App
from pond_cli.options import command


@command(examples=["pond status", "pond status --format json"])
def status(app: App) -> None:
    """Show what the archive holds, which machines write to it, and how fresh it is."""
    with app.archive() as archive:
        app.emit(archive.status())
