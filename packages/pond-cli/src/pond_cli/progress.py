"""A progress bar that appears, and loads rich, only once there is progress to show."""

from typing import TYPE_CHECKING, Self, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, stage: str, done: int, total: int) -> None:
        bar = self._bar = self._bar or self._start()
        if not bar.tasks or bar.tasks[0].description != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=total or None)
        bar.update(bar.task_ids[0], completed=done, total=total or None)

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(file=self._stream), transient=True, refresh_per_second=5, redirect_stdout=False)
        bar.start()
        return bar
