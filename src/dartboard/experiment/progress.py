"""What a sweep shows while it works: a bar on a terminal, and a line for each cell that ends."""

from __future__ import annotations

from rich import progress
from rich.console import Console

from dartboard.tracking import Record


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Reading data and checking cells", total=None)
        self._done = self._total = 0

    def __enter__(self) -> Progress:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def note(self, line: str) -> None:
        self._console.print(line)

    def begin(self, pending: int, finished: int) -> None:
        self._total = pending
        self._console.print(
            f"Cells to run: {pending}" + (f" ({finished} already finished)" if finished else "")
        )
        self._bar.update(self._task, description="Training", total=pending)

    def on_fold(self, done: int, total: int) -> None:
        description = f"Fold {min(done + 1, total)} of {total}"
        self._bar.update(self._task, description=description, completed=self._done + done / total)

    def done(self, name: str, record: Record | None) -> None:
        self._done += 1
        outcome = "failed"
        if record is not None:
            metric, nan = record.tags["headline"], float("nan")
            score, baseline = (record.metrics.get(key, nan) for key in (metric, f"baseline_{metric}"))
            outcome = f"{metric} {score:.4g}, baseline {baseline:.4g}"
        self._console.print(f"[{self._done}/{self._total}] {name}: {outcome}")
        self._bar.update(self._task, completed=self._done)
