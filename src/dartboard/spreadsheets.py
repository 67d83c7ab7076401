"""Tables for spreadsheets."""

import io

import polars as pl
import polars.selectors as cs

# Spreadsheets in Korean and Japanese locales also take the full-width signs as the start of a formula.
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def csv_bytes(frame: pl.DataFrame) -> bytes:
    """CSV with the byte order mark that Excel needs to read Korean text.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers stay as they are.
    """
    text = cs.string(include_categorical=True) | cs.enum()
    safe = frame.with_columns(_as_text(pl.col(name).cast(pl.String)) for name in frame.select(text).columns)
    safe.columns = (
        pl.select(_as_text(pl.lit(pl.Series(frame.columns, dtype=pl.String)))).to_series().to_list()
    )
    buffer = io.BytesIO()
    safe.write_csv(buffer, include_bom=True, datetime_format="%Y-%m-%d %H:%M:%S")
    return buffer.getvalue()


def _as_text(cells: pl.Expr) -> pl.Expr:
    runs = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.when(runs).then(cells.str.replace("^", "'")).otherwise(cells)
