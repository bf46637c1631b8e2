"""A progress bar that appears, and loads rich, only once there is progress to show."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TextIO


@contextmanager
def progress_bar(stream: TextIO) -> Iterator[Callable[[str, int, int], None]]:
    @cache
    def started() -> Any:
        from rich.console import Console
        from rich.progress import Progress

        bar = Progress(console=Console(file=stream), transient=True, refresh_per_second=5, redirect_stdout=False)
        return stack.enter_context(bar)

    def update(stage: str, done: int, total: int) -> None:
        bar = started()
        if not bar.tasks or bar.tasks[0].description != stage:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(stage, total=total or None)
        bar.update(bar.task_ids[0], completed=done, total=total or None)

    with ExitStack() as stack:
        yield update
