import shutil
import unicodedata
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from market_tables import filings

from dartboard.errors import DartboardError
from dartboard.labels.lexicon import Lexicon
from dartboard.labels.wordlists import read_word_lists
from dartboard.workspace import templates

FOLDER = templates() / "conf" / "lexicon"

TITLES = {
    "단일판매ㆍ공급계약체결": "Up",
    "단일판매·공급계약 체결  ": "Up",
    "단일판매ㆍ공급계약해지": "Down",
    "[기재정정]주요사항보고서(유상증자결정)": "Down",
    "유상증자결정(철회)": "Up",
    "주요사항보고서(자기주식취득신탁계약체결결정)": "Up",
    "주요사항보고서(자기주식취득신탁계약해지결정)": "Down",
    "관리종목지정": "Down",
    "관리종목지정해제": "Up",
    "주권매매거래정지(상장폐지 사유 발생)": "Down",
    "주권매매거래정지해제(상장폐지에 따른 정리매매 개시)": "Down",
    "주권매매거래정지해제(액면분할 주권 변경상장)": "Stay",
    "상장폐지사유 해소": "Up",
    "불성실공시법인지정(공급계약 해지)": "Down",
    "불성실공시법인미지정": "Stay",
    "횡령ㆍ배임혐의발생": "Down",
    "회생절차종결": "Up",
    "현금ㆍ현물배당결정": "Up",
    "현금ㆍ현물배당을위한주주명부폐쇄(기준일)결정": "Stay",
}
SENTENCES = {
    "매출이 증가하였으며 수익성도 개선되었습니다.": (2, 0),
    "영업이익이 줄었고 적자로 돌아섰습니다.": (0, 2),
    "공급계약이 해지되었습니다.": (0, 1),
    "공급 계약을 철회합니다.": (0, 1),
    "가압류가 해제되었습니다.": (1, 0),
    "소송을 취하하였습니다.": (1, 0),
    "공급계약 해지 철회": (1, 0),
    "손실이 전년 대비 32.5% 감소하였습니다.": (1, 0),
    "손실이 크게 증가하였습니다.": (0, 1),
    "적자가 악화되었습니다.": (0, 1),
    "손실 폭이 개선되었습니다.": (1, 0),
    "현금의 증가(감소) | 흑자적자전환여부": (0, 0),
    "부채가 증가하였습니다.": (0, 1),
    "비용이 감소하였습니다.": (1, 0),
    "목표를 달성하지 못하였습니다.": (0, 1),
    "횡령 및 배임 사실은 없습니다.": (0, 0),
    "횡령ㆍ배임 여부 | 해당 없음": (0, 0),
    "매출은 감소하지 않았습니다.": (0, 0),
    "손실이 났습니다. 다른 사항은 없습니다.": (0, 1),
    "손실\n없음": (0, 1),
    "손실이 커져 임대 계약을 해지합니다.": (0, 2),
    "자본 잠식 상태입니다.": (0, 1),
    "신청이 불승인되었습니다.": (0, 1),
    "누적자본 일부도 검사기 구입에 씁니다.": (0, 0),
}


def label(*rows, folder=FOLDER, **settings):
    return Lexicon(folder, **settings)(filings(*rows))


@pytest.fixture
def own():
    return Path(shutil.copytree(FOLDER, "lexicon"))


def test_the_lexicon_is_at_least_as_large_as_the_papers():
    signs = list(read_word_lists(FOLDER).signs.values())
    assert signs.count(1) >= 59
    assert signs.count(-1) >= 99


def test_titles_that_settle_the_label_do_so_whatever_the_body_says():
    labels = label(*({"title": title, "body": "흑자 증가 개선"} for title in TITLES))
    assert dict(zip(TITLES, labels["label"], strict=True)) == TITLES
    assert set(labels["step"]) == {"title"}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_endings_reversals_and_negation_are_read(form):
    labels = label(*({"body": unicodedata.normalize(form, sentence)} for sentence in SENTENCES))
    assert dict(zip(SENTENCES, labels.select("positive", "negative").rows(), strict=True)) == SENTENCES


