import numpy as np
import polars as pl
import pytest
from lxml import html
from planted_texts import SIGNS, planted
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import dartboard
from dartboard.errors import DartboardError
from dartboard.explanation import Explanation
from dartboard.models.text.market import TextMarket
from dartboard.models.text.vectors import VectorClassifier


def evaluated(texts, labels, model=None):
    samples = dartboard.make_samples("text", texts=pl.DataFrame({"text": list(texts), "label": labels}))
    return dartboard.evaluate(model or VectorClassifier(CountVectorizer(), LogisticRegression()), samples)


def first_words(found, count):
    return {name: set(part["word"].head(count)) for (name,), part in found.words.group_by("class")}


@pytest.fixture(scope="module")
def result():
    texts, y = planted(500)
    return evaluated([f"{text} <b>&amp;</b> $x$" for text in texts], np.array(["good", "<i>bad"])[y])


def test_the_planted_words_come_first(result):
    found = result.explain()
    assert first_words(found, 2) == {"good": set(SIGNS[0]), "<i>bad": set(SIGNS[1])}
    assert found.words["rate"].head(4).to_list() == [1] * 4
    assert set(found.words.filter("clear")["word"]) == {*SIGNS[0], *SIGNS[1]}
    for text in found.texts:
        word, weight = max(text.pieces, key=lambda piece: abs(piece[1]))
        assert text.toward == "good" and word in SIGNS[weight < 0]


def test_an_effect_is_what_the_score_loses_without_the_word(result):
    row = result.predictions.row(3, named=True)
    whole = result.task.samples.table.filter(sample_id=row["sample_id"])["text"].item()
    [text] = result.explain(show=row["sample_id"]).texts
    assert "".join(piece for piece, _ in text.pieces) == whole
    words = whole.split()[:-2]
    lost = row["score"] - result.model.predict_proba([whole.replace(word, "") for word in words])[:, 1]
    assert [dict(text.pieces)[word] for word in words] == pytest.approx(lost / abs(lost).max(), abs=0.01)


def test_text_stays_text_in_the_page(result):
    page = html.fromstring(Explanation.from_bytes(result.explain().to_bytes())._repr_html_())
    assert "<b>&amp;</b> $x$" in page.text_content() and "Words for <i>bad" in page.text_content()
    assert not page.xpath("//i") and page.xpath("//mark")


def test_a_word_deep_in_a_long_text_is_found_for_each_of_three_classes():
    random, signs = np.random.default_rng(0), ["Rises", "stays", "falls"]
    texts = [[f"w{n}" for n in random.integers(400, size=300)] for _ in range(300)]
    for number, words in enumerate(texts):
        words[250:250] = [signs[number % 3]] * 4
    found = evaluated(map(" ".join, texts), list("abc") * 100).explain(rows=30)
    assert first_words(found, 1) == {"a": {"rises"}, "b": {"stays"}, "c": {"falls"}}
    assert all(text.pieces[0][0] == "… " and set(signs) & dict(text.pieces).keys() for text in found.texts)


def test_a_transformer_is_explained_too():
    from dartboard.models.text.transformer import TransformerClassifier

    texts, y = planted(500)
    tiny = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    model = TransformerClassifier(architecture=tiny, epochs=3, learning_rate=0.005)
    found = evaluated(texts, np.array(["good", "bad"])[y], model).explain()
    assert set(found.words["word"].head(2)) <= {*SIGNS[0], *SIGNS[1]}


def test_text_beside_prices_is_a_group_of_its_own():
    simulation = {"n_stocks": 20, "n_days": 400}
    samples = dartboard.make_samples("disclosure_down", simulation=simulation, label="lexicon")
    model = TextMarket(TfidfVectorizer(), text_C=10)
    found = dartboard.evaluate(model, samples).explain(folds=1)
    assert found.groups["group"][0] == "text" and "Down" in found.words["class"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"show": "x"}, "x is no test sample"), ({"parts": "word"}, "no word"), ({"rows": 0}, "rows: 0 is not")],
)
def test_bad_options_are_refused(result, options, message):
    with pytest.raises(DartboardError, match=message):
        result.explain(**options)
