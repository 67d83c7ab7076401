from datetime import date

import polars as pl
import pytest
from market_tables import HALT, day, filings, prices

from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.outcome import Outcome
from dartboard.studies import events, labels, plunges, turnover
from dartboard.workspace import templates

LEXICON = Lexicon(templates() / "conf" / "lexicon")
BAD, GOOD, ROUTINE = "횡령ㆍ배임혐의발생", "단일판매ㆍ공급계약체결", "주주총회소집결의"


def panel(*series):
    """Stocks 000001, 000002 and so on."""
    return pl.concat(prices(closes, f"{number:06}") for number, closes in enumerate(series, 1))


def test_plunges_rank_real_falls_and_count_their_filings():
    split, crash, slide, silent = (
        [5000, 5000, 100, 100, 99],
        [1000, 1000, 750, 600, HALT],
        [1000, 900, 800, 800, 800],
        [1000, 700, 490, 343, 343],
    )
    table = filings(
        {"symbol": "000001"},
        {"symbol": "000002", "time": day(2), "category": "B"},
        {"symbol": "000002", "time": day(2), "title": "[기재정정]기타"},
        {"symbol": "000003", "time": day(25)},
    )
    found = plunges.study(
        Data(prices=panel(split, crash, slide, silent), filings=table), spans=[2], top=2
    ).tables
    assert found["fallers"].select("symbol", "start", "fall").rows() == [
        ("000002", date(2021, 1, 5), pytest.approx(-0.4)),
        ("000003", date(2021, 1, 4), pytest.approx(-0.2)),
    ]
    assert found["monthly_filings"].rows() == [(2, date(2021, 1, 1), "B", 1), (2, date(2021, 2, 1), "I", 1)]
    assert found["categories"].select("category", "during_fall", "rate", "rate_all").rows() == [
        ("B", 1, 1 / 4, pytest.approx(1 / 6)),
        ("I", 0, 1 / 4, pytest.approx(2 / 6)),
    ]


def test_label_agreement_stands_beside_the_base_rate_at_each_threshold():
    fall, flat = [1000, 1000, 800], [1000] * 3
    texts = [
        {"title": BAD},
        {"title": BAD},
        {"body": "호조. 파업. 파업."},
        {"title": ROUTINE},
        {"title": GOOD},
    ]
    table = filings(*(text | {"symbol": f"{number:06}"} for number, text in enumerate(texts, 1)))
    data = Data(prices=panel(fall, flat, fall, flat, flat), filings=table)
    found = labels.study(data, LEXICON, Outcome(horizon=2), thresholds=[0.75, 0.5]).tables["agreement"]
    down = found.filter(label="Down", scope="all steps").select(
        "threshold", "filings", "hit_rate", "base_rate"
    )
    assert down.rows() == [(0.5, 3, pytest.approx(2 / 3), 0.4), (0.75, 2, 0.5, 0.4)]
    assert found.filter(label="Down", scope="step 3")["filings"].to_list() == [1, 0]


def test_abnormal_returns_are_summed_over_the_right_days():
    stock, index = [1000, 1000, 1100, 880, 880, 792], [100, 100, 100, 90, 90, 99]
    table = filings({"title": BAD, "time": day(3)}, {"time": day(0)}, {"time": day(5)})
    data = Data(prices=prices(stock), index=prices(index, "KOSPI"), filings=table)
    found = events.study(data, LEXICON, before=2, after=2)
    assert found.tables["by_label"].select("before", "reaction", "after").row(0) == pytest.approx(
        (0.1, -0.1, -0.2)
    )
    assert found.tables["by_day"]["cumulative"].to_list() == pytest.approx([0, 0.1, 0, 0, -0.2])
    assert found.left_out == {"no_prices": 1, "unfinished": 1}
    assert found.outputs().files["by_type.png"].startswith(b"\x89PNG")


def test_an_event_that_crosses_a_split_is_left_out_and_the_split_moves_no_market():
    table = filings({"symbol": "000001", "time": day(2)}, {"symbol": "000002", "time": day(2)})
    data = Data(prices=panel([5000, 5000, 100, 100, 100], [1000] * 5), filings=table)
    found = events.study(data, LEXICON, before=1, after=2)
    assert found.left_out == {"fault": 1}
    assert found.tables["by_day"]["cumulative"].to_list() == [0, 0, 0, 0]


@pytest.mark.parametrize("strength", [0, 1])
def test_the_studies_find_a_planted_effect_and_no_other(strength):
    data = Data(simulation={"strength": strength})
    down = events.study(data, LEXICON).tables["by_label"].row(0, named=True)
    assert (abs(down["after"]) > down["after_margin"]) == bool(strength)
    assert abs(down["before"]) < down["before_margin"]
    agreement = (
        labels.study(data, LEXICON, Outcome()).tables["agreement"].filter(scope="all steps", threshold=0.75)
    )
    assert (agreement["lift"] > agreement["lift_margin"]).to_list() == [bool(strength)] * 2


def test_turnover_takes_a_stocks_volume_in_shares_and_a_coins_in_money():
    stock = prices([100, HALT, 200, 200], market_cap=[1e7, 1e7, 2e7, 2e7])
    coin = prices([50, 50, 50], "BTC", volume=[0, 200, 400], market_cap=[1000] * 3)
    found = turnover.study({"stocks": Data(prices=stock), "coins": Data(prices=coin)})
    assert found.tables["assets"].select("symbol", "days", "mean").rows() == [
        ("BTC", 2, pytest.approx(0.3)),
        ("005930", 1, 0.01),
    ]
    assert found.metrics["ratio"] == pytest.approx(30)


def test_a_reported_market_value_moves_with_the_price_unless_the_prices_were_rescaled():
    reports = pl.DataFrame(
        {"symbol": ["000001", "000002"], "time": day(1), "market_cap": 1e7, "pbr": 2.0, "bps": 50.0}
    )
    data = Data(prices=panel([100, 100, 120], [1000, 1000, 1200]), fundamentals=reports)
    assert turnover.daily_turnover(data)["turnover"].to_list() == pytest.approx(
        [None, 0.01, 0.01, None, None, None]
    )


def test_turnover_says_what_it_lacks():
    with pytest.raises(DartboardError, match="market cap column"):
        turnover.study({"stocks": Data(prices=prices([100, 100]))})


def test_a_plunge_behind_a_halt_counts_in_both_studies():
    halted = [1000, 1000, 1000, 1000, *[HALT] * 5, 300]
    data = Data(
        prices=panel(halted, [1000] * 10),
        index=prices([100] * 10, "KOSPI"),
        filings=filings({"symbol": "000001", "time": day(2)}),
    )
    after = events.study(data, LEXICON, before=1, after=3).tables["by_label"]["after"]
    assert after.to_list() == pytest.approx([-0.7])
    worst = plunges.study(data, spans=[2]).tables["fallers"]
    assert worst.select("start", "end", "fall").row(0) == (day(2).date(), day(9).date(), pytest.approx(-0.7))
