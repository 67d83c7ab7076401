"""Outside signals: read, matched to samples, turned into classes, and judged as a model is."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import dartboard
from dartboard.data.simulation import simulate
from dartboard.errors import DartboardError
from dartboard.spreadsheets import csv_bytes
from dartboard.validation import Holdout, RandomHoldout, WalkForward

FEW = {"darts": 19}


@cache
def market():
    return simulate(n_stocks=12, n_days=420)


@cache
def samples(dataset, **settings):
    tables = {"prices": market().prices} | (
        {"filings": market().filings} if dataset.startswith("disclosure") else {}
    )
    if dataset in ("trading", "forecast", "volatility"):
        tables["symbols"] = ["990002"]
    return dartboard.make_samples(dataset, **tables, **settings).labelled()


def daily():
    return samples("winner_loser", rebalance="daily", horizon=2)


def noise(table, seed=0):
    scores = np.random.default_rng(seed).normal(size=table.height)
    return table.select(date="known_at", symbol="symbol", score=scores)


def stamped(times):
    """For every stock, scores that say which of `times` they are from."""
    stocks = market().prices.select("symbol").unique().sort("symbol").with_row_index()
    rows = pl.DataFrame({"date": times, "number": range(len(times))}).join(stocks, how="cross")
    return rows.select("date", "symbol", score=pl.col("number") + pl.col("index") / 100)


def sources(times, on, **options):
    """By each scored sample's day, the position in `times` of the score that it took."""
    predictions = dartboard.score(stamped(times), on, **options).predictions
    return dict(predictions.select(pl.col("known_at").dt.date(), pl.col("score").cast(int)).unique().rows())


def sessions():
    return market().prices["time"].dt.date().unique().sort().to_list()


def friday():
    return next(day for day in sessions()[100:] if day.weekday() == 4 and day + timedelta(3) in sessions())


def test_a_signal_of_the_test_period_alone_keeps_its_true_ic():
    table = samples("winner_loser").table
    late = table.filter(pl.col("known_at") > pl.col("known_at").median())
    signal = noise(late).with_columns(pl.col("score") * 1e-6 + late["forward_return"] * 2e-6 + 1e3)
    days = late.with_columns(signal["score"]).partition_by("known_at")
    result = dartboard.score(signal, samples("winner_loser"), backtest=FEW)
    expected = np.mean([spearmanr(day["score"], day["forward_return"])[0] for day in days])
    assert result.metrics["rank_ic"] == pytest.approx(expected)
    assert result.metrics["signal_coverage"] == late.height / table.height
    assert result.metrics["signal_coverage_in_period"] == 1
    assert "cannot know how an outside signal was made" in " ".join(repr(result).split())


@pytest.mark.parametrize(
    ("dataset", "model"),
    [
        ("winner_loser", Ridge()),
        ("direction", GaussianNB()),
        ("disclosure_down", LogisticRegression()),
        ("volatility", Ridge()),
        ("forecast", Ridge()),
        ("trading", None),
    ],
)
def test_a_runs_own_predictions_give_its_metrics_and_verdict(dataset, model):
    if model is None:
        signal = noise(samples(dataset).table.tail(200))
        run = dartboard.score(signal, samples(dataset), backtest=FEW)
        assert run.predictions["prediction"].to_list() == (signal["score"] > 0).to_list()
    else:
        run = dartboard.evaluate(model, samples(dataset), WalkForward(), backtest=FEW)
    again = dartboard.score(run.predictions, samples(dataset), backtest=FEW)
    shared = {name: run.metrics[name] for name in again.metrics.keys() & run.metrics.keys()}
    assert {run.task.headline.name, "n_test"} <= shared.keys()
    assert {name: again.metrics[name] for name in shared} == pytest.approx(shared, nan_ok=True)
    assert (repr(again.verdict), again.evidence.beats.identity) == (
        repr(run.verdict),
        run.evidence.beats.identity,
    )


def test_a_signal_is_made_neutral_once():
    on = samples("winner_loser", neutral=("size",))
    first = dartboard.score(noise(on.table), on).predictions
    assert first.group_by("known_at").agg(pl.corr("score", "neutral_size").abs())["score"].max() < 0.05
    assert dartboard.score(first, on).predictions.equals(first)


