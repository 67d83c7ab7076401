import io

import numpy as np
import polars as pl
import pytest

from dartboard.datasets.samples import Samples
from dartboard.outputs import Outputs
from dartboard.tasks import Classification
from dartboard.tasks.memorisation import Memorisation


def memorisation(predictions, texts, seen):
    """Training has each seen text, but with a tag before it."""
    texts = pl.concat(
        [texts + pl.Series(seen).replace_strict({True: "", False: " 1"}), "[속보] " + texts.filter(seen)]
    )
    rows = texts.to_frame("text").with_row_index("sample_id")
    rows = rows.with_columns(
        symbol=None, known_at=pl.lit(None, pl.Datetime), label_end=pl.lit(None, pl.Datetime), target=0
    )
    task = Classification(Samples(rows, "classification", "accuracy", classes=("a", "b", "c")))
    found = Memorisation(task, predictions, [(np.arange(len(seen), len(texts)), np.arange(len(seen)))])
    return Outputs(
        {k: v for k, v in found.metrics().items() if not k.endswith(("f1", "mcc"))}, files=found.files()
    )


def table(**columns):
    rows = pl.DataFrame(columns).with_row_index("sample_id")
    return rows.with_columns(
        fold=0, symbol=None, known_at=None, baseline_constant_score=0.5, baseline_constant_prediction=1
    )


def mistakes(outputs):
    return pl.read_csv(io.BytesIO(outputs.files["confident_mistakes.csv"]))


BINARY = table(
    target=[1, 0, 0, 0, 1, 0, 0],
    prediction=[1, 1, 1, 1, 0, 0, 0],
    score=[0.8, 0.9, 0.9, 0.6, 0.2, 0.1, 0.3],
)
TEXTS = pl.Series(["right", "=SUM(A1)", "=SUM(A1)", "unsure", "missed", "right", "right"])


def test_unseen_texts_are_scored_apart_beside_the_baseline():
    seen = pl.Series([True, True, True, False, False, False, True])
    assert memorisation(BINARY, TEXTS, seen).metrics == pytest.approx(
        {
            "seen_share": 4 / 7,
            "n_unseen": 3,
            "unseen_accuracy": 1 / 3,
            "unseen_baseline_constant_accuracy": 1 / 3,
        }
    )


def test_mistakes_are_listed_once_each_surest_first_and_as_text():
    outputs = memorisation(BINARY, TEXTS, pl.Series([True] * 7))
    assert outputs.metrics == {"seen_share": 1, "n_unseen": 0}
    assert mistakes(outputs).select("text", "times").rows() == [
        ("'=SUM(A1)", 2),
        ("missed", 1),
        ("unsure", 1),
    ]


def test_with_more_classes_a_high_score_is_sure_whatever_the_class():
    three = table(target=[1, 2, 2], prediction=[0, 0, 2], score=[0.4, 0.9, 0.5], score_0=[0.4, 0.9, 0.1])
    outputs = memorisation(three, pl.Series(["a", "b", "c"]), pl.Series([False] * 3))
    assert mistakes(outputs)["text"].to_list() == ["b 1", "a 1"]