def test_a_subcategory_decides_by_majority_and_hands_a_tie_on():
    title = "매출액또는손익구조30%(대규모법인은15%)이상변경"
    labels = label(
        {"title": title, "body": "매출 증가. 이익 증가. 수요 부진."},
        {"title": title, "body": "증가. 부진. 파업."},
    )
    assert labels.select("label", "step", "rule", "words").rows() == [
        ("Up", "subcategory", "earnings", "증가 (+2), 부진 (-1)"),
        ("Stay", "lexicon", None, "증가 (+1), 부진 (-1), 파업 (-1)"),
    ]


@pytest.mark.parametrize(
    ("positive", "negative", "threshold", "expected"),
    [
        (0, 0, 0.75, "Stay"),
        (2, 1, 0.75, "Up"),  # 2 / 2.6 = 0.77
        (9, 5, 0.75, "Stay"),  # exactly 0.75
        (1, 5, 0.75, "Stay"),  # exactly 0.75
        (1, 6, 0.75, "Down"),
        (1, 1, 0.5, "Up"),  # 1 / 1.6
        (3, 5, 0.5, "Stay"),
        (1, 2, 0.5, "Down"),
    ],
)
def test_step_three_weighs_negative_words_by_six_tenths(positive, negative, threshold, expected):
    labels = label({"body": "호조. " * positive + "파업. " * negative}, threshold=threshold)
    assert labels.select("label", "step", "positive", "negative").row(0) == (
        expected,
        "lexicon",
        positive,
        negative,
    )


@given(
    st.lists(
        st.lists(st.sampled_from([*SENTENCES, "İ", "\t", "\x00", " "]), max_size=4), min_size=2, max_size=4
    )
)
def test_sentences_add_up_and_filings_do_not_affect_each_other(texts):
    labels = label(*({"body": "\n".join(parts)} for parts in texts))
    expected = [
        tuple(sum(SENTENCES.get(part, (0, 0))[side] for part in parts) for side in (0, 1)) for parts in texts
    ]
    assert labels.select("positive", "negative").rows() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
@pytest.mark.parametrize(
    "text", ["대박\r\n\r\n  FDA  # a remark\r\n", '"대박";fda;;', "대박\tFda", "대박，fda"]
)
def test_a_word_list_is_read_however_it_was_saved(own, encoding, text):
    (own / "positive.txt").write_bytes(text.encode(encoding))
    assert label({"body": "FDA 대박입니다. 증가."}, folder=own)["words"][0] == "fda (+1), 대박 (+1)"


def test_every_file_may_be_empty(own):
    for file in own.iterdir():
        file.write_text("")
    assert label("횡령ㆍ배임혐의발생", folder=own)["label"].to_list() == ["Stay"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("negative.txt", "부진\n증가", r"negative.txt, line 2: 증가 is already in the opposite list"),
        ("positive.txt", "Up: 대박", "line 1: this file takes only words"),
        ("positive.txt", "대박 " * 30, "Put commas between words"),
        ("positive.txt", "#" * 2_000_001, "limit"),
        ("titles.txt", "\nSideways: 합병", "line 2: start the line with Up:"),
        ("titles.txt", "Up: ()", "every title"),
        ("subcategories.txt", "positive: 대박", r"under a \[name\]"),
        ("subcategories.txt", "[luck]\npositive: 대박", "Add a `titles:` line"),
        ("grammar.txt", "[reverse]\n해지", r"line 2: .*\[undo\]"),
        ("grammar.txt", None, "grammar.txt is missing"),
    ],
    ids=range(10),
)
def test_mistakes_in_the_files_are_named(own, name, text, message):
    (own / name).unlink()
    if text is not None:
        (own / name).write_text(text, encoding="utf-8")
    with pytest.raises(DartboardError, match=message):
        label("기타", folder=own)


@pytest.mark.parametrize(
    "settings", [{"threshold": 0.3}, {"threshold": 75}, {"negative_weight": 0}, {"folder": "nowhere"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(DartboardError, match=f"label.{next(iter(settings))}"):
        label("기타", **settings)


def test_labels_mostly_agree_with_the_people_who_labelled_financial_phrasebank(real_data):
    bank = pl.read_csv(real_data / "sentiment" / "phrasebank-ko.csv")
    ours = label(*({"body": sentence} for sentence in bank["kor_sentence"]))["label"]
    for name, theirs in (("Up", "positive"), ("Down", "negative")):
        assert (bank["labels"].filter(ours == name) == theirs).mean() > 0.6
