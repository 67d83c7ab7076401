"""Naver's chart feed: no key, one request a symbol, and a history that is restated after every split."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import unescape

import polars as pl

from dartboard.data.services import spans
from dartboard.data.services.client import Client, Reply, Service, Transient, require_success
from dartboard.data.services.download import BARS, Download, Fetched, progress
from dartboard.data.services.spans import Span
from dartboard.errors import DartboardError

NAVER = Service("naver", "Naver", requests_per_second=4)
MOST_BARS = 3000
OVERLAP = 10
LONGEST_CLOSURE = 10 * spans.DAY
AFTER_MARKET_CLOSE_SINCE = datetime(2026, 9, 14)
SCHEMA = pl.Schema({**BARS, "name": pl.String()})
PRICES = ["open", "high", "low", "close"]


class Candles(NamedTuple):
    """The latest bars, and the day on which the stock's history begins, if the reply tells."""

    bars: pl.DataFrame
    origin: datetime | None

    @property
    def whole(self) -> bool:
        if self.origin is None:
            return self.bars.height < 0.9 * MOST_BARS
        return self.bars["time"][0] <= self.origin


def fetch_naver(symbols: Sequence[str], path: Path, asked: Span, *, prune: bool = False) -> Fetched:
    """Add the days before today that `path` lacks, and keep each symbol's whole history on one scale."""
    if not symbols:
        raise DartboardError(
            "Naver serves one stock at a time. Name the codes, as in `dartboard fetch krx 005930 000660`, "
            "or set KRX_API_KEY to fetch the whole market from the exchange."
        )
    unknown, begins, cut_short = [], {}, False
    with Client(NAVER) as client, Download(path, NAVER.title, SCHEMA) as download:
        stored = download.rows().partition_by("symbol", as_dict=True)
        closed = asked.before(spans.today_in_seoul())
        for symbol in progress("Naver", "stocks", symbols):
            if not (gaps := download.missing(symbol, closed)):
                continue
            gap, old = Span(gaps[0].start, gaps[-1].end), stored.get((symbol,), pl.DataFrame(schema=SCHEMA))
            chart = _history(client, symbol, old, gap)
            new = chart.bars
            if new.is_empty():
                unknown.append(symbol)
                continue
            first = min([new["time"][0], *old["time"].head(1)])
            all_there_is = chart.whole and asked.start == spans.EARLIEST
            if first > gap.start + LONGEST_CLOSURE and not all_there_is:
                begins[symbol], cut_short = first, cut_short or not chart.whole
            kept = new.filter(closed.holds_time() | pl.col("time").is_in(old["time"].implode()))
            download.add([symbol], gap, pl.concat([_rescaled(old, new), kept]))
        notice = _beginnings(begins, cut_short)
        fetched = download.publish(
            symbols,
            asked,
            pl.col("symbol").is_in(symbols),
            prune=prune,
            why_empty=notice,
            finish=_one_name_each,
        )
    if unknown:
        fetched.notices.append(f"Naver has no prices for {', '.join(unknown)}: mistyped, or delisted.")
    if notice:
        fetched.notices.append(notice)
    if (fetched.table["time"] >= AFTER_MARKET_CLOSE_SINCE).any():
        fetched.notices.append(
            f"Since {AFTER_MARKET_CLOSE_SINCE:%Y-%m-%d} Naver's close is reportedly the last after-market "
            "trade, which can reflect that evening's filings. Set KRX_API_KEY for the exchange's close."
        )
    return fetched


def _one_name_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Naver gives only today's name, which tells a fund from a stock."""
    return rows.with_columns(pl.col("name").drop_nulls().last().over("symbol"))


def _beginnings(begins: dict[str, datetime], cut_short: bool) -> str:
    """Where the histories that start later than was asked for begin."""
    if not begins:
        return ""
    named = ", ".join(f"{symbol} on {day:%Y-%m-%d}" for symbol, day in list(begins.items())[:5])
    others = f", and {len(begins) - 5:,} more begin late" * (len(begins) > 5)
    limit = f" Naver serves only the last {MOST_BARS:,} or so days." * cut_short
    return f"History begins for {named}{others}.{limit}"


def _history(client: Client, symbol: str, old: pl.DataFrame, gap: Span) -> Candles:
    """Only the latest bars if they agree with the stored ones where they overlap; else all that Naver has."""

    def latest(count: int) -> Candles:
        query: dict[str, str | int] = {"symbol": symbol, "timeframe": "day", "count": count, "requestType": 0}
        return client.get("/sise.nhn", query, partial(_parse, symbol))

    if old.height and old["time"][-1] < gap.start:
        count = (spans.today_in_seoul() - old["time"][-1]).days + OVERLAP
        if count < MOST_BARS:
            new = latest(count)
            shared = old.join(new.bars, on="time")
            if shared.height and all(shared[name].equals(shared[f"{name}_right"]) for name in PRICES):
                return new
    return latest(MOST_BARS)


def _rescaled(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Bars that Naver no longer serves, with prices on the scale of `new`. Volumes are never restated."""
    older = old.filter(pl.col("time") < new["time"][0])
    if older.is_empty():
        return older
    shared = old.join(new, on="time").filter(pl.col("close") > 0).sort("time")
    if shared.is_empty():
        raise DartboardError(
            f"Naver no longer serves any stored day of {old['symbol'][0]}, so a split since then could "
            "not be seen. Fetch to another --out."
        )
    price = shared["close_right"][0] / shared["close"][0]
    return older.clear() if price == 1 else older.with_columns(pl.col(PRICES) * price)


def _parse(symbol: str, reply: Reply) -> Candles:
    require_success(reply)
    if b"<html" in reply.body.lower() or not reply.body.rstrip().endswith(b">"):
        raise Transient("a reply that is not a chart")
    # A company's name can hold a stray `&`, which an XML parser would refuse.
    text = reply.body.decode("cp949", errors="replace")
    items = [item.split("|") for item in re.findall(r'<item\s+data="([^"]*)"', text)]
    rows = [(symbol, datetime.fromisoformat(day), *map(float, numbers)) for day, *numbers in items]
    origin, name = re.search(r'origintime="(\d{8})"', text), re.search(r'\sname="([^"]*)"', text)
    bars = pl.DataFrame(rows, schema=BARS, orient="row").sort("time")
    return Candles(
        bars.with_columns(name=pl.lit(unescape(name[1]) if name else None, pl.String)),
        datetime.fromisoformat(origin[1]) if origin else None,
    )
