"""`dartboard ui` and the report's links to it, in a browser against MLflow's own UI."""

import socket
from pathlib import Path

import psutil
import pytest
from browsers import browser_page
from shells import server

from dartboard.cli import main
from dartboard.data.embedded import sp500
from dartboard.experiment import run

CLIPPED = """(link) => {
    const text = document.createRange();
    text.selectNodeContents(link);
    return text.getBoundingClientRect().right > link.closest(".ag-cell").getBoundingClientRect().right - 12;
}"""


def test_the_ui_lands_on_the_cells_and_a_run_leads_with_its_verdict_and_scores():
    sp500()[-400:].write_csv("BTC.csv")
    sp500()[-800:-400].write_csv("ETH.csv")
    cells = ["dataset=direction", "data.prices=BTC.csv,ETH.csv", "validation.train_size=100,200"]
    records = run(
        [*cells, "model=gaussian_nb", "store_model=false", "mlflow.experiment=coins"], jobs=1
    ).records
    names = [
        f"gaussian_nb wfv {coin} train_size={n} direction" for coin in ("BTC", "ETH") for n in (100, 200)
    ]
    assert [record.name for record in records] == names

    with server("dartboard ui --port") as client:
        assert client.get("/api/2.0/mlflow/registered-models/search").is_success
        assert "gaussian_nb" in client.get(f"/api/2.0/mlflow/runs/get?run_id={records[0].run_id}").text
        port = client.base_url.port
        children = psutil.Process().children()
        [served] = [child for child in children if str(port) in (child.as_dict(["cmdline"])["cmdline"] or ())]
        assert served.children() == []  # So however it is ended, nothing stays behind.
        assert main(["report"]) == 0
        with browser_page() as page:
            page.goto(str(client.base_url))
            link = page.get_by_role("link", name=names[0])
            link.wait_for()
            page.wait_for_function("document.querySelector('.ag-cell[col-id*=Run]').clientWidth > 250")
            for name in names:
                assert not page.get_by_role("link", name=name).evaluate(CLIPPED)
            row = link.locator("xpath=ancestor::*[@row-index]").get_attribute("row-index")
            shown = {
                "params.`model`": "gaussian_nb",
                "params.`validation`": "wfv",
                "metrics.`f1`": str(records[0].metrics["f1"])[:4],
                "metrics.`accuracy`": str(records[0].metrics["accuracy"])[:4],
                "tags.`verdict`": records[0].tags["verdict"],
            }
            for column, text in shown.items():
                cell = page.locator(f"[row-index='{row}'] [col-id='{column}']")
                box = cell.bounding_box()
                assert cell.inner_text().startswith(text) and box["x"] + box["width"] < 1400
            link.click()
            page.get_by_text("Verdict:").wait_for()
            assert page.get_by_text("Evaluation runs").count() == 0  # The side bar of the GenAI mode.

            page.goto(Path("report/index.html").absolute().as_uri())
            board = page.locator("section", has_text="BTC.csv")
            board.locator("tbody", has_text="train_size=100").locator(".open").click()
            with page.context.expect_page() as opened:
                board.get_by_role("link", name=f"MLflow run {records[0].run_id[:8]}").click()
            assert page.url.startswith("file:")
            page = opened.value
            page.get_by_text(f"It has accuracy {records[0].metrics['accuracy']:.3f} against").wait_for()
            metrics = page.locator("a[href*='model-metrics'], a[href*='/metric']").filter(has_text="_")
            metrics.first.wait_for()
            assert metrics.all_inner_texts()[:3] == ["accuracy_low", "accuracy_high", "baseline_accuracy"]
            text = page.inner_text("body")
            assert "data.prices" in text and "data.embedded" not in text
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("predictions_preview.csv").click()
            page.get_by_text("SP500@2018-05-").first.wait_for()


@pytest.mark.parametrize("port", [None, 70_000])
def test_a_port_that_cannot_be_had_is_named(port, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = port or taken.getsockname()[1]
        assert main(["ui", "--port", str(port)]) == 2
    assert f"Port {port} is taken or not allowed" in capsys.readouterr().err