def test_the_table_of_a_run_that_trained_on_the_future_gets_no_verdict(tmp_path):
    run = dartboard.evaluate(GaussianNB(), samples("direction"), RandomHoldout())
    (tmp_path / "p.parquet").write_bytes(run.outputs().files["predictions.parquet"])
    again = dartboard.score("p.parquet", samples("direction"))
    assert (again.verdict.status, again.metrics["accuracy"]) == ("not_chronological", run.metrics["accuracy"])


def test_each_way_to_hold_a_signal_gives_the_same_predictions():
    long = noise(samples("winner_loser").table)
    series = long.to_pandas().set_index(["date", "symbol"])["score"]
    qlib = series.rename_axis(["datetime", "instrument"]).rename(None)
    wide = series.unstack()
    qlib.to_csv("qlib.csv")
    wide.to_csv("my_signal_scores.csv")
    wide.T.to_csv("by_stock.csv")
    pd.DataFrame({"score": qlib, "label": 1.0}).to_parquet("pred_label.parquet")
    korean = long.select(
        종목코드=pl.col("symbol").cast(int), 일자=pl.col("date").dt.strftime("%Y%m%d"), 점수="score"
    )
    korean.to_pandas().to_csv("신호.csv", sep=";", decimal=",", encoding="cp949", index=False)
    monthly = long.with_columns(pl.col("date").dt.strftime("%Y-%m"))
    files = ["qlib.csv", "my_signal_scores.csv", "by_stock.csv", "pred_label.parquet", "신호.csv"]
    for signal in (
        qlib,
        series.swaplevel(),
        wide,
        wide.assign(memo="checked"),
        long.rename({"score": "mom12"}),
        monthly,
        *files,
    ):
        found = dartboard.score(signal, samples("winner_loser")).predictions
        assert found["score"].to_list() == pytest.approx(long["score"].to_list())
    ranks = long.select("date", "symbol", rank=pl.col("score").rank(descending=True).over("date"))
    found = dartboard.score(ranks, samples("winner_loser"), column="rank", reverse=True).predictions
    assert found.select(pl.col("score").rank().over("known_at")).equals(
        long.select(pl.col("score").rank().over("date"))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename({"score": "a"}).with_columns(b=1.0), "'a', 'b' could each be the score"),
        (lambda t: t.rename({"score": "alpha"}).with_columns(signal=1.0), "could each be the score"),
        (lambda t: t.rename({"score": "rank"}), "could be the best or the worst"),
        (lambda t: t.filter(symbol="990002"), "only one on each date"),
        (
            lambda t: pl.concat(t.with_columns(pl.col("score") * h, horizon=h) for h in (5, 20)),
            "another score",
        ),
        (lambda t: t.drop("score"), "no column holds the score"),
        (lambda t: t.drop("date"), "nothing that says which sample"),
        (lambda t: pl.concat([t, t.head(1).with_columns(score=9.0)]), "another score than the frame, row 0"),
        (lambda t: t.with_columns(symbol=pl.lit("SH") + pl.col("symbol")), "symbols such as 'SH9900"),
        (lambda t: t.with_columns(pl.col("date").dt.offset_by("20y")), "none of its rows is about a sample"),
        (lambda t: t.with_columns(score=float("inf")), "no usable score"),
        (lambda t: t.with_columns(score=float("nan")), "blank scores"),
        (lambda t: t.rename({"score": "answer"}).with_columns(answer=pl.lit("maybe")), "predicts 'maybe'"),
    ],
)
def test_what_is_unclear_is_refused(change, message):
    with pytest.raises(DartboardError, match=message):
        dartboard.score(change(noise(samples("winner_loser").table)), samples("winner_loser"))


def test_a_pickle_is_never_loaded():
    noise(samples("winner_loser").table).to_pandas().to_pickle("pred.pkl")
    with pytest.raises(DartboardError, match="a pickle, which is never loaded"):
        dartboard.score("pred.pkl", samples("winner_loser"))


