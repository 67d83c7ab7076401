"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from math import isfinite, isnan

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from dartboard.report import charts, panels, tables, wording
from dartboard.report.explanation.files import explained
from dartboard.report.font import hangul_face
from dartboard.report.plots import plots
from dartboard.spreadsheets import csv_bytes
from dartboard.verdicts import Board
from dartboard.verdicts.pairs import paired_view
from dartboard.verdicts.table import leaderboard

MAX_DRAWN = 50
"""Past this many test sets, those without a winner are the first to go without charts."""


def render(boards: list[Board]) -> str:
    """Every value is escaped, and the page's policy lets no script run but its own."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "panels": panels, "tables": tables, "say": wording}
    environment.globals |= {
        "plots": plots,
        "explained": explained,
        "leaderboard": leaderboard,
        "paired_view": paired_view,
        "downloads": _downloads,
        "ruler": _ruler,
    }
    environment.tests["nan"] = isnan
    style, script = (
        (files(__package__) / "templates" / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    drawn = sorted(range(len(boards)), key=lambda index: not boards[index].winners())[:MAX_DRAWN]
    digest = b64encode(sha256(script.encode()).digest()).decode()
    page = environment.get_template("page.html").render(
        boards=boards, drawn=drawn, style=style, script=script, script_hash=digest
    )
    return page.replace('<style id="hangul">', f'<style id="hangul">{hangul_face(page)}', 1)


def _downloads(table: pl.DataFrame, readable: pl.DataFrame | None = None) -> list[tuple[str, str, str]]:
    """A label, a file suffix and a data URL for each format."""
    markdown = tables.markdown_table(table if readable is None else readable).encode()
    formats = ("CSV", "csv", "text/csv", csv_bytes(table)), ("Markdown", "md", "text/markdown", markdown)
    return [
        (label, suffix, f"data:{kind};base64,{b64encode(data).decode()}")
        for label, suffix, kind, data in formats
    ]


def _ruler(board: Board) -> Callable[[float], str]:
    """Places a score along the scale that a board's intervals and baselines share."""
    marks = [
        mark for row in board.rows for mark in (row.score, *row.evidence.interval, row.baselines[row.rival])
    ]
    low, high = (pick(filter(isfinite, marks), default=0.0) for pick in (min, max))
    return lambda score: f"{4 + 92 * (score - low) / (high - low) if high > low else 50:.1f}%"
