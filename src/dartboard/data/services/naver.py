"""Naver's chart feed: no key, one request a symbol, and a history that is restated after every split."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from dartboard.data.services import spans
from dartboard.data.services.client import Client, Reply, Service, Transient, require_success
from dartboard.data.services.download import BARS, Download, Fetched, progress
from dartboard.data.services.spans import Span
from dartboard.errors import DartboardError

NAVER = Service("naver", "Naver", requests_per_second=4)
MOST_BARS = 3000
OVERLAP = 10
AFTER_MARKET_CLOSE_SINCE = datetime(2026, 9, 14)
PRICES = ["open", "high", "low", "close"]


def fetch_naver(symbols: Sequence[str], path: Path, asked: Span, *, prune: bool = False) -> Fetched:
    """Add the days before today that `path` lacks, and keep each symbol's whole history on one scale."""
    if not symbols:
        raise DartboardError(
            "Naver serves one stock at a time. Name the codes, as in `dartboard fetch krx 005930 000660`, "
            "or set KRX_API_KEY to fetch the whole market from the exchange."
        )
    unknown, cut_short = [], []
    with Client(NAVER) as client, Download(path, NAVER.title, BARS) as download:
        stored = download.rows().partition_by("symbol", as_dict=True)
        closed = asked.before(spans.today_in_seoul())
        for symbol in progress("Naver", "stocks", symbols):
            if not (gaps := download.missing(symbol, closed)):
                continue
            gap, old = Span(gaps[0].start, gaps[-1].end), stored.get((symbol,), pl.DataFrame(schema=BARS))
            new = _history(client, symbol, old, gap)
            if new.is_empty():
                unknown.append(symbol)
                continue
            if new.height >= 0.95 * MOST_BARS and new["time"][0] > gap.start:
                cut_short.append(symbol)
            kept = new.filter(closed.holds_time() | pl.col("time").is_in(old["time"].implode()))
            download.add([symbol], gap, pl.concat([_rescaled(old, new), kept]))
        fetched = download.publish(symbols, asked, pl.col("symbol").is_in(symbols), prune=prune)
    if unknown:
        fetched.notices.append(f"Naver has no prices for {', '.join(unknown)}: mistyped, or delisted.")
    if cut_short:
        fetched.notices.append(
            f"Naver serves only the last {MOST_BARS:,} or so days. Histories cut short: {len(cut_short)}."
        )
    if (fetched.table["time"] >= AFTER_MARKET_CLOSE_SINCE).any():
        fetched.notices.append(
            f"Since {AFTER_MARKET_CLOSE_SINCE:%Y-%m-%d} Naver's close is reportedly the last after-market "
            "trade, which can reflect that evening's filings. Set KRX_API_KEY for the exchange's close."
        )
    return fetched


def _history(client: Client, symbol: str, old: pl.DataFrame, gap: Span) -> pl.DataFrame:
    """Only the latest bars if they agree with the stored ones where they overlap; else all that Naver has."""

    def latest(count: int) -> pl.DataFrame:
        query: dict[str, str | int] = {"symbol": symbol, "timeframe": "day", "count": count, "requestType": 0}
        return client.get("/sise.nhn", query, partial(_parse, symbol))

    if old.height and old["time"][-1] < gap.start:
        count = (spans.today_in_seoul() - old["time"][-1]).days + OVERLAP
        if count < MOST_BARS:
            new = latest(count)
            shared = old.join(new, on="time")
            if shared.height and all(shared[name].equals(shared[f"{name}_right"]) for name in PRICES):
                return new
    return latest(MOST_BARS)


def _rescaled(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Stored bars that Naver no longer serves, put on the scale of `new` by the first day both hold."""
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
    if price == 1:
        return older.clear()
    traded = shared.filter(pl.col("volume") > 0)
    volume = traded["volume_right"][0] / traded["volume"][0] if traded.height else 1.0
    return older.with_columns(pl.col(PRICES) * price, pl.col("volume") * volume)


def _parse(symbol: str, reply: Reply) -> pl.DataFrame:
    require_success(reply)
    if b"<html" in reply.body.lower() or not reply.body.rstrip().endswith(b">"):
        raise Transient("a reply that is not a chart")
    # Only ASCII is needed, so the declared encoding and any stray `&` in the company's name do not matter.
    items = [item.decode().split("|") for item in re.findall(rb'<item\s+data="([^"]*)"', reply.body)]
    rows = [(symbol, datetime.fromisoformat(day), *map(float, numbers)) for day, *numbers in items]
    return pl.DataFrame(rows, schema=BARS, orient="row").sort("time")
