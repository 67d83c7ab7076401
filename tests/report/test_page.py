import csv
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browsers import browser_page
from markdown_it import MarkdownIt
from verdict_runs import backtest, boards, predictions, run

from dartboard.errors import DartboardError
from dartboard.report.files import write_report
from dartboard.spreadsheets import csv_bytes
from dartboard.tracking.view import MODE

SCRIPT = '<script>document.title="ran"</script><img src=x onerror=alert(1)> 유상증자결정'
FORMULA = '=HYPERLINK("#A1","감자")'
A4 = round((210 - 2 * 12) / 25.4 * 96)
"""The pixels between its margins."""
MARKDOWN = "a|b *c* [d](e) _f_ <i>"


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
def browser():
    with browser_page() as page:
        page.events = []
        page.on("request", lambda request: request.url.startswith("data:") or page.events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: page.events.append(what))
        yield page


@pytest.fixture
def page(browser, report):
    """Freshly loaded. Whatever a test does, the page may ask for nothing and raise no error."""
    browser.events.clear()
    browser.emulate_media(media="screen")
    browser.set_viewport_size({"width": 1280, "height": 900})
    browser.goto((report / "index.html").as_uri())
    yield browser
    assert all(str(event).startswith("file:") for event in browser.events)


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
    table = predictions(1, 0)
    counts = {"tp": (1, 1), "fp": (0, 1), "tn": (0, 0), "fn": (1, 0)}
    [wfv] = [row for row in rows if (row["model"], row["validation"]) == ("strong", "wfv")]
    for name, (target, said) in counts.items():
        assert float(wfv[name]) == len(table.filter(target=target, prediction=said))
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


def ranks(page):
    return [int(text) for text in page.locator(".leaderboard .rank").all_inner_texts()]


def click_heading(page, name):
    page.locator(".leaderboard thead").get_by_text(name, exact=True).click()


def test_the_first_click_on_a_heading_puts_the_best_first(page):
    click_heading(page, "#")
    click_heading(page, "#")
    assert ranks(page) == [5, 4, 3, 2, 1]
    click_heading(page, "accuracy")
    assert ranks(page) == [1, 2, 3, 4, 5]
    click_heading(page, "accuracy")
    assert ranks(page) == [5, 4, 3, 2, 1]
    for name in ("F1", "95% interval", "corrected p", "verdict", "p against leader"):
        click_heading(page, name)
        assert set(ranks(page)[:2]) == {1, 2}, name
    for _ in range(2):
        click_heading(page, "deflated Sharpe")
        assert ranks(page)[-1] == 5  # It has none.


def test_errors_sort_the_smallest_first_and_boards_name_their_data_and_downloads(page):
    def errors(market, miss):
        table = predictions(market=market).with_columns(
            target="forward_return", baseline_constant_prediction=0.0
        )
        return table.with_columns(prediction=pl.col("target") + miss, score=pl.col("target") + miss)

    records = [
        run(
            f"off_by_{miss}",
            errors(horizon, miss),
            headline="rmse",
            overrides=["data.prices=null"],
            params={"dataset": "volatility", "dataset.horizon": str(horizon), "data.prices": ""}
            | {"data.embedded": "sp500"},
        )
        for horizon in (5, 10)
        for miss in (0.2, 0.1)
    ]
    page.goto(publish(records, "out").absolute().as_uri())
    assert sorted(page.locator("h2").all_inner_texts()) == [
        f"volatility, S&P 500, {horizon} bars ahead" for horizon in (10, 5)
    ]
    assert all("Predicts the realised vol" in text for text in page.locator(".about").all_inner_texts())
    text = page.inner_text("body")
    assert "data.prices=null" not in text and text.count("RWFV is reverse walk-forward") == 1
    names = page.eval_on_selector_all("[download]", "links => links.map(link => link.download)")
    assert len(set(names)) == len(names) >= 8 and "volatility-SP-500-5-bars-ahead-leaderboard.csv" in names
    board = page.locator("section").first
    click_heading(board, "RMSE")
    assert board.locator(".open").all_inner_texts() == ["off_by_0.1", "off_by_0.2"]


