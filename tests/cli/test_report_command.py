from pathlib import Path

from verdict_runs import predictions, run

from dartboard.cli import main
from dartboard.outputs import Outputs
from dartboard.tracking import Tracker, export_record


def test_report_prints_writes_and_tags_and_an_export_gives_the_same_files(capsys):
    tracker = Tracker()
    assert main(["report"]) == 2 and "no finished run" in capsys.readouterr().err
    for record in (run("skilled", predictions(skill=1)), run("noise", predictions())):
        files = {"evidence.json": record.read("evidence.json")}
        tracker.log(record.name, record.params, Outputs(record.metrics, tags=record.tags, files=files))

    assert main(["report"]) == 0
    assert "skilled (wfv) beats the baseline;" in capsys.readouterr().out
    assert {r.name: r.tags["beats_baseline"] for r in tracker.records()} == {
        "skilled": "true",
        "noise": "false",
    }

    for record in tracker.records():
        export_record(record, ["evidence.json"], Path("results", record.name))
    assert main(["report", "--results", "results", "--out", "보고서"]) == 0
    for name in ("index.html", "leaderboard.csv", "leaderboard.md"):
        assert Path("보고서", name).read_bytes() == Path("report", name).read_bytes()

    assert main(["report", "--port", "5055"]) == 0
    assert "http://127.0.0.1:5055/#/experiments/" in Path("report/leaderboard.csv").read_text("utf-8")
    for left, file in zip((1, 0), list(Path("mlruns").rglob("evidence.json")), strict=True):
        file.unlink()
        capsys.readouterr()
        assert main(["report"]) == (0 if left else 2)
        assert file.parents[1].name in "".join(capsys.readouterr())
