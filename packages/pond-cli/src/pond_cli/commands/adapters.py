"""`pond adapters`."""

from pond_cli.app import App
from pond_cli.options import command


@command(examples=["pond adapters"])
def adapters(app: App) -> None:
    """List the installed adapters, what each can do, and the folders that it reads.

    The configuration can add roots or switch an adapter off, under [adapters.NAME].
    """
    with app.archive(quiet=True) as archive:
        app.emit(archive.adapters())
