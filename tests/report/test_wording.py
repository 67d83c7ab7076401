"""What a board says of itself, and its table in a terminal."""

import io
from dataclasses import replace

import pytest
from verdict_runs import backtest, boards, predictions, run

import dartboard
from dartboard.report.subjects import about, titles
from dartboard.report.terminal import print_boards

FILINGS = {"dataset": "mine", "dataset._target_": "dartboard.datasets.disclosure.build", "dataset.kind": "up"}
OUTCOME = {"label": "outcome", "label.horizon": "20", "label.threshold": "0.1", "data.filings": "공시.csv"}


@pytest.fixture(scope="module")
def pair():
    return [run("model", predictions(market=market, days=64)) for market in range(2)]


def with_params(record, params):
    return replace(record, params=record.params | params)


@pytest.mark.parametrize(
    ("params", "title", "words"),
    [
        (
            {"data.embedded": "sp500"},
            "direction, S&P 500",
            "above this one.\nData: real daily bars of the S&P 500",
        ),
        # As release 0.1 logged a run on a file.
        (
            {"data.embedded": "sp500", "data.prices": "a/BTC.csv"},
            "direction, BTC",
            "prices from a/BTC.csv (0, 1, 2).",
        ),
        (
            {"dataset": "plunges", "dataset.fall": "0.07", "dataset.horizon": "1"},
            "plunges, 1 bar ahead",
            "which stocks will lose 7% or more over the next 1 bar.",
        ),
        (
            FILINGS | OUTCOME,
            "mine, 공시, outcome labels, 20 trading days ahead",
            "a stock rises by 10% or more over the next 20 trading days after its filing",
        ),
        (
            FILINGS | OUTCOME | {"label": "own"},
            "mine, 공시, own labels",
            "your own file marks a filing as Up",
        ),
        ({"dataset": "gaps", "dataset._target_": "my.gaps"}, "gaps", "the class of each sample (하락, 상승)"),
    ],
)
def test_a_board_says_what_it_predicts_and_on_which_data(pair, params, title, words):
    found = boards([with_params(pair[0], params)])
    assert titles(found) == [title] and words in about(found[0])


@pytest.mark.parametrize(
    ("key", "ends"),
    [
        ("dataset.horizon", ["5 bars ahead", "10 bars ahead"]),
        ("label.threshold", ["label.threshold=5", "label.threshold=10"]),
        ("model.C", ["test set", "test set"]),
    ],
)
def test_no_two_boards_share_a_title(pair, key, ends):
    found = titles(
        boards([with_params(record, {key: n}) for record, n in zip(pair, ("5", "10"), strict=True)])
    )
    assert len(set(found)) == 2 and all(any(end in title for title in found) for end in ends)


def test_a_result_from_python_describes_itself_too():
    from sklearn.linear_model import Ridge

    samples = dartboard.make_samples("volatility", horizon=3, start="2016")
    text = " ".join(repr(dartboard.evaluate(Ridge(), samples)).split())
    assert text.startswith("volatility, S&P 500, 3 bars ahead Predicts the realised volatility of the next 3")


@pytest.mark.parametrize("encoding", ["cp949", "utf-8"])
def test_long_settings_keep_their_figures_whole_at_80_columns(monkeypatch, encoding):
    monkeypatch.setenv("COLUMNS", "80")
    settings = [
        f"model.{name}=0.001" for name in ("learning_rate", "min_child_weight", "reg_alpha", "subsample")
    ]
    table = predictions(1)
    traded = backtest(table["forward_return"][:320] / 10)
    records = [run("lightgbm", table, overrides=settings, traded=traded), run("릿지", predictions(0.5))]
    records += [run("few", predictions(days=3)), run("leaky", table, chronological=False)]
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    print_boards(found := boards(records), file=file)
    file.seek(0)
    lines = file.read().splitlines()
    assert max(len(line.encode("cp949")) for line in lines if "─" not in line) <= 80
    assert all(any(setting in line for line in lines) for setting in settings)
    [board] = [board for board in found if len(board.rows) == 2]
    header = next(
        line for line in lines[lines.index(titles(found)[found.index(board)]) :] if "verdict" in line
    )
    for row in board.rows:
        [line] = [
            line for line in lines if f"{row.score:.3f}" in line and "beats" in line and " to " in line
        ][:1]
        assert line.encode("cp949").index(b"beats") == header.index("verdict")
