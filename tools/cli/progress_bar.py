"""A progress bar over whole items, such as clips or videos."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(noun: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield the function that counts one more. The bar shows only on a terminal."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), noun, TimeElapsedColumn()
    # Drawn only when it moves: a drawing thread would get into the times that are being measured.
    bar = Progress(
        *columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal
    )
    with bar:
        task = bar.add_task(noun, total=total)
        yield lambda: bar.update(task, advance=1, refresh=True)
