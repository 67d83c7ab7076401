"""The KRX Open API: one request gives one day of one market, unadjusted."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from dartboard.data.services import spans
from dartboard.data.services.client import RESUME, Client, Reply, Service, Unavailable, require_success
from dartboard.data.services.download import BARS, EVERY, Download, Fetched, progress
from dartboard.data.services.spans import DAY, Span
from dartboard.errors import DartboardError

KRX = Service("krx", "KRX Open API", requests_per_second=5, key_header="AUTH_KEY")
BOARDS = ("/svc/apis/sto/stk_bydd_trd", "/svc/apis/sto/ksq_bydd_trd")
FIRST_DAY = datetime(2010, 1, 4)
BEGINS = f"The KRX Open API's history begins on {FIRST_DAY:%Y-%m-%d}."
# A day with no rows is a holiday or is not published yet. Past this age it must be a holiday.
PUBLISHED_WITHIN = 14 * DAY
# After a capital reduction, the base is 50% to 150% of the last close times the ratio, give or take a tick.
AUCTION = (0.49, 1.51)
QUOTA = "A key is allowed about 10,000 requests a day; if they are spent, go on tomorrow."
LABELS = {"name": "ISU_NM", "board": "MKT_NM"}
SCHEMA = pl.Schema(
    BARS
    | dict.fromkeys(["value", "market_cap", "shares", "base_price"], pl.Float64())
    | dict.fromkeys(LABELS, pl.String())
)
FIELDS = {
    "open": "TDD_OPNPRC",
    "high": "TDD_HGPRC",
    "low": "TDD_LWPRC",
    "close": "TDD_CLSPRC",
    "volume": "ACC_TRDVOL",
    "value": "ACC_TRDVAL",
    "market_cap": "MKTCAP",
    "shares": "LIST_SHRS",
    "change": "CMPPREVDD_PRC",
    "percent": "FLUC_RT",
}


def fetch_krx(symbols: Sequence[str], path: Path, asked: Span, *, prune: bool = False) -> Fetched:
    """Add the days before today that `path` lacks, for `symbols` or, given none, all of KOSPI and KOSDAQ."""
    if asked.end <= FIRST_DAY:
        raise DartboardError(f"{BEGINS} Choose a later --end.")
    too_early = spans.EARLIEST < asked.start < FIRST_DAY
    series = list(symbols) or [EVERY]
    wanted = pl.col("symbol").is_in(symbols) if symbols else pl.col("symbol").is_not_null()
    with Client(KRX) as client, Download(path, KRX.title, SCHEMA) as download:
        asked, today = download.with_default_start(asked), spans.today_in_seoul()
        served = Span(max(asked.start, FIRST_DAY), min(asked.end, today))
        gaps = spans.union(gap for name in series for gap in download.missing(name, served))
        days = [(gap.start, day) for gap in gaps for day in gap.days()]
        for start, day in progress("KRX", "days", days):
            boards = _boards(client, day)
            rows = pl.concat([pl.DataFrame(schema=SCHEMA), *boards]).filter(wanted)
            published = bool(boards) and all(board.height for board in boards)
            # A published day also settles the empty ones before it.
            settled = published or day < today - PUBLISHED_WITHIN
            download.add(series, Span(start, day + DAY if settled else start), rows)
        fetched = download.publish(
            series, asked, wanted, prune=prune, finish=lambda rows: adjusted(rows, _after_hole(download))
        )
    if too_early:
        fetched.notices.append(BEGINS)
    if absent := sorted(set(symbols) - set(fetched.table["symbol"].unique())):
        fetched.notices.append(f"KOSPI and KOSDAQ have no prices in this period for {', '.join(absent)}.")
    return fetched


def adjusted(rows: pl.DataFrame, after_hole: pl.Expr) -> pl.DataFrame:
    """Add `adj_close`, chained forward from each symbol's first bar, so new days never change old ones.

    The exchange sets a day's base price to the last close, restated for any split or issue. When a halt ends
    it may also reset the base by auction. That move is real, so with the share count unchanged nothing is
    adjusted, and after a capital reduction only its ratio.
    `rows` are sorted by symbol and time; `after_hole` marks those whose previous trading day is not stored.
    """
    traded, step, issued = pl.col("volume") > 0, pl.col("step"), pl.col("issued")

    def since_last_trade(values: pl.Expr) -> pl.Expr:
        return values / pl.when(traded).then(values).forward_fill().shift().over("symbol")

    linked = (pl.col("symbol") == pl.col("symbol").shift()) & ~after_hole
    rows = rows.with_columns(
        shares=pl.coalesce("shares", (pl.col("market_cap") / pl.col("close")).round()),
        step=pl.when(linked).then(pl.col("close").shift() / pl.col("base_price")).fill_null(1.0),
    )
    rows = rows.with_columns(issued=since_last_trade(pl.col("shares")), chain=step.cum_prod().over("symbol"))
    reopened = linked & traded & ~traded.shift()
    auction = issued / since_last_trade(pl.col("chain"))
    whole_ratio = (issued * (1 / issued).round() - 1).abs() < 1e-3
    reduced = (issued < 1) & whole_ratio & auction.is_between(*AUCTION)
    step = (
        pl.when(reopened & ((issued - 1).abs() < 1e-3)).then(1.0)
        .when(reopened & reduced).then(step * auction)
        .otherwise(step)
    )  # fmt: skip
    rows = rows.with_columns(step=step).with_columns(chain=pl.col("step").cum_prod().over("symbol"))
    return rows.with_columns(adj_close=pl.col("close") * pl.col("chain")).drop("step", "issued", "chain")


def _after_hole(download: Download) -> pl.Expr:
    """True where days never asked for lie between a row and the one before it."""
    named = [name for name in download.held if name != EVERY]
    owners: dict[Span, list[str]] = {}
    for name in download.held:
        for hole in download.missing(name, Span()):
            owners.setdefault(hole, []).append(name)
    after = pl.lit(False)
    for hole, names in owners.items():
        own = pl.col("symbol").is_in(names) | (~pl.col("symbol").is_in(named) & pl.lit(EVERY in names))
        after |= own & (pl.col("time").shift() < hole.start) & (pl.col("time") >= hole.end)
    return after


def _boards(client: Client, day: datetime) -> list[pl.DataFrame]:
    if day.weekday() >= 5:
        return []
    try:
        return [client.get(board, {"basDd": f"{day:%Y%m%d}"}, partial(_parse, day)) for board in BOARDS]
    except Unavailable as fault:
        raise Unavailable(f"{fault} {QUOTA}") from None


def _parse(day: datetime, reply: Reply) -> pl.DataFrame:
    answer = json.loads(reply.body) if reply.status == 200 else {}
    if reply.status in (401, 403) or str(answer.get("respCode")) == "401":
        raise DartboardError(
            f"the key was refused. Check {KRX.key_variable}, and that the key is approved for the daily "
            f"trading data of both KOSPI and KOSDAQ. {QUOTA} --source naver needs no key. ({reply.outcome})"
        )
    require_success(reply)
    if "OutBlock_1" not in answer and "respCode" in answer:
        raise DartboardError(f"the request was refused. {QUOTA} {RESUME} ({reply.outcome})")
    fields = ["BAS_DD", "ISU_CD", *FIELDS.values(), *LABELS.values()]
    texts = pl.DataFrame(
        {field: [row[field] for row in answer["OutBlock_1"]] for field in fields},
        schema=dict.fromkeys(fields, pl.String()),
    )
    rows = texts.filter(pl.col("BAS_DD").str.replace_all(r"\D", "") == f"{day:%Y%m%d}").select(
        symbol=pl.col("ISU_CD").str.strip_chars(),
        time=pl.lit(day, pl.Datetime("us")),
        **{name: _number(field) for name, field in FIELDS.items()},
        **{name: pl.col(field).str.strip_chars() for name, field in LABELS.items()},
    )
    base = pl.col("close") - pl.col("change")
    # The percentage, given to two decimals, is a second witness to the base price.
    contradicted = ((100 * pl.col("change") / base - pl.col("percent")).abs() > 0.02).fill_null(False)
    rows = rows.with_columns(base_price=pl.when((base > 0) & ~contradicted).then(base))
    return rows.filter(pl.col("close") > 0).select(SCHEMA.names())


def _number(field: str) -> pl.Expr:
    text = pl.col(field).str.strip_chars().str.replace_all(",", "", literal=True)
    return text.replace(["-", ""], None).cast(pl.Float64())
