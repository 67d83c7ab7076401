"""A fit is made once, gives what a new one would, and never crosses from other data, settings or code."""

import os
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB

from dartboard.caching import Entry
from dartboard.cli import main
from dartboard.errors import DartboardError
from dartboard.experiment import fingerprint, run, shared_fits
from dartboard.experiment.cell import evaluation_of
from dartboard.experiment.config import Composer, compose_cell
from dartboard.experiment.plan import load_samples, plan
from dartboard.experiment.shared_fits import SharedFits, count_fits
from dartboard.storage import cache_folder, cached_files
from dartboard.validation.fits import Fit, sharing

CELL = ["dataset=direction", "data.start=2017-01-01", "model=noted", "metric=roc_auc"]
BLOCKS = ["validation.start=2018-03-01", "validation.test_size=40"]
NOTED = """
from sklearn.naive_bayes import GaussianNB
from noted_helper import SHIFT

class Noted(GaussianNB):
    costly = True

    def __init__(self, var_smoothing=1e-9, checkpoint=None, class_weight=None):
        super().__init__(var_smoothing=var_smoothing)
        self.checkpoint, self.class_weight = checkpoint, class_weight

    def fit(self, X, y):
        with open("fits.txt", "a") as file:
            print(len(y), file=file)
        return super().fit(X + SHIFT, y)
"""


@pytest.fixture(autouse=True)
def noted(monkeypatch):
    """A costly model of the user's own, which notes each fit in a file."""
    forget()
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/noted.yaml").write_text("_target_: noted.Noted\ncheckpoint: null\n")
    Path("src").mkdir()
    Path("src/noted.py").write_text(NOTED)
    Path("src/noted_helper.py").write_text("SHIFT = 0\n")
    monkeypatch.syspath_prepend("src")


def forget():
    for name in ("noted", "noted_helper"):
        sys.modules.pop(name, None)


def made():
    """How many fits there have been since it was last asked."""
    notes = Path("fits.txt")
    notes.touch()
    count = len(notes.read_text().split())
    notes.unlink()
    return count


@pytest.fixture(scope="module")
def samples():
    import dartboard

    return replace(dartboard.make_samples("direction", start="2017-01-01").labelled(), tune_threshold=True)


def predicted(samples, *overrides, shared=True):
    evaluation = evaluation_of(cell := compose_cell([*CELL, *overrides]), samples)
    with sharing(SharedFits(cell, evaluation) if shared else None):
        return evaluation.combined([fold for fold, _ in evaluation.folds()])


def test_wfv_rwfv_the_threshold_and_one_more_fold_share_fits_with_unchanged_results(samples):
    cells = [
        [*BLOCKS, f"validation={scheme}", f"validation.n_splits={folds}"]
        for scheme, folds in (("wfv", 2), ("rwfv", 2), ("rwfv", 3), ("wfv", 3))
    ]
    alone = [(predicted(samples, *cell, shared=False), made()) for cell in cells]
    together = [(predicted(samples, *cell), made()) for cell in cells]
    for (expected, _), (found, _) in zip(alone, together, strict=True):
        assert_frame_equal(found, expected, check_exact=True)
    assert [count for _, count in alone] == [2, 10, 15, 3]
    first, second, third, fourth = (count for _, count in together)
    # Of each fold's four windows, the whole history is wfv's fit for its threshold. The last fit may be too.
    assert (first, fourth) == (2, 0)
    assert 6 <= second <= 8 and 4 <= third <= 5


def test_a_fit_never_crosses_from_anything_that_could_change_it(samples, monkeypatch):
    def fits(*overrides, on=samples):
        predicted(on, "validation=holdout", *overrides)
        return made()

    assert [fits(), fits(), fits("backtest.fee=0.01", "metric=accuracy")] == [1, 0, 0]
    for setting in ("seed=1", "+model.var_smoothing=0.1", "+model.class_weight=balanced", "scaling=robust"):
        assert fits(setting) == 1, setting

    first, feature = pl.int_range(pl.len()) == 5, samples.feature_names[0]
    for name, other in {
        "target": 1 - pl.col("target"),
        "label_end": pl.col("label_end") + pl.duration(seconds=1),
        "row": pl.col("row") + 1,
    }.items():
        table = samples.table.with_columns(pl.when(first).then(other).otherwise(name).alias(name))
        assert fits(on=replace(samples, table=table)) == 1, name
    assert fits(on=replace(samples, features=samples.features.with_columns(pl.col(feature) * 1.000001))) == 1

    for content, expected in (("a", 1), ("b", 1), ("a", 0)):
        Path("weights.bin").write_text(content)
        os.utime("weights.bin", ns=(0, time.time_ns()))
        assert fits("model.checkpoint=weights.bin") == expected

    hub = Path("hub/models--some--encoder")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    for revision, expected in (("aaa", 1), ("bbb", 1), ("aaa", 0)):
        for path, text in (("refs/main", revision), (f"snapshots/{revision}/config.json", "{}")):
            (hub / path).parent.mkdir(parents=True, exist_ok=True)
            (hub / path).write_text(text)
        assert fits("model.checkpoint=some/encoder") == expected

    for name, other in (("library_versions", {"scikit-learn": "0.1"}), ("package_digest", "edited")):
        with monkeypatch.context() as patch:
            patch.setattr(fingerprint, name, lambda other=other: other)
            assert fits() == 1, name
    with monkeypatch.context() as patch:
        Path("site/indirect-2.0.dist-info").mkdir(parents=True)
        patch.syspath_prepend("site")
        assert fits() == 1

    Path("src/noted_helper.py").write_text("SHIFT = 0  # Only a comment.\n")
    assert fits() == 0
    Path("src/noted_helper.py").write_text("SHIFT = 1\n")
    assert [fits(), fits()] == [1, 1]  # The old code still runs here, and must not pass for the new.
    forget()
    assert [fits(), fits()] == [1, 0]


