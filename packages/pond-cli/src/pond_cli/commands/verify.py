"""`pond verify`."""

import click

from pond_cli.app import App
from pond_cli.options import command


@command(examples=["pond verify", "pond verify --repair"])
@click.option("--repair", is_flag=True, help="Move damaged files aside, and rebuild the rows from the originals.")
def verify(app: App, repair: bool) -> int:
    """Read the whole archive, and check its hashes and references. The status is 6 if there is damage."""
    with app.archive(required=True) as archive, app.progress() as progress:
        report = archive.verify(repair=repair, progress=progress)
    app.emit(report)
    return 6 if report.damage else 0
