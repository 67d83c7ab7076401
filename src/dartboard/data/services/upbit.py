"""Upbit's candles, timed in UTC: its days start at 09:00 in Seoul, which is midnight UTC."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from dartboard.data.services import spans
from dartboard.data.services.client import RESUME, Client, Reply, Service, Transient, require_success
from dartboard.data.services.download import BARS, Download, Fetched, progress
from dartboard.data.services.spans import Span
from dartboard.errors import DartboardError

UPBIT = Service("upbit", "Upbit", requests_per_second=8)
MINUTES = {"1m": 1, "3m": 3, "5m": 5, "10m": 10, "15m": 15, "30m": 30, "1h": 60, "4h": 240, "1d": 1440}
PAGE = 200
CLOCK_ERROR = timedelta(hours=1)
SCHEMA = pl.Schema({**BARS, "value": pl.Float64()})
FIELDS = {
    "open": "opening_price",
    "high": "high_price",
    "low": "low_price",
    "close": "trade_price",
    "volume": "candle_acc_trade_volume",
    "value": "candle_acc_trade_price",
}


def fetch_upbit(
    markets: Sequence[str], path: Path, asked: Span, *, interval: str = "1d", prune: bool = False
) -> Fetched:
    """Add the closed bars that `path` lacks. A bar that is still forming is never stored."""
    with Client(UPBIT) as client, Download(path, f"Upbit ({interval} bars)", SCHEMA) as download:
        for market in markets:
            now = spans.now()
            with progress(market, "bars") as bar:
                for gap in download.missing(market, asked.before(now)):
                    for complete, bars in _pages(client, market, MINUTES[interval], gap, now):
                        download.add([market], complete, bars)
                        if bars.height:
                            bar.set_postfix_str(f"back to {bars['time'][0]:%Y-%m-%d}", refresh=False)
                            bar.update(bars.height)
        fetched = download.publish(markets, asked, pl.col("symbol").is_in(markets), prune=prune)
    if asked.start != spans.EARLIEST:
        first = fetched.table.group_by("symbol").agg(pl.col("time").min()).sort("symbol")
        late = first.filter(pl.col("symbol").is_in(markets), pl.col("time") >= asked.start + spans.DAY)
        fetched.notices += [
            f"Upbit's history of {name} begins on {day:%Y-%m-%d}." for name, day in late.rows()
        ]
    if absent := sorted(set(markets) - set(fetched.table["symbol"].unique())):
        fetched.notices.append(f"Upbit has no bars in this period for {', '.join(absent)}.")
    return fetched


def _pages(
    client: Client, market: str, minutes: int, gap: Span, now: datetime
) -> Iterator[tuple[Span, pl.DataFrame]]:
    """Walk back through `gap`. Only an empty page ends the history: a short one proves nothing."""
    path = "/v1/candles/days" if minutes == MINUTES["1d"] else f"/v1/candles/minutes/{minutes}"
    length, to = timedelta(minutes=minutes), gap.end
    while to > gap.start:
        count = min(PAGE, math.ceil((to - gap.start) / length))
        query: dict[str, str | int] = {"market": market, "count": count, "to": f"{to.isoformat()}Z"}
        page = client.get(path, query, partial(_parse, client, market, to))
        oldest = max(gap.start, page["time"][0]) if page.height else gap.start
        bars = page.filter(Span(oldest, to).holds_time(), pl.col("time") <= now - length)
        complete = Span(oldest, to)
        if to == gap.end and to > now - CLOCK_ERROR:
            # The last closed bar is asked for again next time, in case this machine's clock runs fast.
            complete = Span(oldest, bars["time"][-1] if bars.height else oldest)
        yield complete, bars
        to = oldest


def _parse(client: Client, market: str, to: datetime, reply: Reply) -> pl.DataFrame:
    if re.search(r"\bsec=0\b", reply.headers.get("Remaining-Req", "")):
        client.pause(1)
    if reply.status == 418:
        raise DartboardError(
            f"this address is blocked for too many requests. Stop other programs that use Upbit, and wait. "
            f"{RESUME} ({reply.outcome})"
        )
    if reply.status == 404:
        raise DartboardError(
            f"there is no market {market}, or it was delisted. Names put the currency first, as in KRW-BTC. "
            f"({reply.outcome})"
        )
    require_success(reply)
    candles = json.loads(reply.body)
    if not isinstance(candles, list):
        raise Transient("a reply that is not a list of candles")
    columns = {
        "symbol": [market] * len(candles),
        "time": [datetime.fromisoformat(candle["candle_date_time_utc"]) for candle in candles],
    } | {name: [float(candle[field]) for candle in candles] for name, field in FIELDS.items()}
    page = pl.DataFrame(columns, schema=SCHEMA).sort("time")
    if page.height and page["time"][0] >= to:
        raise Transient(f"a page that does not go back before {to}")
    return page