def test_a_row_opens_on_its_command_its_link_and_its_own_matrix(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    row = page.locator(".leaderboard > tbody", has_text="weak")
    assert not row.locator(".command").is_visible()
    row.locator(".open").click()
    row.get_by_role("button", name="Copy").click()
    row.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "dartboard run model=weak validation=wfv seed=0"
    assert row.locator("caption").inner_text() == "3. weak (wfv)"
    link = row.get_by_role("link")
    assert link.get_attribute("href").startswith("http://127.0.0.1:5000/#/experiments/")
    page.get_by_label("MLflow's port").fill("5055")
    page.get_by_label("MLflow's port").blur()
    assert link.get_attribute("href") == "http://127.0.0.1:5055/#/experiments/1/runs/0?" + MODE
    assert link.get_attribute("target") == "_blank"


def test_every_row_has_its_own_confusion_matrix(page):
    matrices = page.locator(".matrices .confusion")
    assert [text[:2] for text in matrices.locator("caption").all_inner_texts()] == [
        "1.",
        "2.",
        "3.",
        "4.",
        "5.",
    ]
    table = predictions(-1)
    counts = [len(table.filter(target=true, prediction=said)) for true in (0, 1) for said in (0, 1)]
    assert matrices.last.locator("td[style]").all_inner_texts() == list(map(str, counts))


def test_any_row_can_be_put_in_the_charts(page, records):
    figure = page.locator("figure", has_text="Scores over time")

    def drawn(name):
        """The line's values, as a reader takes them from the axis."""
        levels = figure.locator(".levels text")
        at = [float(level.get_attribute("y")) for level in levels.all()]
        path = figure.locator(".lines path").filter(has=page.get_by_text(name, exact=True)).get_attribute("d")
        points = np.array(re.findall(r"([\d.]+),([\d.]+)", path), float)
        return points[:, 0], np.interp(
            points[:, 1], at[::-1], list(map(float, levels.all_text_contents()))[::-1]
        )

    x, before = drawn("strong (wfv)")
    last = boards(records)[0].rows[-1]
    assert last.name not in figure.locator("figcaption").inner_text()
    click_heading(page, "model")
    page.locator("[data-rank='5'] input").check()
    page.locator("[data-rank='3'] input").uncheck()
    legends = page.locator("figcaption").all_inner_texts()
    assert [last.name in text for text in legends] == [False, True, True, True, True]  # It was not traded.
    assert not any("weak" in text for text in legends)
    assert drawn(last.name)[1] == pytest.approx(last.evidence.alone[0], abs=0.005)
    assert drawn("strong (wfv)")[1] == pytest.approx(before, abs=0.005)
    assert drawn("strong (wfv)")[0] == pytest.approx(x, abs=0.11)
    styles = figure.locator(".lines path").evaluate_all("paths => paths.map(p => getComputedStyle(p).stroke)")
    assert len(set(styles)) == 5
    for box in page.locator(".rank input").all():
        box.uncheck()
    assert figure.locator("figcaption").inner_text() == "constant"


def test_the_grid_switches_between_the_headline_and_f1(page, records):
    cell = page.locator(".heat tr:visible", has_text="weak").locator("td").first
    for name, metric in (("F1", "f1"), ("accuracy", "accuracy")):
        page.locator(".switch").get_by_role("button", name=name).click()
        assert cell.inner_text() == f"{records[2].metrics[metric]:.3f}"
    assert f"{records[2].metrics['f1']:.3f}" != cell.inner_text()


def test_tables_download(page, report):
    def download(name):
        with page.expect_download() as started:
            page.click(f"a[download='direction-{name}']")
        return started.value.path()

    assert download("leaderboard.csv").read_bytes() == (report / "leaderboard.csv").read_bytes()
    assert [row["text"] for row in read_csv(download("mistakes.csv"))] == [SCRIPT, "'" + FORMULA]
    assert download("grid-accuracy.md").read_text("utf-8").startswith("| model | wfv | rwfv |\n| --- |")


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("screen", 1280), ("print", A4)])
def test_no_column_is_cut_off_on_a_phone_a_laptop_or_a4(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for table in page.locator(".leaderboard, .mistakes").all():
        assert table.evaluate("table => table.parentElement.scrollWidth <= table.parentElement.clientWidth")
    badges = [badge.bounding_box() for badge in page.locator(".badge").all()]
    assert len(badges) == 15 and max(box["x"] + box["width"] for box in badges) <= width
    title = page.locator(".mistakes td").first
    assert title.bounding_box()["width"] > 20 * 14  # Twenty Hangul letters a line.


def test_damaged_runs_and_files_are_named_and_block_nothing(page, records):
    def damaged(record, *names):
        return replace(record, read=lambda name: b"PAR1\xff" if name in names else record.read(name))

    explained = replace(records[0], tags=records[0].tags | {"explained": "true"})
    files = ("returns.parquet", "confident_mistakes.csv", "explanation.json")
    found = [damaged(explained, *files), damaged(records[1], "evidence.json"), records[2]]
    page.goto(publish(found, "out").absolute().as_uri())
    notes = page.locator(".damaged").all_inner_texts()
    assert records[1].run_id in notes[0] and [note.split()[0] for note in notes[1:]] == list(files)
    assert "corrected for 3 tries" in page.inner_text(".reason") and ranks(page) == [1, 2]
    assert "still counts as a try" in Path("out/leaderboard.md").read_text("utf-8")
