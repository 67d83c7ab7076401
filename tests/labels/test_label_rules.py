import polars as pl
import pytest
from market_tables import bars, day, filings, prices

from dartboard.errors import DartboardError
from dartboard.labels.rules import apply_rule

FILINGS = filings(*({"time": day(number)} for number in range(4)))
BARS = bars(prices([1000, 900, 950, 850, 800]))


def next_close(filings, bars):
    moves = bars.select("symbol", "time", move=pl.col("close").diff().shift(-1), end=pl.col("time").shift(-1))
    label = pl.col("move").sign().replace_strict({-1: "Down", 1: "Up"}, default=None)
    return filings.join(moves, on=["symbol", "time"]).select("filing_id", label=label, label_end="end")


@pytest.mark.parametrize("form", [dict, pl.DataFrame, lambda table: pl.DataFrame(table).to_pandas()])
def test_a_rule_needs_only_ids_and_labels_for_the_filings_that_it_knows(form):
    def rule(filings, bars):
        return form(
            {
                "filing_id": filings["filing_id"][1:].reverse().to_list(),
                "label": ["down"] * (len(filings) - 1),
            }
        )

    labels = apply_rule(rule, FILINGS, BARS)
    assert labels["label"].to_list() == [None, "Down", "Down", "Down"]
    assert labels["label_end"].equals(FILINGS["time"])


def test_a_rule_that_looks_at_later_prices_must_say_until_when():
    assert apply_rule(next_close, FILINGS, BARS)["label_end"].to_list() == [day(n) for n in (1, 2, 3, 4)]
    with pytest.raises(DartboardError, match="Return label_end"):
        apply_rule(lambda *tables: next_close(*tables).drop("label_end"), FILINGS, BARS)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table["label"].to_list(), "returned a list"),
        (lambda table: table.drop("filing_id"), "no column filing_id"),
        (lambda table: table.with_columns(label=1), "Give Down, Stay, Up"),
        (lambda table: table.with_columns(filing_id=pl.lit("x")), "no filing has"),
        (lambda table: table.with_columns(filing_id=pl.lit("0000")), "two labels"),
        (lambda table: table.with_columns(label_end=day(0)), "before the filing"),
        (lambda table: table.with_columns(label_end=20), "Give dates"),
    ],
)
def test_what_a_rule_returns_is_checked(edit, message):
    with pytest.raises(DartboardError, match=message):
        apply_rule(lambda *tables: edit(next_close(*tables)), FILINGS, BARS)
