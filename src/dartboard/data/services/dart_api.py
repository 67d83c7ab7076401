"""OpenDART's three endpoints. Its errors come with HTTP 200: as JSON, or as XML in place of a ZIP."""

import io
import json
import re
import zipfile
import zlib
from datetime import datetime
from typing import Any, TypedDict

from lxml import etree

from dartboard.data.services.client import RESUME, Client, Reply, Service, Transient, require_success
from dartboard.errors import DartboardError

# Its server is reported to offer neither TLS 1.3 nor ECDHE, and some builds of Python offer nothing else.
DART = Service(
    "dart", "OpenDART", requests_per_second=10, key_parameter="crtfc_key", more_ciphers="RSA+AESGCM"
)
MAX_PAGES = 10_000
MAX_COMPANY_LIST_BYTES = 128 * 2**20
NOTHING = ("013", "014")
CHECK_KEY = f"Check {DART.key_variable}, and the key's settings at opendart.fss.or.kr."
STOPS = {
    "010": f"the key is not registered. {CHECK_KEY}",
    "011": f"the key is suspended. {CHECK_KEY}",
    "012": f"the key may not be used from this IP address. {CHECK_KEY}",
    "101": f"access was refused. {CHECK_KEY}",
    "901": f"the key's account has expired. {CHECK_KEY}",
    "020": f"today's quota of requests (normally 20,000) is spent. Wait until tomorrow. {RESUME}",
    "021": "the request named too many companies. Check the arguments.",
    "100": "a value in the request was refused. Check the symbols, --start and --end.",
}


class Page(TypedDict):
    """`rows` hold the receipt number and date, company code, stock code, company and title.

    The `rm` flags and `corp_cls` tell of later events, so they are dropped here.
    """

    total: int
    pages: int
    rows: list[list[str]]


def list_page(client: Client, query: dict[str, str | int], number: int) -> Page:
    return client.get("/api/list.json", {**query, "page_no": number, "page_count": 100}, _parse_page)


def document(client: Client, filing_id: str) -> bytes | None:
    """A filing's ZIP as DART serves it, not unpacked; None if DART has no such file."""
    return client.get("/api/document.xml", {"rcept_no": filing_id}, _parse_archive)


def companies(client: Client) -> dict[str, list[str]]:
    """DART's own eight-digit codes, by stock code."""
    return client.get("/api/corpCode.xml", {}, _parse_companies)


def _check(status: str, message: str) -> None:
    if status in STOPS:
        raise DartboardError(f"{STOPS[status]} (Status {status}: {message})")
    if status != "000" and status not in NOTHING:
        raise Transient(f"status {status}, {message}")


def _parse_page(reply: Reply) -> Page:
    require_success(reply)
    answer = json.loads(reply.body)
    _check(answer["status"], answer.get("message", ""))
    if answer["status"] in NOTHING:
        return Page(total=0, pages=0, rows=[])
    page = Page(
        total=int(answer["total_count"]),
        pages=int(answer["total_page"]),
        rows=list(map(_row, answer["list"])),
    )
    if page["pages"] > MAX_PAGES:
        raise DartboardError(f"one list has more than the limit of {MAX_PAGES:,} pages. Ask for fewer days.")
    return page


def _row(row: dict[str, Any]) -> list[str]:
    # The receipt number becomes a file name.
    if not re.fullmatch(r"[0-9]{14}", row["rcept_no"]):
        raise Transient("a receipt number that is not 14 digits")
    day = datetime.fromisoformat(row["rcept_dt"]).isoformat()
    texts = [(row[field] or "").strip() for field in ("corp_code", "stock_code", "corp_name", "report_nm")]
    return [row["rcept_no"], day, *texts]


def _parse_archive(reply: Reply) -> bytes | None:
    require_success(reply)
    if reply.body.startswith(b"PK"):
        if not zipfile.is_zipfile(io.BytesIO(reply.body)):
            raise Transient("a damaged ZIP")
        return reply.body
    text = reply.body[:10_000].decode(errors="replace")
    fields = dict(re.findall(r"<(status|message)>\s*([^<]*?)</", text)) or json.loads(text)
    _check(fields["status"], fields.get("message", ""))
    if fields["status"] not in NOTHING:
        raise Transient("a reply with no ZIP")
    return None


def _parse_companies(reply: Reply) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(_parse_archive(reply) or b"")) as archive:
            [member] = [m for m in archive.infolist() if m.filename.upper().endswith("CORPCODE.XML")]
            if member.file_size > MAX_COMPANY_LIST_BYTES:
                raise DartboardError(
                    f"the list of companies passes the limit of {MAX_COMPANY_LIST_BYTES // 2**20} MiB. "
                    "Fetch without symbols, and choose stocks with data.symbols."
                )
            with archive.open(member) as file:
                for _, entry in etree.iterparse(file, tag="list", recover=True, resolve_entities=False):
                    if symbol := entry.findtext("stock_code", "").strip():
                        codes.setdefault(symbol, []).append(entry.findtext("corp_code").strip())
                    entry.clear()
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError):
        raise Transient("a damaged list of companies") from None
    return codes