def test_a_damaged_fit_is_made_again(samples):
    expected = predicted(samples)
    files = sorted((cache_folder() / "fits").iterdir())
    whole = files[0].read_bytes()
    assert made() == len(files) == 4
    for file, damaged in zip(files, (whole[:-99] + b"?" + whole[-98:], whole[:200], b"", whole), strict=True):
        file.write_bytes(damaged)
    assert_frame_equal(predicted(samples), expected)
    assert made() == 4
    predicted(samples)
    assert made() == 0


def test_the_values_used_longest_ago_make_room(monkeypatch):
    monkeypatch.setenv("DARTBOARD_CACHE_GB", "0.0035")
    entries = [Entry.of("fits", f"{number:032x}") for number in range(5)]
    entries[0].path.parent.mkdir(parents=True)
    for number, entry in enumerate(entries[:3]):
        entry.write(bytes(1_000_000))
        os.utime(entry.path, (number, number))
    entries[0].read()
    entries[3].write(bytes(1_000_000))
    entries[4].write(bytes(4_000_000))
    entries[4].write(threading.Lock())
    assert [entry.path.exists() for entry in entries] == [True, False, True, True, False]
    monkeypatch.setenv("DARTBOARD_CACHE_GB", "lots")
    with pytest.raises(DartboardError, match="DARTBOARD_CACHE_GB=lots"):
        run(CELL)


def test_nothing_is_stored_with_no_room_or_no_folder(samples, monkeypatch):
    monkeypatch.setenv("DARTBOARD_CACHE_GB", "0")
    expected = predicted(samples)
    assert not (cache_folder() / "fits").exists()
    monkeypatch.delenv("DARTBOARD_CACHE_GB")
    cache_folder().mkdir(exist_ok=True)
    (cache_folder() / "fits").write_text("in the way")
    assert_frame_equal(predicted(samples), expected)


def test_quick_fits_are_not_stored_and_only_the_first_is_looked_for(samples, monkeypatch):
    looked, digest = [], shared_fits._data_digest
    monkeypatch.setattr(shared_fits, "QUICK", 60)
    monkeypatch.setattr(shared_fits, "_data_digest", lambda fit: looked.append(fit) or digest(fit))
    predicted(samples, "model=gaussian_nb", "validation=rwfv")
    assert len(looked) <= 2 and not list((cache_folder() / "fits").iterdir())
    monkeypatch.setattr(shared_fits, "QUICK", 0)
    predicted(samples, "model=gaussian_nb")
    assert len(list((cache_folder() / "fits").iterdir())) == 8


def test_those_that_want_a_fit_together_make_it_once(samples, monkeypatch):
    cell, calls, make = compose_cell(CELL), [], Fit.make
    evaluation = evaluation_of(cell, samples)
    monkeypatch.setattr(Fit, "make", lambda fit: calls.append(time.sleep(0.2)) or make(fit))
    fit = Fit(GaussianNB(), np.eye(2), np.arange(2))
    threads = [threading.Thread(target=SharedFits(cell, evaluation), args=(fit,)) for _ in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert len(calls) == 1


@pytest.mark.parametrize(
    "overrides",
    [
        [
            "dataset=disclosure_down",
            "model=gaussian_nb",
            "validation=wfv,rwfv",
            "data.simulation.n_stocks=12",
        ],
        ["dataset=forecast", "data.start=2017-01-01", "model=ridge", "validation=wfv,rwfv"],
    ],
)
def test_the_count_is_of_the_fits_that_are_asked_for(overrides, tmp_path):
    jobs, asked = plan(Composer().cells([*overrides, "validation.n_splits=2"]), tmp_path), []
    for job in jobs:
        with sharing(lambda fit: asked.append(fit) or fit.make()):
            list(evaluation_of(job.cell, load_samples(job.samples_file)).folds())
    count = count_fits(jobs)
    assert count.asked == len(asked)
    assert len(set(map(shared_fits._data_digest, asked))) <= count.needed <= count.asked


def test_sweeps_share_and_count_fits_but_force_and_the_audit_make_their_own(capsys):
    def counted(*overrides):
        capsys.readouterr()
        assert main(["run", "-m", "--dry-run", *cell, *overrides]) == 0
        return capsys.readouterr().out.splitlines()[-1]

    cell = [*CELL, *BLOCKS]
    two, three = "validation.n_splits=2", "validation.n_splits=3"
    assert counted(two, "backtest.fee=0,0.01") == "Fits to make: at most 2, of 4 without sharing."
    assert counted(two, "seed=0,1") == "Fits to make: at most 4."
    assert made() == 0
    [record] = run([*cell, two]).records
    assert made() == 2
    assert main(["explain", record.run_id, "--parts", "importance"]) == made() == 0
    assert counted(three) == "Fits to make: at most 1, of 3 without sharing."
    assert counted(three, "--force") == "Fits to make: at most 3."
    run([*cell, two, "backtest.fee=0,0.01"], force=True, jobs=1)
    assert made() == 2

    for file in (stored := list((cache_folder() / "fits").iterdir())):
        os.utime(file, (0, 0))
    main(["audit", *cell, two])
    assert made() and {file.stat().st_mtime for file in (cache_folder() / "fits").iterdir()} == {0}

    capsys.readouterr()
    main(["cache"])
    assert f"fits: {len(stored)} files" in capsys.readouterr().out
    main(["cache", "clear"])
    assert not cached_files()
