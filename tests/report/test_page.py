import csv
import io
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from verdict_runs import backtest, boards, predictions, run

from dartboard.errors import DartboardError
from dartboard.report.files import write_report
from dartboard.spreadsheets import csv_bytes

SCRIPT = '<script>document.title="ran"</script><img src=x onerror=alert(1)> 유상증자결정'
FORMULA = '=HYPERLINK("#A1","감자")'
MARKDOWN = "a|b *c* [d](e) _f_ <i>"
FLAGS = ("disable-gpu", "disable-quic", "no-first-run", "disable-sync")
FLAGS += ("disable-background-networking", "disable-component-update")


def traded(seed):
    return backtest(predictions(stocks=1, market=seed)["forward_return"] / 100, market=0.001)


def publish(records, out):
    return write_report(boards(records), Path(out))


def artifacts():
    mistakes = {"text": [SCRIPT, FORMULA], "target": 0, "prediction": 1, "times": 1, "symbol": "005930"}
    return {"confident_mistakes.csv": csv_bytes(pl.DataFrame(mistakes))}


@pytest.fixture(scope="module")
def records():
    tags = {
        "input_filings": "공시.csv (0cc175b9)",
        "git_commit": "b3e201a",
        "git_dirty": "true",
        "caveat_own": SCRIPT,
    }
    cells = [("strong", 1, "wfv"), ("strong", 0.9, "rwfv"), ("weak", 0, "wfv"), (FORMULA, -0.5, "wfv")]
    found = [
        run(
            model,
            predictions(skill, seed),
            validation=scheme,
            tags=tags,
            files=artifacts(),
            traded=traded(seed),
        )
        for seed, (model, skill, scheme) in enumerate(cells)
    ]
    return [
        *found,
        run(MARKDOWN, predictions(-1), overrides=[f"data.texts={SCRIPT}"], url="javascript:alert(1)"),
    ]


@pytest.fixture(scope="module")
def report(records, tmp_path_factory):
    return publish(records, tmp_path_factory.mktemp("report")).parent


@pytest.fixture(scope="module")
def page(report):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in FLAGS])
        page = browser.new_page()
        page.events = []
        page.on("request", lambda request: request.url.startswith("data:") or page.events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: page.events.append(what))
        page.goto((report / "index.html").as_uri())
        yield page


def read_csv(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))


def test_the_csv_has_a_row_per_configuration(report, records):
    rows = read_csv(report / "leaderboard.csv")
    assert [row["model"] for row in rows] == ["strong", "strong", "weak", "'" + FORMULA, MARKDOWN]
    assert [row["beats_baseline"] for row in rows] == ["true", "true", "false", "false", "false"]
    best = next(record for record in records if record.run_id == rows[0]["run_id"])
    for column, metric in {
        "score": "accuracy",
        "low": "accuracy_low",
        "baseline_score": "baseline_accuracy",
    }.items():
        assert float(rows[0][column]) == pytest.approx(best.metrics[metric])
    assert 0 < float(rows[0]["deflated_sharpe"]) < 1 and 0 < float(rows[0]["overfitting_probability"]) < 1
    assert rows[-1]["deflated_sharpe"] == "" and rows[0]["command"] == best.tags["command"]


def test_markdown_keeps_text_as_text(report):
    html = MarkdownIt().enable("table").render((report / "leaderboard.md").read_text("utf-8"))
    assert "<td>a|b *c* [d](e) _f_ &lt;i&gt;</td>" in html and "<script" not in html
    assert "2 of 5 configurations beat the baseline;" in html


def test_the_same_runs_in_any_order_give_the_same_bytes(report, records):
    publish(records[::-1], "again")
    for name in ("index.html", "leaderboard.csv", "leaderboard.md"):
        assert Path("again", name).read_bytes() == (report / name).read_bytes()


