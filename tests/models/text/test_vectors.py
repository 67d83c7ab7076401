import os
import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_texts import planted
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from dartboard.errors import DartboardError
from dartboard.experiment.config import compose
from dartboard.experiment.inputs import build_model
from dartboard.models.protocol import class_scores
from dartboard.models.text.distinct import cached_each, distinct
from dartboard.models.text.doc2vec import Doc2Vec
from dartboard.models.text.morphemes import morphemes
from dartboard.models.text.vectors import VectorClassifier

X, Y = planted(300, positive=0.15)
NEW, NEW_Y = planted(200, positive=0.15, seed=1)


def configured(*overrides):
    return build_model(compose(overrides))


@given(st.lists(st.text("가나 \n", max_size=4)))
def test_distinct_texts_rebuild_the_rows(texts):
    unique, rows = distinct(texts)
    assert len(set(unique)) == len(unique)
    assert [unique[row].split() for row in rows] == [text.split() for text in texts]


def test_decomposed_hangul_is_the_same_text_and_a_gap_is_refused():
    assert distinct(["유상증자", unicodedata.normalize("NFD", "유상증자 ")])[0] == ["유상증자"]
    with pytest.raises(DartboardError, match="Sample 1 is None"):
        distinct(["증자", None])


def test_the_cache_computes_only_new_texts():
    asked = []

    def lengths(texts):
        asked.extend(texts)
        return [len(text) for text in texts]

    assert cached_each("test", 1, ["ab", "'; --\0", "ab"], lengths) == [2, 6, 2]
    assert cached_each("test", 1, ["c", "'; --\0"], lengths) == [1, 6]
    assert cached_each("test", 2, ["c"], lengths) == [1]
    assert asked == ["ab", "'; --\0", "c", "c"]


def test_morphemes_separate_endings():
    assert morphemes(["매출이 30% 증가했다"])[0][:5] == ["매출", "이", "0", "%", "증가"]


@pytest.mark.parametrize("class_weight", ["balanced", None])
def test_weighing_repeats_equals_training_on_every_row(class_weight):
    random = np.random.default_rng(0)
    texts, y = random.choice(X[:20], 500), random.choice(["a", "b", "c"], 500, p=[0.7, 0.2, 0.1])
    ours = VectorClassifier(TfidfVectorizer(), LogisticRegression(tol=1e-9), class_weight).fit(texts, y)
    vectoriser = TfidfVectorizer().fit(set(texts))
    plain = LogisticRegression(tol=1e-9, class_weight=class_weight).fit(vectoriser.transform(texts), y)
    np.testing.assert_allclose(
        ours.predict_proba(NEW), plain.predict_proba(vectoriser.transform(NEW)), atol=1e-5
    )


def test_a_classifier_without_weights_sees_every_row():
    model = VectorClassifier(TfidfVectorizer(), KNeighborsClassifier(4)).fit(
        ["증자"] * 4 + ["배당"], [1, 1, 1, 0, 0]
    )
    assert model.predict_proba(["증자"]).tolist() == [[0.25, 0.75]]


def test_each_model_finds_a_rare_class_and_doc2vec_is_trained_once_per_method(monkeypatch):
    fits, train = [], Doc2Vec._train
    monkeypatch.setattr(Doc2Vec, "_train", lambda self, *args: fits.append(self.method) or train(self, *args))
    for overrides in (
        "tfidf_lr",
        "doc2vec_lr",
        "doc2vec_rf",
        "doc2vec_svm",
        "doc2vec_svm model.vectoriser.method=dm",
    ):
        model = pickle.loads(pickle.dumps(configured(*f"model={overrides}".split()).fit(X, Y)))
        assert f1_score(NEW_Y, model.predict(NEW)) > 0.8, overrides
        alone = [class_scores(model, [text])[0] for text in NEW[:3]]
        np.testing.assert_allclose(alone, class_scores(model, NEW[::-1])[:-4:-1], atol=1e-5)
    assert fits == ["dbow", "dm"]


def test_dbow_vectors_are_those_of_gensims_own_steps():
    from gensim.models import doc2vec
    from gensim.models.doc2vec_inner import train_document_dbow

    from dartboard.models.text.dbow import Dbow

    rng, rates = np.random.default_rng(0), np.linspace(0.1, 0.01, 7)
    documents = [list(map(str, rng.zipf(1.5, length))) for length in (0, 1, 30, 200, 900)]
    documents += [list(map(str, rng.integers(0, 900, length))) for length in (6_000, 11_000, 50)]
    model, _ = Doc2Vec(size=70, epochs=3, learning_rate=0.025)._train(documents, 0)
    corpus = [doc2vec.TaggedDocument(words, [place]) for place, words in enumerate(documents)]
    own = doc2vec.Doc2Vec(corpus, dm=0, vector_size=70, epochs=3, min_count=2, sample=0, workers=1, seed=0)
    assert np.abs(own.syn1neg).max() > 0.1
    np.testing.assert_allclose(model.syn1neg, own.syn1neg, atol=2e-3)
    frozen = {"learn_words": False, "learn_hidden": False, "doctags_lockf": np.ones(1, np.float32)}
    for words in [*documents, ["unknown"]]:
        expected = np.zeros((1, 70), np.float32)
        model.random.seed(1)
        for rate in rates:
            train_document_dbow(model, words, [0], rate, doctag_vectors=expected, **frozen)
        model.random.seed(1)
        np.testing.assert_allclose(Dbow(model).infer(rates, words), expected[0], atol=2e-3)


def test_doc2vec_is_the_same_in_another_process_which_never_imports_torch(tmp_path):
    model = configured("model=doc2vec_lr")
    (tmp_path / "job").write_bytes(pickle.dumps((model, X, Y, NEW)))
    expected = model.fit(X, Y).predict_proba(NEW)
    for fit in tmp_path.rglob("doc2vec/*.pickle"):
        fit.unlink()
    script = (
        "import pickle, sys, numpy; model, X, y, new = pickle.load(open('job', 'rb'));"
        "numpy.save('scores', model.fit(X, y).predict_proba(new)); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    np.testing.assert_array_equal(np.load("scores.npy"), expected)
    assert not np.allclose(configured("model=doc2vec_lr", "seed=1").fit(X, Y).predict_proba(NEW), expected)


def test_bad_settings_and_data_are_named():
    with pytest.raises(DartboardError, match="dbow, dm"):
        configured("model=doc2vec_lr", "model.vectoriser.method=skipgram").check(None)
    with pytest.raises(DartboardError, match="min_count=1"):
        configured("model=doc2vec_lr").fit(["증자", "배당"], [0, 1])
    with pytest.raises(DartboardError, match="one class"):
        configured("model=tfidf_lr").fit(["증자", "배당"], [1, 1])