def test_a_weekends_score_is_traded_at_the_next_open_but_says_nothing_of_fridays_close():
    day, sunday, monday = friday(), friday() + timedelta(2), friday() + timedelta(3)
    assert sources([sunday], daily()) == {day: 0}
    assert sources([sunday], samples("direction")) == {monday: 0}
    assert sources([monday], daily()) == {monday: 0}


def test_a_time_of_day_is_held_against_the_close_in_seoul():
    day, monday = friday(), friday() + timedelta(3)
    at = {hour: datetime(day.year, day.month, day.day, hour) for hour in (5, 8, 15, 18)}
    assert sources([at[8], at[15], at[18]], samples("direction")) == {day: 1, monday: 2}
    assert sources([at[8], at[15], at[18]], daily()) == {day: 2}
    in_utc = pl.Series([at[5], at[8]]).dt.replace_time_zone("UTC")  # 14:00 and 17:00 in Seoul
    assert sources(in_utc, samples("direction")) == {day: 0, monday: 1}


def test_a_days_score_waits_for_the_days_end_among_hourly_bars():
    times = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 9), "1h", eager=True)
    closes = 100 + np.random.default_rng(0).normal(size=len(times)).cumsum()
    hourly = dartboard.make_samples(
        "direction", prices=pl.DataFrame({"symbol": "KRW-BTC", "time": times, "close": closes})
    )
    signal = pl.DataFrame({"date": [date(2024, 1, day) for day in (3, 4, 5)], "score": [3, 4, 5]})
    found = dartboard.score(signal, hourly).predictions
    assert found["known_at"][0] == datetime(2024, 1, 4)
    assert (found["score"] == found["known_at"].dt.day() - 1).all()
    zoned = pl.DataFrame({"time": times.dt.replace_time_zone("UTC"), "score": closes})
    with pytest.raises(DartboardError, match="Set timezone"):
        dartboard.score(zoned, hourly)
    found = dartboard.score(zoned, hourly, timezone="Asia/Seoul").predictions
    assert found.select("known_at", "score").row(0) == (datetime(2024, 1, 1, 9), closes[0])


def test_a_score_lasts_until_the_signals_next_date_and_no_longer():
    days = sessions()
    spoken = [100, 120, 140, 220, 240]
    expected = {
        days[start + age]: number
        for number, (start, life) in enumerate(zip(spoken, [20, 20, 15, 20, 15], strict=True))
        for age in range(life)
    }
    assert sources([days[i] for i in spoken], daily()) == expected
    assert sources([days[i] for i in spoken], daily(), max_age=0) == {
        days[i]: n for n, i in enumerate(spoken)
    }
    month_ends = samples("winner_loser").table["known_at"].dt.date().unique()
    assert sources(days, samples("winner_loser")) == {day: days.index(day) for day in month_ends}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dataset", ["direction", "disclosure_down"])
def test_later_scores_change_no_earlier_prediction(dataset, seed):
    signal = noise(samples("direction").table, seed).with_columns(pl.col("score") + 50)
    cut = signal["date"][1500 + 700 * seed]
    altered = signal.with_columns(pl.col("score") * (1 + (pl.col("date") > cut) * 9))
    before, after = (
        dartboard.score(own, samples(dataset)).predictions.filter(pl.col("known_at") <= cut)
        for own in (signal, altered)
    )
    assert before.select("score", "prediction").equals(after.select("score", "prediction"))
    assert before["prediction"].mean() == pytest.approx(before["target"].mean(), abs=0.15)


def test_a_probability_is_cut_at_a_half_a_signed_score_at_0_and_any_at_its_threshold():
    signed = noise(samples("direction").table).with_columns(pl.col("score") + 0.7)
    for signal, options in (
        (signed, {}),
        (signed.with_columns(pl.col("score") > 0), {}),
        (signed.with_columns(score=1 / (1 + (-pl.col("score")).exp())), {}),
        (signed.with_columns(pl.col("score") + 50), {"threshold": 50}),
        (signed.with_columns(50 - pl.col("score")), {"threshold": 50, "reverse": True}),
    ):
        signal = signal.select("date", "symbol", score=signal[:, -1])
        found = dartboard.score(signal, samples("direction"), **options).predictions
        assert found["prediction"].to_list() == (signed["score"] > 0).to_list()


