from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from market_tables import day, filings, prices
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from dartboard.data.simulation import simulate
from dartboard.datasets.disclosure import build
from dartboard.datasets.source import Data
from dartboard.errors import DartboardError
from dartboard.features import FeatureSet
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.outcome import Outcome
from dartboard.workspace import templates

LEXICON = Lexicon(templates() / "conf" / "lexicon")
CLOSE = FeatureSet(extra={"level": "close"})
BAD, GOOD, ROUTINE = "횡령ㆍ배임혐의발생", "단일판매ㆍ공급계약체결", "주주총회소집결의"


@pytest.mark.parametrize(
    ("kind", "targets", "trainable"),
    [("down", [1, 0, 0], [True, False, True]), ("up", [0, 1, 0], [False, True, True])],
)
def test_lexicon_labels_need_no_prices_and_never_train_on_the_opposite_class(kind, targets, trainable):
    samples = build(Data(filings=filings(BAD, GOOD, ROUTINE)), LEXICON, CLOSE, kind)
    assert samples.table["target"].to_list() == targets
    assert samples.table["trainable"].to_list() == trainable
    assert (samples.headline, samples.baselines, samples.input_kinds) == ("f1", ("constant",), {"text"})
    assert samples.classes == ("Other", kind.capitalize())


def test_outcomes_make_one_sample_per_event_and_count_the_rest():
    table = filings(
        {"title": BAD, "body": "본문"},
        {"title": BAD, "body": "본문"},
        f"[기재정정]{BAD}",
        {"category": "A"},
        {"symbol": "123456"},
        {"time": day(2)},
        {"time": day(4)},
    )
    samples = build(
        Data(filings=table, prices=prices([1000, 1000, 800, 800, 1000])), Outcome(horizon=2), CLOSE
    )
    assert samples.table.select("sample_id", "target", "label_end").rows() == [
        ("0000", 1, day(2)),
        ("0004", None, None),
        ("0005", 0, day(4)),
        ("0006", None, None),
    ]
    assert samples.table["text"][0] == f"{BAD}\n본문"
    reasons = ("category", "correction", "duplicate", "no_prices", "unfinished")
    assert samples.outputs.metrics == {f"left_out_{reason}": 1 for reason in reasons}
    assert (samples.headline, samples.baselines) == (
        "roc_auc",
        ("volatility", "volatility_forecast", "constant"),
    )
    assert samples.outputs.tags["caveat_titles"].startswith("3 of the 4 filings")
    assert "trainable" not in samples.table.columns


def test_a_filing_sees_the_last_bar_up_to_its_date_or_none():
    table = filings(
        {"time": day(-1)},
        {"time": day(1)},
        {"time": day(4) + timedelta(days=2)},
        {"symbol": None, "time": day(5)},
    )
    samples = build(Data(filings=table, prices=prices(range(1000, 1010))), LEXICON, CLOSE)
    np.testing.assert_array_equal(samples.inputs("table", np.arange(4)).ravel(), [np.nan, 1001, 1004, np.nan])


def test_a_plain_function_can_give_the_features():
    def doubled(bars, fundamentals=None):
        return bars.select("symbol", "time", twice=2 * pl.col("close"))

    data = Data(filings=filings({"time": day(1)}), prices=prices([1000, 1100, 1200]))
    assert build(data, LEXICON, doubled).inputs("table", np.arange(1)).tolist() == [[2200]]


def test_the_baseline_is_the_volatility_of_the_last_sixty_days_without_the_split():
    closes = 1000 * np.exp(np.random.default_rng(0).normal(0, 0.02, 100).cumsum())
    returns = closes[1:] / closes[:-1] - 1
    closes[50:] /= 5
    samples = build(Data(filings=filings({"time": day(70)}), prices=prices(closes)), Outcome(), CLOSE)
    expected = np.delete(returns[10:70], 39).std(ddof=1)
    assert samples.table["baseline_volatility_score"][0] == pytest.approx(expected)


def test_later_data_changes_no_earlier_sample():
    market, cut = simulate(n_stocks=30, n_days=300), datetime(2019, 3, 1)
    features = FeatureSet(["chart"], {"market": "market_change"})
    whole, early = (
        build(Data(prices=market.prices, filings=market.filings, end=end), Outcome(), features)
        for end in (None, "2019-03-01")
    )
    known = (whole.table["label_end"] <= cut).arg_true().to_numpy()
    assert len(known) > 10
    assert_frame_equal(whole.table[known].drop("row"), early.table[known].drop("row"))
    np.testing.assert_allclose(
        whole.inputs("sequence", known, 5), early.inputs("sequence", known, 5), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({}, {}, "data.prices"),
        ({"prices": prices([1000] * 30, "000660")}, {}, "share symbols and dates"),
        ({}, {"kind": "sideways"}, "down or up"),
    ],
)
def test_what_cannot_work_is_refused(tables, options, message):
    with pytest.raises(DartboardError, match=message):
        build(Data(filings=filings(BAD), **tables), Outcome(), CLOSE, **options)


def test_real_filings_give_the_reference_figures(real_data):
    data = Data(filings=real_data / "filings" / "list.csv", prices=real_data / "krx" / "daily")
    table = build(data, Outcome()).table.filter(pl.col("known_at").dt.year() >= 2022).drop_nulls()
    assert table["target"].mean() == pytest.approx(0.121, abs=0.01)
    assert roc_auc_score(table["target"], table["baseline_volatility_score"]) == pytest.approx(
        0.692, abs=0.015
    )


def test_a_timed_filing_sees_only_bars_that_had_closed_and_no_label_is_known_before_its_close():
    table = filings(
        *({"title": f"{hour}", "time": day(2) + timedelta(hours=hour)} for hour in (0, 8, 11, 16))
    )
    samples = build(Data(prices=prices([100, 110, 120, 130, 140]), filings=table), Outcome(1), CLOSE)
    assert samples.inputs("table", np.arange(4))[:, 0].tolist() == [120, 110, 110, 120]
    assert samples.table["known_at"].equals(table["time"])
    assert samples.table["label_end"].to_list() == [
        day(number) + timedelta(days=1, seconds=-1) for number in (3, 2, 3, 3)
    ]


def test_a_rule_of_ones_own_that_looks_at_later_prices_is_judged_against_volatility():
    def rule(filings, bars):
        return filings.select("filing_id", label=pl.lit("Down"), label_end=bars["time"][-1])

    samples = build(Data(prices=prices([100, 110, 120]), filings=filings(BAD, GOOD)), rule)
    assert (samples.table["target"].to_list(), samples.baselines[0]) == ([1, 1], "volatility")
