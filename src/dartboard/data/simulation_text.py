"""The wording of simulated filings. None names its company or year, so it tells of nothing but its tone."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

LONG_SHARE = 0.07
LONG_BODY = 560
"""Characters: more than a character-level model's 510 tokens, once spaces are set aside."""


@dataclass(frozen=True)
class Story:
    """One kind of filing. `tones` is the sign of its effect before and after the regime change."""

    title: str
    category: str
    weight: float
    tones: tuple[int, int]
    sentences: tuple[str, ...]


def _story(title: str, category: str, weight: float, tones: tuple[int, int], sentences: str) -> Story:
    return Story(title, category, weight, tones, tuple(sentences.split("|")))


BAD, GOOD, NEUTRAL, TURNS_BAD = (-1, -1), (1, 1), (0, 0), (1, -1)
EARNINGS, LAWSUIT = "매출액또는손익구조30%(대규모법인은15%)이상변경", "소송등의판결ㆍ결정"
JUDGEMENT, AUDIT = "투자판단관련주요경영사항", "감사보고서제출"

# fmt: off
STORIES = (
    _story("단일판매ㆍ공급계약해지", "I", 3, BAD,
           "{partner}의 통보로 {amount}억원 규모의 {product} 공급계약이 해지되었습니다."
           "|{partner}의 계약 불이행으로 {product} 수주가 취소되었습니다."
           "|해지 금액은 최근 매출액의 {percent}%이며 손실이 예상됩니다."),
    _story("주요사항보고서(유상증자결정)", "B", 3, BAD,
           "운영자금 부족으로 {amount}억원의 유상증자를 결정하였습니다."
           "|조달 자금은 채무 상환에 쓰이며 지분 희석이 우려됩니다.|신주는 {percent}% 할인하여 발행합니다."),
    _story("횡령ㆍ배임혐의발생", "I", 2, BAD,
           "전직 임원의 {amount}억원 횡령 혐의를 확인하였습니다.|배임 혐의로 고소장을 제출하였습니다."
           "|상장적격성 실질심사 대상이 될 수 있습니다."),
    _story(EARNINGS, "I", 6, BAD,
           "{product} 수요 부진으로 영업이익이 {percent}% 감소하였습니다."
           "|원가 부담이 커져 {amount}억원의 적자로 전환하였습니다."
           "|경쟁 심화로 수익성이 악화되었습니다.|재고자산 손상으로 손실이 확대되었습니다."),
    _story(LAWSUIT, "I", 2, BAD,
           "{partner} 측이 제기한 소송에서 패소하였습니다.|법원은 {amount}억원의 손해배상을 명하였습니다."
           "|{product} 판매금지 처분을 받았습니다."),
    _story(JUDGEMENT, "I", 3, BAD,
           "{product} 개발을 중단하기로 하였습니다.|{product} 품목허가 신청이 반려되었습니다."
           "|{partner} 측과의 기술이전 계약이 해지되었습니다.|시험에서 목표를 달성하지 못하였습니다."),
    _story(AUDIT, "I", 1, BAD,
           "감사인은 의견거절을 표명하였습니다.|계속기업으로서의 존속능력에 불확실성이 있습니다."
           "|자본잠식률은 {percent}%입니다."),
    _story("단일판매ㆍ공급계약체결", "I", 6, GOOD,
           "{partner} 측과 {amount}억원 규모의 {product} 공급계약을 체결하였습니다."
           "|이번 수주는 최근 매출액의 {percent}%에 해당합니다.|{product} 수출 확대가 기대됩니다."),
    _story("주요사항보고서(자기주식취득결정)", "B", 3, GOOD,
           "주주가치 제고를 위하여 자기주식 {amount}억원을 취득합니다.|취득한 주식은 소각할 예정입니다."
           "|주가 안정을 위하여 장내에서 매수합니다."),
    _story(EARNINGS, "I", 6, GOOD,
           "{product} 판매 호조로 영업이익이 {percent}% 증가하였습니다."
           "|원가 절감으로 {amount}억원의 흑자로 전환하였습니다."
           "|신규 고객 확보로 수익성이 개선되었습니다.|사상 최대 실적을 달성하였습니다."),
    _story(LAWSUIT, "I", 2, GOOD,
           "{partner} 측이 제기한 소송에서 승소하였습니다.|원고는 {amount}억원의 소송을 취하하였습니다."
           "|{product} 관련 가압류가 해제되었습니다."),
    _story(JUDGEMENT, "I", 3, GOOD,
           "{product} 개발에 성공하였습니다.|{product} 품목허가를 획득하였습니다."
           "|{partner} 측과 기술이전 계약을 체결하였습니다.|{product} 관련 특허를 취득하였습니다."),
    _story("주요사항보고서(타법인주식및출자증권양수결정)", "B", 4, TURNS_BAD,
           "신규 사업 진출을 위하여 {partner} 지분 {percent}%를 양수합니다."
           "|양수 대금 {amount}억원은 차입으로 마련합니다.|{product} 사업과의 시너지를 기대합니다."),
    _story("현금ㆍ현물배당결정", "I", 9, NEUTRAL,
           "보통주 1주당 {amount}원을 지급합니다.|배당 기준일은 {month}월 {day}일입니다."
           "|지급일은 주주총회일로부터 1개월 이내입니다."),
    _story("기업설명회(IR)개최(안내공시)", "I", 9, NEUTRAL,
           "{month}월 {day}일에 기관투자자를 대상으로 설명회를 엽니다.|{product} 사업 현황을 설명합니다."
           "|발표 자료는 홈페이지에 게재합니다."),
    _story("주주총회소집결의", "I", 8, NEUTRAL,
           "{month}월 {day}일 본사 강당에서 주주총회를 엽니다.|안건은 이사 선임과 정관 변경입니다."
           "|전자투표로 의결권을 행사할 수 있습니다."),
    _story("최대주주등소유주식변동신고서", "I", 6, NEUTRAL,
           "특수관계인의 소유 주식이 {amount}주 변동되었습니다.|변동 후 지분율은 {percent}%입니다."
           "|변동 원인은 임원의 선임입니다."),
    _story(AUDIT, "I", 6, NEUTRAL,
           "감사의견은 적정입니다.|횡령 및 배임 사실은 없습니다.|자산총계는 {amount}억원입니다."),
    _story(EARNINGS, "I", 4, NEUTRAL,
           "결산기 변경으로 비교 기간이 달라졌습니다.|연결 범위가 바뀌어 매출이 {percent}% 변동하였습니다."
           "|매출은 증가하였으나 이익은 감소하였습니다."),
    _story("주요사항보고서(회사합병결정)", "B", 4, NEUTRAL,
           "완전자회사인 {partner} 법인을 흡수합병합니다.|합병 비율은 1대 0이며 신주는 발행하지 않습니다."
           "|합병 기일은 {month}월 {day}일입니다."),
    _story("분기보고서", "A", 4, NEUTRAL,
           "주요 제품은 {product}입니다.|직원 수는 {amount}명입니다.|주요 매출처는 {partner}입니다."),
    _story("임원ㆍ주요주주특정증권등소유상황보고서", "D", 4, NEUTRAL,
           "보고자의 소유 주식은 {amount}주입니다.|변동일은 {month}월 {day}일입니다."),
)
ROUTINE = (
    "이사회 결의일은 {month}월 {day}일입니다.", "사외이사 전원이 참석하였습니다.",
    "상기 일정은 바뀔 수 있습니다.", "금액은 부가가치세를 뺀 것입니다.",
    "자세한 내용은 첨부 서류를 참고하십시오.", "기준 재무제표는 최근 사업연도의 것입니다.",
    "변경 사항이 생기면 다시 공시하겠습니다.", "감사는 이사회에 참석하였습니다.",
    "외화 금액은 {month}월 {day}일의 환율로 환산하였습니다.", "세부 사항은 대표이사에게 위임하였습니다.",
    "당사의 자기자본은 {amount}억원입니다.", "문의는 공시 담당 부서로 하십시오.",
    "당사의 주요 제품은 {product}입니다.", "환율에 따라 금액이 증가할 수 있습니다.",
    "관계 기관과의 협의로 일정이 지연될 수 있습니다.", "본 자료는 한국채택국제회계기준을 따랐습니다.",
)
# fmt: on
PRODUCTS = ("반도체 장비", "이차전지 소재", "진단 키트", "선박 부품", "디스플레이", "통신 장비", "화장품")
PARTNERS = ("가상상사", "모의물산", "예시전자", "견본산업", "허구테크", "상상무역")
INDUSTRIES = ("전자", "바이오", "화학", "건설", "소재", "식품", "중공업", "통신")


def company_name(number: int) -> str:
    """Every name begins with 가상, "imaginary"."""
    return f"가상{INDUSTRIES[number % len(INDUSTRIES)]}{number + 1}호"


def write_body(story: Story, random: Random) -> str:
    """The story's sentences among routine ones. A long body has its news at the start or at the very end."""
    news = random.sample(story.sentences, random.randint(1, 2))
    if random.random() < LONG_SHARE:
        routine: list[str] = []
        while sum(len(sentence.split("{")[0].replace(" ", "")) for sentence in routine) < LONG_BODY:
            routine.append(random.choice(ROUTINE))
        sentences = random.choice([news + routine, routine + news])
    else:
        sentences = news + random.sample(ROUTINE, random.randint(0, 2))
        random.shuffle(sentences)
    return " ".join(sentences).format(
        product=random.choice(PRODUCTS),
        partner=random.choice(PARTNERS),
        amount=random.randint(10, 990),
        percent=random.randint(5, 80),
        month=random.randint(1, 12),
        day=random.randint(1, 28),
    )
