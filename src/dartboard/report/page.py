"""The report as one HTML page that needs no other file."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from hashlib import sha256
from importlib.resources import files
from math import isfinite, isnan

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from dartboard.report import charts, panels, subjects, tables, wording
from dartboard.report.explanation.files import explained
from dartboard.report.font import hangul_face
from dartboard.report.forward import Forward, forward_section
from dartboard.report.plots import MAX_LINES, plots
from dartboard.report.stored import Stored
from dartboard.spreadsheets import csv_bytes
from dartboard.tracking.server import HOST
from dartboard.tracking.view import MODE
from dartboard.verdicts import Board
from dartboard.verdicts.pairs import paired_view
from dartboard.verdicts.table import leaderboard

MAX_DRAWN = 50
"""Past this many test sets, those without a winner are the first to go without charts."""


def render(boards: list[Board], tests: Sequence[Forward] = ()) -> str:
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
        "subjects": subjects,
        "Stored": Stored,
        "MAX_LINES": MAX_LINES,
        "link": _link,
        "local_port": _local_port,
        "plots": plots,
        "explained": explained,
        "leaderboard": leaderboard,
        "paired_view": paired_view,
        "downloads": _downloads,
        "ruler": _ruler,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.tests["nan"] = isnan
    style, script = (
        (files(__package__) / "templates" / name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    drawn = sorted(range(len(boards)), key=lambda index: not boards[index].winners())[:MAX_DRAWN]
    digest = b64encode(sha256(script.encode()).digest()).decode()
    titles = subjects.titles(boards)
    page = environment.get_template("page.html").render(
        boards=boards,
        forward=[forward_section(test) for test in tests],
        titles=titles,
        stems=_stems(titles),
        drawn=drawn,
        style=style,
        script=script,
        script_hash=digest,
    )
    return page.replace('<style id="hangul">', f'<style id="hangul">{hangul_face(page)}', 1)


def _stems(titles: list[str]) -> list[str]:
    """How the names of each board's downloads begin."""
    stems = [re.sub(r"\W+", "-", title.replace("&", ""))[:80].strip("-") for title in titles]
    counts = Counter(stems)
    return [stem if counts[stem] == 1 else f"{stem}-{number}" for number, stem in enumerate(stems, 1)]


def _link(url: str) -> str:
    """Empty for anything but a web address."""
    return (url if "?" in url else f"{url}?{MODE}") if url.startswith(("http://", "https://")) else ""


def _local_port(board: Board) -> str:
    found = re.match(rf"http://{re.escape(HOST)}:(\d+)", board.leader.runs[0].url)
    return found[1] if found else ""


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