def test_a_language_models_answers_by_receipt_number_or_text():
    filings = samples("disclosure_down")
    words = np.random.default_rng(0).choice(["Negative.", "**positive**", "neutral", "하락"], len(filings))
    falls = np.isin(words, ["Negative.", "하락"])
    sure = np.random.default_rng(1).uniform(0.5, 1, len(filings))
    table = filings.table.with_columns(label=words, score=sure)
    table.select("label", "score", rcept_no="sample_id").write_ndjson("answers.jsonl")
    found = dartboard.score("answers.jsonl", filings).predictions
    assert found["prediction"].to_list() == falls.tolist()
    assert found["score"].to_list() == pytest.approx(sure * (1.0 * falls - (words == "**positive**")))
    unsure = table.select(rcept_no="sample_id", answer="label", confidence=pl.col("score").shift())
    assert dartboard.score(unsure, filings).predictions["score"].is_finite().all()
    by_text = table.select("symbol", "text", date="known_at", sentiment=sure - 0.75)
    assert dartboard.score(by_text, filings).predictions["score"].to_list() == pytest.approx(0.75 - sure)


def test_several_classes_by_name_or_by_their_probabilities():
    random, classes = np.random.default_rng(0), np.array(["negative", "neutral", "positive"])
    texts = ["".join(random.choice(list("가나다라마바사아자차카타파하"), 12)) for _ in range(150)]
    truth, chances = random.integers(3, size=150), random.dirichlet([1, 1, 1], 150)
    news = dartboard.make_samples("text", texts=pl.DataFrame({"text": texts, "label": classes[truth]}))
    named = pl.DataFrame({"text": texts, "label": classes[truth], "prediction": classes[chances.argmax(1)]})
    scored = pl.DataFrame({"text": texts} | {f"p_{name}": chances[:, i] for i, name in enumerate(classes)})
    for signal in (named.reverse(), scored):
        assert dartboard.score(signal, news).metrics["accuracy"] == np.mean(chances.argmax(1) == truth)
    assert "too_good_to_be_true" in dartboard.score(named.drop("prediction"), news).origin.tags
    with pytest.raises(DartboardError, match="One score cannot choose among 3 classes"):
        dartboard.score(scored.select("text", score="p_neutral"), news)


def test_a_forecast_is_a_price_or_a_return_and_is_never_carried_on():
    one = samples("forecast", horizon=1)
    table = one.table[::2]
    for said in (pl.col("last_close") * 1.01, pl.lit(0.01)):
        found = dartboard.score(table.select(date="known_at", forecast=said), one).predictions
        assert found["prediction"].to_list() == pytest.approx((table["last_close"] * 1.01).to_list())
    with pytest.raises(DartboardError, match="neither prices nor returns"):
        dartboard.score(table.select(date="known_at", forecast=1.5), one)
    with pytest.raises(DartboardError, match=r"Set dataset\.horizon=1"):
        dartboard.score(table.select(date="known_at", forecast=0.01), samples("forecast"))


@pytest.mark.parametrize("dataset", ["trading", "direction", "winner_loser"])
def test_nothing_is_held_while_the_signal_is_silent(dataset):
    on, days = daily() if dataset == "winner_loser" else samples(dataset), sessions()
    signal = stamped([*days[100:150], *days[200:250]]).with_columns(pl.col("score") + 1)
    options = {} if dataset == "winner_loser" else {"threshold": 0}
    returns = dartboard.score(signal, on, backtest=FEW, **options).backtest().returns
    assert (returns.filter(pl.col("time").is_between(days[155], days[200]))["strategy"] == 0).all()
    assert (returns.filter(pl.col("time") > days[200])["strategy"] != 0).mean() > 0.8


