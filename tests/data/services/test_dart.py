from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from stand_in_dart import archive, status
from stand_in_server import Answer

from dartboard.data import read_filings
from dartboard.data.services import client, dart_api
from dartboard.errors import DartboardError

LIST, BODIES = Path("data/dart/filings.parquet"), Path("data/dart/bodies")
JANUARY = "dart --start 2024-01-01 --end 2024-01-31 --categories I"
WEEK = "dart --start 2024-01-01 --end 2024-01-07 --categories B --bodies"


def assert_holds(dart, keep=lambda category, row: True):
    expected = [
        (
            r["rcept_no"],
            r["stock_code"] or None,
            datetime.fromisoformat(r["rcept_dt"]),
            r["report_nm"].strip(),
            c,
        )
        for c, r in dart.filings
        if keep(c, r)
    ]
    stored = pl.read_parquet(LIST).select("filing_id", "symbol", "time", "title", "category").rows()
    assert stored == sorted(expected, key=lambda row: (row[2], row[0]))


def in_january(category, row):
    return category == "I" and row["rcept_dt"] < "20240201"


def test_by_default_every_filing_since_last_year_arrives(dart, fetch):
    fetch("dart")
    assert_holds(dart)
    assert dart.requests[0].query["bgn_de"] == "20230101"
    assert read_filings(LIST).equals(pl.read_parquet(LIST))
    assert pl.Series([request.second for request in dart.requests]).diff().min() > 60 / 1000


def test_named_stocks_are_asked_for_by_company_code_in_one_range(dart, fetch):
    fetch("dart 005930 0126Z0 --start 2024-01-01 --categories b,i")
    assert_holds(dart, lambda category, row: row["stock_code"] in ("005930", "0126Z0"))
    assert {query["corp_code"] for query in dart.asked("list.json")} == {"00126380", "00999001"}
    assert len(dart.asked("list.json")) == 2 * (1 + 2)


def test_many_stocks_over_few_days_are_picked_from_the_whole_list(dart, fetch):
    fetch("dart 005930 000660 0126Z0 --start 2024-06-11 --categories I")
    assert_holds(dart, lambda c, row: c == "I" and row["stock_code"] and row["rcept_dt"] >= "20240611")
    assert len(dart.asked("list.json")) == 1


def test_an_unknown_stock_is_named(dart, fetch):
    with pytest.raises(DartboardError, match=r"stock code 005935\. "):
        fetch("dart 005930 005935")


def test_todays_list_is_read_again_and_settled_days_are_not(dart, fetch):
    fetch("dart --start 2024-05-01 --categories I")
    dart.file(datetime(2024, 6, 12), "I")
    dart.requests.clear()
    fetch("dart --categories I")
    assert [(query["bgn_de"], query["end_de"]) for query in dart.asked("list.json")] == [
        ("20240611", "20240612")
    ]
    assert_holds(dart, lambda category, row: category == "I" and row["rcept_dt"] >= "20240501")


def test_a_list_that_grows_between_pages_loses_and_repeats_nothing(dart, fetch):
    for _ in range(150):
        dart.file(datetime(2024, 6, 12), "I")
    before = list(dart.filings)
    dart.intercept = lambda request: (
        request.query["page_no"] == "2" and not dart.file(datetime(2024, 6, 12), "I")
    )
    fetch("dart --start 2024-06-12 --categories I")
    assert_holds(dart, lambda c, row: c == "I" and row["rcept_dt"] == "20240612" and (c, row) in before)


def test_a_list_that_shrinks_between_a_stop_and_its_resumption_is_read_again(dart, fetch):
    dart.quota = 1
    with pytest.raises(DartboardError, match="quota"):
        fetch(JANUARY)
    dart.filings.remove([filing for filing in dart.filings if in_january(*filing)][-1])
    dart.quota = 100
    fetch(JANUARY)
    assert_holds(dart, in_january)


def test_a_page_that_stays_empty_is_an_error_and_not_a_short_table(dart, fetch):
    dart.intercept = lambda request: request.query["page_no"] == "2" and status("013")
    with pytest.raises(DartboardError, match="did not add up"):
        fetch(JANUARY)
    assert not LIST.exists()


