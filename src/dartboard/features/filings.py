"""Filings as inputs of formulas: how many became public by each bar, and in what tone."""

from collections.abc import Callable, Iterable

import polars as pl

from dartboard.errors import DartboardError
from dartboard.features.as_of import FOR_EVER, Table
from dartboard.labels.events import new_events

COUNT, TONE = "filings", "filing_tone"
_TITLED = "filings titled "


def titled(pattern: str) -> str:
    """The name of the input that counts the filings whose title matches."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError:
        raise DartboardError(
            f'{pattern!r} is no regular expression. Write it like "유상증자|전환사채".'
        ) from None
    return _TITLED + pattern


def is_of_filings(name: str) -> bool:
    return name in (COUNT, TONE) or name.startswith(_TITLED)


def filing_totals(filings: pl.DataFrame, names: Iterable[str], lexicon: Callable[..., pl.DataFrame]) -> Table:
    """Each stock's running total of each of these inputs. Corrections and repeats are no news."""
    events = new_events(filings)[0].drop_nulls("symbol")
    if events.is_empty():
        raise DartboardError("The filings have no stock codes to find prices by. Add a column 종목코드.")
    title, amounts = events["title"].str.normalize("NFC"), {}
    for name in sorted(names):
        if name == TONE:
            amounts[name] = lexicon(events)["label"].replace_strict({"Up": 1, "Down": -1}, default=0)
        else:
            pattern = "(?i)" + name.removeprefix(_TITLED) if name != COUNT else ""
            amounts[name] = title.str.contains(pattern) | title.str.replace_all(r"\s", "").str.contains(
                pattern
            )
    # A date alone may mean the day's last second. So dated, the totals run in the order of becoming public.
    time = pl.col("time")
    public = pl.when(time == time.dt.truncate("1d")).then(time.dt.offset_by("1d")).otherwise(time)
    numbered = [values.cast(pl.Float64).alias(str(i)) for i, values in enumerate(amounts.values())]
    rows = events.select("symbol", time=public).hstack(numbered).group_by("symbol", "time").sum()
    rows = rows.sort("symbol", "time").with_columns(pl.exclude("symbol", "time").cum_sum().over("symbol"))
    rows.columns = ["symbol", "time", *amounts]
    return Table(rows, lag_days=0, expiry_days=FOR_EVER, features=(), kind="totals")