def test_a_leak_and_a_picked_subset_are_flagged_and_noise_is_not():
    table = daily().table
    honest = dartboard.score(noise(table), daily())
    assert honest.origin.tags.keys() == {"caveat_signal", "caveat_signal_coverage"}
    for sign in (1, -1):
        leak = noise(table).with_columns(pl.col("score") / 20 + sign * table["forward_return"])
        assert dartboard.score(leak, daily()).origin.tags["too_good_to_be_true"] == "true"
    picked = dartboard.score(noise(table.filter(pl.col("forward_return") > 0)), daily(), backtest=FEW)
    assert picked.metrics["signal_coverage"] == (table["forward_return"] > 0).mean()
    assert "unlike the others" in picked.origin.tags["caveat_signal_subset"]
    assert str(picked.verdict) == "beats the baselines: no; adds to them: no; pays after costs: no"


def test_rows_that_a_model_was_trained_on_are_left_out(tmp_path):
    early = pl.col("date") < friday()
    for mark in (
        early.alias("in_training_period"),
        early.replace_strict({True: "train", False: "test"}).alias("split"),
    ):
        (tmp_path / "scores.csv").write_bytes(csv_bytes(noise(daily().table).with_columns(mark)))
        assert dartboard.score("scores.csv", daily()).predictions["known_at"].min().date() == friday()
    shuffled = noise(daily().table).with_columns(fold=pl.int_range(pl.len()) % 5)
    assert dartboard.score(shuffled, daily()).verdict.status == "not_chronological"


def test_a_constant_score_is_reported_and_picks_no_portfolio():
    from sklearn.dummy import DummyRegressor

    ranked = samples("winner_loser")
    by_date = noise(ranked.table).unique("date").drop("symbol")
    for result in (
        dartboard.score(by_date, ranked, backtest=FEW),
        dartboard.evaluate(DummyRegressor(), ranked, Holdout(), backtest=FEW),
    ):
        assert [result.metrics[name] for name in ("constant_share", "rank_ic", "total_return")] == [1, 0, 0]
        assert "has a constant score" in repr(result)
    assert "constant_share" not in dartboard.score(noise(ranked.table), ranked, backtest=FEW).metrics


def test_results_are_compared_and_blended_on_the_samples_that_they_share():
    table, days = daily().table, sessions()
    signals = [
        noise(table, seed).with_columns(pl.col("score") / 4 + table["forward_return"]) for seed in (1, 2)
    ]
    early, late = (
        signals[0].filter(pl.col("date") <= days[350]),
        signals[1].filter(pl.col("date") >= days[100]),
    )
    results = {name: dartboard.score(own, daily(), backtest=FEW) for name, own in (("a", early), ("b", late))}
    both = early.join(late, ["date", "symbol"]).join(
        table, left_on=["date", "symbol"], right_on=["known_at", "symbol"]
    )
    ranks = (3 * pl.col("score").rank() + pl.col("score_right").rank()).over("date")
    expected = {
        name: np.mean(
            [
                spearmanr(day[column], day["forward_return"])[0]
                for day in both.with_columns(mix=ranks).partition_by("date")
            ]
        )
        for name, column in (("a", "score"), ("b", "score_right"), ("mix", "mix"))
    }
    comparison = dartboard.compare(results | {"mix": dartboard.blend(results, [3, 1])})
    assert dict(comparison.table.select("model", "score").rows()) == pytest.approx(expected)
    assert comparison.table.select("test_samples", "tried").unique().rows() == [(both.height, 3)]
    assert comparison.pairs["lead"].max() == pytest.approx(np.ptp(list(expected.values())))
    assert len(dartboard.compare(results, shared=False).boards) == 2
    with pytest.raises(DartboardError, match="share no test sample"):
        dartboard.blend([results["a"], dartboard.score(early, samples("winner_loser"))])


@pytest.mark.parametrize("dataset", ["direction", "volatility", "forecast", "trading"])
def test_a_blend_averages_what_was_said(dataset):
    on = samples(dataset, horizon=1) if dataset == "forecast" else samples(dataset)
    random, scale = np.random.default_rng(0), 0.01 if dataset == "forecast" else 1
    scores = scale * random.uniform(size=(3, len(on)))
    parts = [dartboard.score(noise(on.table).with_columns(score=own), on) for own in scores]
    blended = dartboard.blend(parts).predictions
    if dataset == "trading":
        assert blended["prediction"].to_list() == ((scores > 0.5).sum(axis=0) >= 2).tolist()
    else:
        assert blended["score"].to_list() == pytest.approx(scores.mean(axis=0))
