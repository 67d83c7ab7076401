from datetime import timedelta

import pytest
from market_tables import day, filings

from dartboard.errors import DartboardError
from dartboard.labels.events import filing_type, new_events


def kept(table, categories=None):
    events, left_out = new_events(table, categories)
    return [int(number) for number in events["filing_id"]], left_out


def test_corrections_are_no_new_events():
    prefixes = ["", "[기재정정]", "[첨부정정]", " [첨부추가] ", "[발행조건확정]", "(정정)", "[연장결정]"]
    table = filings(*(f"{prefix}유상증자결정" for prefix in prefixes), "기타경영사항(배당 정정 안내)")
    assert kept(table) == ([0, 7], {"correction": 6})


def test_the_same_event_filed_twice_in_a_day_counts_once():
    table = filings(
        {"title": "주요사항보고서(유상증자결정)", "category": "B"},
        {"title": "유상증자결정 "},
        {"title": "유상증자결정", "symbol": "000660"},
        {"title": "유상증자결정", "time": day(1)},
    )
    assert kept(table, ["B", "I"]) == ([0, 2, 3], {"duplicate": 1})
    assert kept(table, "i") == ([1, 2, 3], {"category": 1})


def test_a_repeat_is_judged_by_the_date_and_not_by_hours():
    hours = [17, 19, 24 + 8]
    assert kept(filings(*({"time": day(0) + timedelta(hours=hour)} for hour in hours))) == (
        [0, 2],
        {"duplicate": 1},
    )


def test_bodies_tell_two_events_from_one_that_is_filed_again():
    table = filings(
        {"body": "갑"}, {"body": "을"}, {"body": "갑", "time": day(3)}, {"body": "을", "time": day(30)}
    )
    assert kept(table) == ([0, 1, 3], {"duplicate": 1})


def test_a_list_with_no_categories_is_taken_whole():
    assert kept(filings({"category": None}), ["B"]) == ([0], {})


@pytest.mark.parametrize(
    ("categories", "message"), [(["K"], "A to J"), ([], "A to J"), (["A"], "category: 1")]
)
def test_categories_that_give_nothing_are_refused(categories, message):
    with pytest.raises(DartboardError, match=message):
        new_events(filings("기타"), categories)


def test_a_filings_type_is_its_form():
    types = {
        "[기재정정]주요사항보고서(회사합병결정)": "회사합병결정",
        "현금·현물배당결정 (분기배당)(자회사의 주요경영사항)": "현금ㆍ현물배당결정",
        "영업(잠정)실적(공정공시)": "영업(잠정)실적",
        "투자판단관련주요경영사항(CT-P16(아바스틴) 허가)": "투자판단관련주요경영사항",
    }
    assert filings(*types).select(filing_type()).to_series().to_list() == list(types.values())
