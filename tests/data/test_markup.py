import pytest
from hypothesis import given
from hypothesis import strategies as st

from dartboard.data.markup import body_text


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('<P>금<SPAN USERMARK=" B">액 1,</SPAN>000원</P><P>\n둘째\n줄</P>', "금액 1,000원\n둘째 줄"),
        ("<P>R&D&cr;M&A &amp; S&P&nbsp;500 &copy 1 &lt;p&gt;</P>", "R&D\nM&A & S&P 500 &copy 1 <p>"),
        ("<P><이사ㆍ감사> <CB> 1 < 2 <A 사업부> 뒤</P>", "<이사ㆍ감사> <CB> 1 < 2 <A 사업부> 뒤"),
        (
            "<TABLE><TR><TH>가</TH><TU>나<BR>다</TU><TD></TD></TR><TR><TE><P>1</P><TD>2</TABLE>끝",
            "가 | 나 다\n1 | 2\n끝",
        ),
        ("<html><head><style>td {a: b}</style></head><!-- <p>x --><script>y</script><p>본문", "본문"),
        ('<?xml version="1.0"?><FORMULA-VERSION A="1">1.2</FORMULA-VERSION><NEW K="1">글</NEW>', "글"),
        ("<P>앞</TD></TABLE><style><!-- 뒤</P>", "앞\n뒤"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "file:secret">]><P>&x;</P>', "<!DOCTYPE a []>\n&x;"),
        ("첫 줄\r\n둘째 줄", "첫 줄\n둘째 줄"),
        ("<result><status>014</status><message>파일이 존재하지 않습니다</message></result>", ""),
    ],
)
def test_markup_becomes_text(markup, text):
    assert body_text(markup.encode(), "body") == text


@pytest.mark.parametrize(("declared", "actual"), [("utf-8", "cp949"), ("euc-kr", "utf-8")])
def test_the_declared_encoding_is_ignored(declared, actual):
    assert (
        body_text(f'<?xml encoding="{declared}"?><P>똠방각하 주식회사</P>'.encode(actual), "body")
        == "똠방각하 주식회사"
    )


FAULTS = [
    "<P>",
    "</P>",
    "<TD>",
    "</TR>",
    "<TABLE>",
    "</TABLE>",
    "<SPAN",
    "&",
    "&cr;",
    "<",
    ">",
    '"',
    "<style>",
    "<!--",
]


@given(st.lists(st.tuples(st.sampled_from(FAULTS), st.text("가나다라", min_size=1))))
def test_text_after_a_fault_survives_in_order(pieces):
    text = body_text("".join(fault + words for fault, words in pieces).encode(), "body")
    assert "".join(letter for letter in text if letter in "가나다라") == "".join(words for _, words in pieces)


def test_real_bodies(real_data):
    texts = {
        file.stem: body_text(file.read_bytes(), file.name) for file in real_data.glob("filings/bodies/*.xml")
    }
    assert "2. 계약내역 | 계약금액(원) | 1,163,713,702,160" in texts["20230428801032"]
    assert "1. 사건의 명칭 | 신주발행무효의 소" in texts["20240320001544"]
    assert "<이사ㆍ감사 전체의 보수현황>" in texts["20230515002292"]
    assert not any(left in text for text in texts.values() for left in ("</", "&cr;", "font-", "\ufffd"))
