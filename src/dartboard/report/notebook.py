"""How a result or a comparison shows itself: as text, or in a notebook as tables and plots."""

import io
from base64 import b64encode
from collections.abc import Mapping

import polars as pl

from dartboard.metrics import METRICS
from dartboard.report import differences, subjects, tables, wording
from dartboard.report.terminal import print_boards
from dartboard.verdicts import Board

MAX_ROWS = 50


def as_text(boards: list[Board], pairs: pl.DataFrame | None = None) -> str:
    text = io.StringIO()
    print_boards(boards, file=text)
    if pairs is not None:
        print("", *differences.paired(boards, pairs), sep="\n", file=text)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def as_html(boards: list[Board], files: Mapping[str, bytes]) -> str:
    """With the pictures among `files`. It has no style or script that could reach the rest of a notebook."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    pictures = {name: b64encode(content).decode() for name, content in files.items() if name.endswith(".png")}
    return environment.get_template("notebook.html").render(
        boards=boards,
        pictures=pictures,
        say=wording,
        subjects=subjects,
        tables=tables,
        metrics=METRICS,
        most=MAX_ROWS,
    )