def test_degenerate_test_sets_still_make_a_page():
    tables = [
        predictions(days=1, stocks=1),
        predictions(days=3),
        predictions().with_columns(target=0),
        predictions(skill=-1, market=1).with_columns(known_at=None, label_end=None),
        predictions(market=2).with_columns(score=np.nan),
    ]
    text = publish([run("model", table, headline="roc_auc") for table in tables], "out").read_text("utf-8")
    assert "There is no verdict on 3 test sets." in text
    assert "nan" not in text.replace("provenance", "").replace("Provenance", "").split("base64")[0]
    assert [row["beats_baseline"] for row in read_csv("out/leaderboard.csv")] == ["false"] * 5


def test_among_many_test_sets_winners_keep_their_charts(monkeypatch):
    monkeypatch.setattr("dartboard.report.page.MAX_DRAWN", 1)
    records = [
        run("model", predictions(5 if market == 7 else -1, days=64, market=market)) for market in range(20)
    ]
    text = publish(records, "out").read_text("utf-8")
    assert "in 1 of 20 test sets (direction);" in text
    [drawn] = [section for section in text.split("<section")[1:] if "<figure>" in section]
    assert "corrected for 20 tries" in drawn and "model (wfv) beats the baseline;" in drawn


def test_no_runs_and_an_unwritable_folder_are_explained(records):
    with pytest.raises(DartboardError, match="no finished run"):
        publish([], "out")
    Path("taken").touch()
    with pytest.raises(DartboardError, match="choose another --out"):
        publish(records[-1:], "taken")


def test_the_page_opens_with_the_verdict_and_needs_nothing_else(page, report):
    assert re.fullmatch(
        r"2 of 5 configurations beat the baseline; they have no scores to add to; none pays after costs "
        r"\(the best returns [-+][\d.]+%, and the market \+37.7%\)\.",
        page.inner_text("h1"),
    )
    assert page.events == [(report / "index.html").as_uri()]
    charts = [
        "Equity",
        "Scores over time",
        "Lead over the strongest baseline",
        "Precision and recall",
        "Calibration",
    ]
    assert page.locator("figure h3").all_inner_texts() == charts
    assert (
        page.evaluate("[...document.querySelectorAll('.chart .s0')].map(p => p.getBBox().width > 300)")
        == [True] * 5
    )
    assert "b3e201a, with uncommitted changes" in page.inner_text("dl") and "공시.csv" in page.inner_text(
        "dl"
    )


def test_titles_stay_text_and_hangul_has_its_own_font(page):
    assert page.title() == "dartboard report" and page.locator("img, a[href^=javascript]").count() == 0
    assert page.locator(".mistakes td").first.inner_text() == page.inner_text(".caveats li") == SCRIPT
    measure = """async (text) => {
        await document.fonts.load("100px Hangul", text);
        const canvas = document.createElement("canvas").getContext("2d");
        canvas.font = "100px Hangul";
        return canvas.measureText(text).width;
    }"""
    assert page.evaluate(measure, "유상증자") == pytest.approx(4 * 94, abs=1)  # NanumGothic's advance.


def test_the_leaderboard_sorts_and_a_row_opens(page):
    def column(number):
        return page.locator(f".leaderboard tbody tr:first-child td:nth-child({number})").all_inner_texts()

    page.locator(".leaderboard").get_by_role("button", name="accuracy").click()
    assert column(1) == ["5", "4", "3", "2", "1"]
    for _ in range(2):
        page.get_by_role("button", name="deflated Sharpe").click()
        assert column(1)[-1] == "5"  # It has none.
    row = page.locator(".leaderboard tbody", has_text="weak")
    assert not row.locator(".command").is_visible()
    row.get_by_role("button").click()
    assert row.locator(".command").inner_text() == "dartboard run model=weak validation=wfv seed=0"
    assert row.get_by_role("link").get_attribute("href").startswith("http://127.0.0.1:5000/#/experiments/")


def test_tables_download(page, report):
    def download(name):
        with page.expect_download() as started:
            page.click(f"a[download='{name}']")
        return started.value.path()

    assert download("leaderboard.csv").read_bytes() == (report / "leaderboard.csv").read_bytes()
    assert [row["text"] for row in read_csv(download("mistakes.csv"))] == [SCRIPT, "'" + FORMULA]
    assert download("grid.md").read_text("utf-8").startswith("| model | wfv | rwfv |\n| --- |")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
