"""`pond status`."""

from pond_cli.app import App
from pond_cli.options import command


@command(examples=["pond status", "pond status --format json"])
def status(app: App) -> None:
    """Show what the archive holds, which machines write to it, and how fresh it is."""
    from attrs import evolve

    with app.archive() as archive:
        held = archive.status()
        app.emit(held if archive.exists else evolve(held, location=None, size_bytes=None, indices=[]))
