"""Lists of filings from OpenDART, and their bodies."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from dartboard.data.services import dart_api, spans
from dartboard.data.services.client import MAX_REPLY_BYTES, RESUME, Client, TooLarge, Unavailable
from dartboard.data.services.download import EVERY, Download, Fetched, progress
from dartboard.data.services.journal import Journal
from dartboard.data.services.spans import DAY, Span
from dartboard.errors import DartboardError

CATEGORIES = "ABCDEFGHIJ"
LIST_SETTLES_IN = DAY
BODY_APPEARS_WITHIN = 7 * DAY
LIST_ATTEMPTS = 3
FAILED_BODIES_IN_A_ROW = 3
SCHEMA = pl.Schema(
    (name, pl.Datetime("us") if name == "time" else pl.String())
    for name in ("filing_id", "symbol", "time", "company", "title", "category", "body")
)
KEY = ("filing_id", "category", "symbol")


@dataclass(frozen=True)
class Listing:
    """One paged list to read. `symbols` maps the wanted company codes to stock codes; empty means all."""

    category: str
    span: Span
    symbols: dict[str, str]
    companies: Sequence[str | None] = (None,)

    @property
    def series(self) -> list[str]:
        return [f"{self.category}/{symbol}" for symbol in sorted(set(self.symbols.values())) or [EVERY]]


def fetch_dart(
    symbols: Sequence[str],
    path: Path,
    asked: Span,
    *,
    categories: str = CATEGORIES,
    bodies: bool = False,
    prune: bool = False,
) -> Fetched:
    """Add the filings that `path` lacks, for `symbols` or, given none, every filer.

    Originals and corrections are all kept. Bodies go to `bodies/<receipt number>.zip` beside `path`.
    """
    series = [f"{category}/{symbol}" for category in categories for symbol in symbols or [EVERY]]
    wanted = pl.col("category").is_in(list(categories))
    if symbols:
        wanted &= pl.col("symbol").is_in(symbols)
    with Client(dart_api.DART) as client, Download(path, dart_api.DART.title, SCHEMA, KEY) as download:
        asked, today = download.with_default_start(asked), spans.today_in_seoul()
        listings = _plan(client, download, symbols, categories, asked.before(today + DAY))
        for listing in progress("DART lists", "lists", listings):
            complete = listing.span.before(today - LIST_SETTLES_IN)
            rows = _read(client, download.journal, listing, settled=complete == listing.span)
            download.add(listing.series, complete, rows)
            download.journal.clear_pages()
        fetched = download.publish(series, asked, wanted, prune=prune, finish=_one_row_each)
        if bodies:
            fetched.notices += _fetch_bodies(
                client, download, fetched.table.filter(wanted, asked.holds_time())
            )
    return fetched


def _plan(
    client: Client, download: Download, symbols: Sequence[str], categories: str, span: Span
) -> list[Listing]:
    """Rows do not name their category, so each is asked for apart. A list of all filers spans a month."""
    lacking: dict[tuple[str, Span], list[str]] = {}
    for category in categories:
        for symbol in symbols or [EVERY]:
            for gap in download.missing(f"{category}/{symbol}", span):
                lacking.setdefault((category, gap), []).append(symbol)
    codes = _company_codes(client, symbols) if symbols and lacking else {}
    plan = []
    for (category, gap), names in lacking.items():
        # All filers take about a page a day, which beats a request a company when there are many.
        if not symbols or len(names) > (gap.end - gap.start).days:
            wanted = {code: name for name in names for code in codes.get(name, [])}
            plan += [Listing(category, month, wanted) for month in gap.months()]
        else:
            plan += [Listing(category, gap, dict.fromkeys(codes[name], name), codes[name]) for name in names]
    # Oldest first: the last days are asked for on every run, and must not use up a resumed run's quota.
    return sorted(plan, key=lambda listing: listing.span.start)


def _company_codes(client: Client, symbols: Sequence[str]) -> dict[str, list[str]]:
    codes = dart_api.companies(client)
    if unknown := [symbol for symbol in symbols if symbol not in codes]:
        raise DartboardError(
            f"OpenDART knows no company with the stock code {', '.join(unknown)}. Correct or remove it; "
            "a preferred share's filings are under the common share's code."
        )
    return codes


def _read(client: Client, journal: Journal, listing: Listing, *, settled: bool) -> pl.DataFrame:
    first, last = listing.span.start, listing.span.end - DAY
    query: dict[str, str | int] = {
        "bgn_de": f"{first:%Y%m%d}",
        "end_de": f"{last:%Y%m%d}",
        "pblntf_ty": listing.category,
        "last_reprt_at": "N",
    }
    rows = []
    for company in listing.companies:
        pages = _pages(
            client, journal, {**query, "corp_code": company} if company else query, settled=settled
        )
        for filing_id, day, code, symbol, name, title in (row for page in pages for row in page["rows"]):
            if not listing.symbols or code in listing.symbols:
                stock, time = listing.symbols.get(code, symbol) or None, datetime.fromisoformat(day)
                rows.append((filing_id, stock, time, name, title, listing.category, None))
    return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def _pages(
    client: Client, journal: Journal, query: dict[str, str | int], *, settled: bool
) -> list[dart_api.Page]:
    """Every page of one list. A settled list's pages outlive a kill.

    A list that grows while it is read repeats rows, which is harmless. One that shrinks can slip a row past
    a page's edge, so it is read again.
    """
    for _ in range(LIST_ATTEMPTS):
        pages: list[dart_api.Page] = []
        while not pages or len(pages) < pages[-1]["pages"]:
            request = json.dumps([query, len(pages) + 1])
            if not (page := journal.page(request)):
                page = dart_api.list_page(client, query, len(pages) + 1)
                if settled and page["pages"] > 1:
                    journal.add_page(request, page)
            pages.append(page)
        totals = [page["total"] for page in pages]
        steady = len(set(totals)) == 1 if settled else totals == sorted(totals)
        if steady and sum(len(page["rows"]) for page in pages) >= totals[0]:
            return pages
        journal.clear_pages()
    raise DartboardError(
        f"OpenDART: the list from {query['bgn_de']} to {query['end_de']} in category {query['pblntf_ty']} "
        f"did not add up to its own count in {LIST_ATTEMPTS} readings. {RESUME}"
    )


def _one_row_each(rows: pl.DataFrame) -> pl.DataFrame:
    """A filing listed twice keeps the row with a stock code, then the earlier category."""
    ordered = rows.sort("time", "filing_id", "symbol", "category", nulls_last=True)
    return ordered.unique("filing_id", keep="first", maintain_order=True)


def _fetch_bodies(client: Client, download: Download, filings: pl.DataFrame) -> list[str]:
    """A hidden, empty file records each body that cannot be had, so that it is not asked for again."""
    folder = download.path.parent / "bodies"
    folder.mkdir(exist_ok=True)
    present = {file.name for file in folder.iterdir()}
    outcomes: Counter[str] = Counter()
    lacking = []
    for filing_id, time in filings.select("filing_id", "time").iter_rows():
        names = _body_names(filing_id)
        if known := [outcome for outcome, name in names.items() if name in present]:
            outcomes[known[0]] += 1
        else:
            lacking.append((filing_id, time))
    failed: list[str] = []
    in_a_row = 0
    for filing_id, time in progress("DART bodies", "bodies", lacking):
        try:
            outcomes[_fetch_body(client, download, folder, filing_id, time)] += 1
            in_a_row = 0
        except Unavailable as fault:
            # One broken document must not hold up the rest; several in a row mean that the service is down.
            failed.append(f"The body of {filing_id}: {fault}")
            if (in_a_row := in_a_row + 1) == FAILED_BODIES_IN_A_ROW:
                break
    if failed:
        raise Unavailable(f"{download.path} is complete, but {len(failed)} of its bodies failed. {failed[0]}")
    reasons = {
        "stored": f"in {folder}",
        "absent": "not on DART",
        "oversize": f"over {MAX_REPLY_BYTES >> 20} MiB",
    }
    return [
        "Bodies: " + ", ".join(f"{outcomes[o]:,} {why}" for o, why in reasons.items() if outcomes[o]) + "."
    ]


def _body_names(filing_id: str) -> dict[str, str]:
    return {
        "stored": f"{filing_id}.zip",
        "absent": f".{filing_id}.absent",
        "oversize": f".{filing_id}.oversize",
    }


def _fetch_body(client: Client, download: Download, folder: Path, filing_id: str, time: datetime) -> str:
    try:
        archive = dart_api.document(client, filing_id)
        outcome = "stored" if archive else "absent"
    except TooLarge:
        archive, outcome = None, "oversize"
    if outcome != "absent" or time < spans.today_in_seoul() - BODY_APPEARS_WITHIN:
        download.write(folder / _body_names(filing_id)[outcome], archive or b"")
    return outcome
