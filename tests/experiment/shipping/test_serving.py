import io
import json
import shutil
import sys
from pathlib import Path

import mlflow
import numpy as np
import polars as pl
import pytest
from shells import server
from shipped_runs import FILINGS, PRICES, last_fold, trained, write_files

from dartboard.experiment.shipping.runs import predict
from dartboard.tracking import Tracker

OWN_MODEL = """
from sklearn.naive_bayes import GaussianNB

class Shy(GaussianNB):
    def predict_proba(self, X):
        from shy_helpers.shrink import halfway

        return halfway(super().predict_proba(X))
"""


@pytest.fixture
def tracker(tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tracker = Tracker()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracker.uri)
    return tracker


def test_mlflow_loads_and_registers_a_model_of_filings_and_prices(tracker):
    record = trained("dataset=disclosure_down", FILINGS, PRICES, "model=text_market")
    version = mlflow.register_model(f"runs:/{record.run_id}/model", "falls")
    tables = [
        pl.read_parquet(f"{name}.parquet").with_columns(table=pl.lit(name)) for name in ("filings", "prices")
    ]
    expected = predict(record.run_id, "filings.parquet", [PRICES], since="2020-03-01").table
    for uri in (f"runs:/{record.run_id}/model", f"models:/falls/{version.version}"):
        model = mlflow.pyfunc.load_model(uri)
        found = model.predict(pl.concat(tables, how="diagonal").to_pandas(), params={"since": "2020-03-01"})
        assert pl.from_pandas(found).equals(expected)
    assert model.metadata.get_output_schema().input_names() == expected.columns
    assert model.metadata.metadata == {"dartboard_format": 3}
    assert b"scikit-learn==" in record.read("model/requirements.txt")


def test_a_model_of_ones_own_is_served_over_http_away_from_its_workspace(tracker, tmp_path):
    files = {
        "src/shy_model.py": OWN_MODEL,
        "src/shy_helpers/shrink.py": "def halfway(chances):\n    return 0.25 + chances / 2\n",
        "conf/model/shy.yaml": "_target_: shy_model.Shy\n",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    bars = pl.read_parquet("prices.parquet").filter(symbol="990002").with_columns(symbol=pl.lit("000660"))
    bars.write_parquet("prices.parquet")
    record = trained("dataset=direction", PRICES, "model=shy")
    shutil.rmtree("src")
    Path("prices.parquet").unlink()
    (tmp_path / "elsewhere").mkdir()

    command = f"mlflow models serve -m runs:/{record.run_id}/model --env-manager local -h 127.0.0.1 -p"
    with server(command, "elsewhere") as client:
        rows = json.loads(bars.with_columns(pl.col("time").dt.strftime("%Y%m%d").cast(int)).write_json())
        as_json = client.post("/invocations", json={"dataframe_records": rows})
        as_csv = client.post("/invocations", content=bars.write_csv(), headers={"Content-Type": "text/csv"})
        short = client.post("/invocations", json={"dataframe_records": rows[:30]})
    assert as_json.status_code == 200, as_json.text
    assert as_csv.json() == as_json.json()
    both = last_fold(record).join(
        pl.read_json(io.StringIO(json.dumps(as_json.json()["predictions"]))), "sample_id"
    )
    assert both.height == last_fold(record).height
    np.testing.assert_allclose(both["score_right"], both["score"], rtol=1e-12)
    assert short.status_code == 400 and "Too little history" in short.text
