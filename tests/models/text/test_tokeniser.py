import pickle

import pytest
import sentencepiece
import tiny_checkpoints as tiny
from hypothesis import given
from hypothesis import strategies as st

from dartboard.errors import DartboardError
from dartboard.models.text.tokeniser import KOBERT_PIECES, Tokeniser

DIGITS = Tokeniser.from_texts(["0123456789[SEP]"])


def tokens(tokeniser, text, max_length=512, truncation="head_tail"):
    names = {id_: token for token, id_ in tokeniser.splitter.get_vocab().items()}
    return " ".join(names[id_] for id_ in tokeniser.encode([text], max_length, truncation)[0])


def test_kb_albert_v1_keeps_punctuation_within_words_and_loses_only_unknown_characters(tmp_path):
    tokeniser = Tokeniser.from_folder(tiny.kb_albert_v1(tmp_path))
    assert tokens(tokeniser, "KB-A의  음뷁절.") == "[CLS] K ##B ##- ##A ##의 음 [UNK] ##절 ##. [SEP]"


@pytest.mark.parametrize("declared", [True, False])
def test_kb_albert_v2_splits_at_punctuation_and_keeps_case(tmp_path, declared):
    tokeniser = Tokeniser.from_folder(tiny.kb_albert_v2(tmp_path, declared))
    assert tokens(tokeniser, "KB-A의 음절.") == "[CLS] K ##B - A ##의 음 ##절 . [SEP]"


def test_kobert_takes_ids_from_vocab_txt(tmp_path):
    tokeniser, text = Tokeniser.from_folder(tiny.kobert(tmp_path)), "이사회 결정 공시"
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / KOBERT_PIECES))
    lines = (tmp_path / "vocab.txt").read_text(encoding="utf-8").splitlines()
    expected = [lines.index(piece) for piece in pieces.encode(text, out_type=str)]
    assert expected != pieces.encode(text)
    assert tokeniser.encode([text], 512, "head")[0].tolist() == [2, *expected, 3]
    assert tokeniser.special["pad"] == 1


@pytest.fixture(scope="module")
def real_kobert(real_data):
    return Tokeniser.from_folder(real_data / "recorded" / "kobert")


def test_real_kobert_ids(real_kobert):
    ids = real_kobert.encode(["한국어 모델을 공유합니다."], 512, "head_tail")
    assert ids[0].tolist() == [2, 4958, 6855, 2046, 7088, 1050, 7843, 54, 3]
    assert len(real_kobert) == 8002
    assert real_kobert.special == {"unk": 0, "pad": 1, "cls": 2, "sep": 3, "mask": 4}


def test_real_kobert_reads_accents_and_quotes_as_its_authors_do(real_kobert):
    found = tokens(real_kobert, "Nestlé,  Wärtsilä ``매출''\u00a0증가")
    assert found == tokens(real_kobert, 'Nestle, Wartsila "매출" 증가')
    assert "[UNK]" not in found and "▁증가" in found


def test_kobert_strips_accents_unless_its_model_was_trained_without_that(tmp_path):
    tokeniser = Tokeniser.from_folder(tiny.kobert(tmp_path))
    plain, accented = "이사회 KB 결정", "이사회 \u1e30B 결정"
    assert tokens(tokeniser, accented) == tokens(tokeniser, plain)
    del tokeniser.splitter.prepares  # As 0.1 pickled it.
    old = pickle.loads(pickle.dumps(tokeniser))
    assert "[UNK]" in tokens(old, accented) and not old.prepares


@pytest.mark.parametrize("layout", tiny.LAYOUTS)
def test_saving_and_pickling_keep_the_ids(tmp_path, layout):
    tokeniser = Tokeniser.from_folder(layout(tmp_path / "first"))
    (tmp_path / "second").mkdir()
    tokeniser.save(tmp_path / "second")
    for again in Tokeniser.from_folder(tmp_path / "second"), pickle.loads(pickle.dumps(tokeniser)):
        assert tokens(again, tiny.CORPUS[-1] + " [SEP]") == tokens(tokeniser, tiny.CORPUS[-1] + " [SEP]")
        assert again.special == tokeniser.special


@pytest.mark.parametrize(
    ("truncation", "kept"), [("head", "0 1 2 3"), ("tail", "6 7 8 9"), ("head_tail", "0 1 8 9")]
)
def test_truncation(truncation, kept):
    for middle in "4 5", "4 " * 100_000 + "5":
        assert tokens(DIGITS, f"0 1 2 3 {middle} 6 7 8 9", 6, truncation) == f"[CLS] {kept} [SEP]"


def test_the_paper_keeps_255_tokens_from_each_end():
    assert tokens(DIGITS, "1 " * 400 + "2 " * 400) == "[CLS] " + "1 " * 255 + "2 " * 255 + "[SEP]"


@given(
    st.text("0123456789 ", max_size=30), st.integers(4, 20), st.sampled_from(["head", "tail", "head_tail"])
)
def test_only_what_does_not_fit_is_cut(text, max_length, truncation):
    length = len(DIGITS.encode([text], max_length, truncation)[0])
    assert length == min(max_length, len(text.replace(" ", "")) + 2)


def test_a_special_token_in_a_text_is_only_text(tmp_path):
    assert tokens(Tokeniser.from_folder(tiny.kb_albert_v2(tmp_path)), "공시 [SEP] 공시").count("[SEP]") == 1


def test_a_tokeniser_that_cannot_read_the_texts_is_refused_with_examples():
    texts = ["유상증자 12", "유상증자 결정"]
    with pytest.raises(DartboardError, match=r"digits: .* 83% .* '유상증자', '결정'\."):
        DIGITS.check_coverage(texts, DIGITS.encode(texts, 512, "head"), "digits")
    assert (
        DIGITS.check_coverage(["123456789가"], DIGITS.encode(["123456789가"], 512, "head"), "digits") == 0.1
    )
