"""`pond verify`."""

from pond_cli.app import App
from pond_cli.options import command
from pond_cli.request_options import request_options
from pond_core import Operations


@command(examples=["pond verify", "pond verify --repair"])
@request_options(Operations.verify)
def verify(app: App, repair: bool) -> int:
    """Read the whole archive, and check its hashes and references. The status is 6 if there is damage."""
    with app.archive(required=True) as archive, app.progress() as progress:
        report = archive.verify(repair=repair, progress=progress)
    app.emit(report)
    return 6 if report.damage else 0
