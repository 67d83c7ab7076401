from types import SimpleNamespace

from dartboard.core.folds import Step
from dartboard.experiment import progress
from dartboard.experiment.progress import Progress, TimeLeft


def job(model, work):
    name = f"{model} {work}"
    return SimpleNamespace(fingerprint=name, name=name, params={"model": model, "dataset": "d"}, work=work)


def test_the_time_left_follows_each_models_pace():
    now = [0.0]
    slow, slower, quick, failing = jobs = [job("net", 100), job("net", 400), job("line", 10), job("line", 20)]
    left = TimeLeft(jobs, lambda: now[0])
    left.start(slow)
    left.start(quick)
    assert str(left) == ""
    now[0] = 1000
    left.advance(slow, 0.25)
    assert str(left) == "at least 2 h 38 min left"  # 475 rows at 40 s each, two at a time.
    now[0] = 1010
    left.end(quick)
    assert left.seconds() == ((2990 + 16000 + 2020) / 2, True)
    left.start(failing)
    left.end(failing, worked=False)
    left.start(slower)
    assert left.seconds() == (16000, True)  # The longest cell cannot be split.
    now[0] = 16950
    assert str(left) == "about 60 s left"


def test_a_log_is_told_the_time_left_in_the_middle_of_a_long_cell(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET", 0)
    monkeypatch.setattr(progress, "LONG", 0)
    with Progress() as shown:
        shown.begin([only := job("net", 100)], 0)
        shown.start(only)
        shown.on_step(only, Step(1, 4, 0.4))
    assert capsys.readouterr().err.splitlines()[-1].startswith("net 100: fold 2 of 4 (about ")
