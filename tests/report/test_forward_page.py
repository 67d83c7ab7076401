"""A forward test in the terminal and as a page."""

import io
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from lxml import html

from dartboard.metrics import METRICS
from dartboard.report.forward import Forward, forward_page, forward_section, print_forward
from dartboard.verdicts.sequential import Drift, Promise, judge
from dartboard.verdicts.sequential_bets import Pace

TIMES = [datetime(2024, 1, 1) + timedelta(day) for day in range(120)]
PROMISE = Promise(
    METRICS["rank_ic"],
    ["low_volatility"],
    1.0,
    {"days": 365.25, "trading_days": 365.25},
    *(False, False, False, None),
    {
        "beats": {"low_volatility": Pace(0.05, 0.1, 0.3, 1, 500)},
        "pays": dict.fromkeys(("cash", "darts"), Pace(0.005, 0.01, 0.03, 1, 500)),
    },
)


def standing(days):
    """It leads as promised, and loses money."""
    rng, keys = np.random.default_rng(0), pl.DataFrame({"start": TIMES, "end": TIMES, "rows": 10})
    parts = [
        keys.with_columns(
            question=pl.lit(question), hurdle=pl.lit(hurdle), own=0.1, gain=rng.normal(*gain, 120)
        )
        for question, hurdle, *gain in (
            ("beats", "low_volatility", 0.06, 0.1),
            ("pays", "cash", -0.002, 0.01),
            ("pays", "darts", 0.0, 0.01),
        )
    ]
    return judge(pl.concat(part[:days] for part in parts), PROMISE)


@pytest.fixture(scope="module")
def test():
    recordings = pl.DataFrame(
        {"known_at": TIMES[:3], "rows": 10, "hours": [2, 30, 5], "late": [False, True, False]}
    )
    drift = [Drift("<i>거래량</i>", "higher", "median", 9.0, 1.0, 2.0)]
    return Forward("[red]<script>", standing(120), recordings, drift, facts={"model": "<b>"})


def printed(test):
    print_forward(test, text := io.StringIO())
    return " ".join(text.getvalue().split())


def test_the_terminal_and_the_page_say_the_same_and_users_text_stays_text(test):
    page = html.fromstring(forward_page(test))
    for text in (printed(test), " ".join(page.text_content().split())):
        assert "Forward test [red]<script>" in text and "replay" not in text
        assert "beats the baselines, but the record has fallen below what the backtest promised" in text
        assert "10 of 30 recorded rows came late" in text and "2 hours to 5 hours after their close" in text
        assert "<i>거래량</i> has drifted higher: its median is 9, where training saw 1 to 2" in text
    assert page.xpath("//strong/text()") == ["yes", "-", "not yet"] and not page.xpath("//script | //i")
    assert page.xpath("//tbody//td/text()") == ["2024-01-02", "10", "30 hours"]
    assert page.xpath("(//figure)[1]//path/title/text()") == [
        "its 95% band",
        "as in the backtest",
        "darts",
        "record",
    ]


def test_a_replay_says_so_everywhere(test):
    replay = replace(test, replay=True)
    section = html.fromstring(forward_section(replay))
    assert section.tag == "section" and "This is a replay" in section.text_content()
    assert [title[-8:] for title in section.xpath("//figure/h3/text()")] == ["(replay)"] * 3
    assert "In this replay, the model beats" in printed(replay) and "Forward test" not in printed(replay)


@pytest.mark.parametrize("days", [0, 1, 2])
def test_the_first_days(days):
    test = Forward("new", standing(days))
    for text in (printed(test), html.fromstring(forward_page(test)).body.text_content()):
        assert "not yet" in text and "at the backtest's pace" in text
        assert not {"nan", "inf"} & set(text.replace("+", " ").replace(".", " ").split())