def test_a_quota_of_one_request_a_day_still_finishes(dart, fetch):
    command = "dart --start 2024-01-01 --end 2024-02-29 --categories I"
    for _ in range(3):
        dart.quota = 1
        with pytest.raises(DartboardError, match=r"quota.*run the same command again"):
            fetch(command)
    dart.quota = 1
    fetch(command)
    assert_holds(dart, lambda category, row: category == "I" and row["rcept_dt"] < "20240301")


@pytest.mark.parametrize("code", ["010", "011", "012", "101", "901", "020", "021", "100"])
def test_refusals_stop_at_once(dart, fetch, code):
    dart.faults[0] = status(code, "사유")
    with pytest.raises(DartboardError, match=f"Status {code}: 사유"):
        fetch(JANUARY)
    assert len(dart.requests) == 1


def test_maintenance_and_bad_rows_are_retried(dart, fetch):
    row = dart.filings[1][1] | {"rcept_no": "../../elsewhere"}
    escaping = Answer({"status": "000", "total_count": 1, "total_page": 1, "list": [row]})
    dart.faults = {0: status("800"), 1: status("900"), 2: escaping}
    fetch(JANUARY)
    assert_holds(dart, in_january)


def test_a_filing_listed_in_two_categories_is_one_row(dart, fetch):
    dart.filings.append(("B", dart.filings[1][1]))
    fetch(JANUARY)
    fetch(JANUARY.replace("I", "B"))
    assert pl.read_parquet(LIST).filter(filing_id=dart.filings[1][1]["rcept_no"])["category"].to_list() == [
        "B"
    ]


def test_bodies_join_the_list_and_an_absent_one_is_asked_for_once(dart, fetch, capsys):
    absent = dart.filings[5][1]["rcept_no"]
    dart.no_body.add(absent)
    fetch(WEEK)
    fetch(WEEK)
    assert len(dart.asked("document.xml")) == 7
    assert "Bodies: 6 in data/dart/bodies, 1 not on DART." in capsys.readouterr().out
    for filings in (read_filings(LIST, bodies=BODIES), read_filings(LIST.parent)):
        assert filings.height == 7
        for number, body in filings.select("filing_id", "body").rows():
            assert body == (None if number == absent else f"계약 {number} 체결")


def test_a_new_filings_body_is_asked_for_again(dart, fetch):
    number = dart.filings[-5][1]["rcept_no"]
    dart.no_body.add(number)
    fetch("dart --start 2024-06-12 --categories B --bodies")
    dart.no_body.clear()
    fetch("dart --start 2024-06-12 --categories B --bodies")
    assert [file.name for file in BODIES.iterdir()] == [f"{number}.zip"]


def test_a_quota_spent_on_bodies_stores_no_error_as_a_body(dart, fetch):
    dart.quota = 4
    with pytest.raises(DartboardError, match="quota"):
        fetch(WEEK)
    assert (pl.read_parquet(LIST).height, len(list(BODIES.iterdir()))) == (7, 3)
    dart.quota = 4
    fetch(WEEK)
    assert [file.read_bytes()[:2] for file in BODIES.iterdir()] == [b"PK"] * 7


def test_one_broken_or_huge_body_does_not_hold_up_the_rest(dart, fetch, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 10_000)
    broken, huge = dart.filings[0][1]["rcept_no"], dart.filings[5][1]["rcept_no"]
    answers = {broken: Answer(archive("a.xml", "a")[:-9]), huge: Answer(b"PK" * 6000)}
    dart.intercept = lambda request: answers.get(request.query.get("rcept_no"))
    with pytest.raises(DartboardError, match=f"{broken}.*damaged ZIP"):
        fetch(WEEK)
    assert len(list(BODIES.glob("*.zip"))) == 5
    del answers[broken]
    dart.requests.clear()
    fetch(WEEK)
    assert [query["rcept_no"] for query in dart.asked("document.xml")] == [broken]


def test_an_outage_ends_the_bodies_early(dart, fetch):
    dart.intercept = lambda request: "rcept_no" in request.query and status("800", xml=True)
    with pytest.raises(DartboardError, match="status 800"):
        fetch(WEEK)
    assert len(dart.asked("document.xml")) == 3 * client.ATTEMPTS


def test_a_company_list_past_the_limit_is_refused_unread(dart, fetch, monkeypatch):
    monkeypatch.setattr(dart_api, "MAX_COMPANY_LIST_BYTES", 100)
    with pytest.raises(DartboardError, match="list of companies passes the limit"):
        fetch("dart 005930")
