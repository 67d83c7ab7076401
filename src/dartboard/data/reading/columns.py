"""What vendors call each column. To read a new export, add its names here.

Names are compared without case, spaces, punctuation or a unit in brackets. Earlier names win.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

Names = Mapping[str, Sequence[str]]


def _names(**fields: str) -> dict[str, list[str]]:
    return {field: names.split() for field, names in fields.items()}


_SYMBOL = """symbol stockcode 종목코드 단축코드 isusrtcd srtncd ticker 티커 code isucd stkcd shcode
    mkscshrniscd stckshrniscd tickersymbol symbols tickers pair instrument 심볼 코드 종목번호 거래소코드
    주식코드 isin 표준코드 tscode instid itemcode stockid secid iscd"""
_NAME = "종목명 종목 name isunm isuabbrv itmsnm idxnm 지수명 stock asset coin 회사명 company market 마켓"
_DATE = """candledatetimeutc candledatetimekst datetime opentime timeopen 일시 거래일시 일자시간 날짜시간
    date 날짜 일자 거래일 거래일자 기준일 기준일자 영업일 영업일자 년월일 연월일 basdd basdt trddd
    stckbsopdate dt tradedate tradingdate localdate dates time timestamp starttime cntrtm 체결시간 시간
    시각 unix unixtimestamp snappedat xymd kymd localtradedat localdatetime gmttime localtime
    opentimestamp timeperiodstart periodstart start day ts t"""
_CLOCK = "time 시간 시각 체결시간 체결시각 stckcntghour xhms hhmm hhmmss timestamp"
_MARKET_CAP = (
    "marketcap 시가총액 시가총액원 상장시가총액 시총 marcap mktcap mrkttotamt marketcapitalization htsavls"
)
_SHARES = (
    "shares stocks 상장주식수 상장주식 listshrs lstgstcnt lstnstcn listedshares sharesoutstanding 발행주식수"
)
_CLOSE = """close 종가 closeprice closingprice closelast tradeprice tddclsprc clpr stckclpr clsprcidx
    curprc 현재가 현재가종가 stckprpr 종가지수 현재지수 bstpnmixprpr ovrsnmixprpr clos closepric
        pxlast priceclose
    체결가 last lastprice price 가격 c"""

PRICES = _names(
    symbol=_SYMBOL,
    name=_NAME,
    board="board market 시장구분 시장 mktnm mrktctg 증권구분",
    time=_DATE,
    clock=_CLOCK,
    open="""open 시가 openprice openingprice tddopnprc mkp stckoprc opnprcidx openpric 시가지수 시작가
        bstpnmixoprc ovrsnmixoprc pxopen priceopen o""",
    high="""high 고가 highprice tddhgprc hipr stckhgpr hgprcidx highpric 고가지수 최고가
        bstpnmixhgpr ovrsnmixhgpr pxhigh pricehigh h""",
    low="""low 저가 lowprice tddlwprc lopr stcklwpr lwprcidx lowpric 저가지수 최저가
        bstpnmixlwpr ovrsnmixlwpr pxlow pricelow l""",
    close=_CLOSE,
    volume="""volume 거래량 vol candleacctradevolume acctrdvol trqu cntgvol acmlvol trdeqty basevolume
        accumulatedtradingvolume tradingvolume volumefrom 체결량 realvolume pxvolume volumetraded targetvolume
        jdiffvol tvol evol 누적거래량 acctrdeqty cumvolume cumulativevolume v""",
    tick_volume="tickvol tickvolume",
    value="""value 거래대금 거래금액 amount candleacctradeprice acctrdval trprc acmltrpbmn trdeprica
        quoteassetvolume quotevolume tradingvalue turnover volumeto volumeusdt volumeusd volumekrw
        volumecurrency tradevalue tradedvalue tamt 누적거래대금""",
    market_cap=_MARKET_CAP,
    shares=_SHARES,
    adj_close="adjclose adjustedclose adjusted 수정종가 수정주가",
    adj_open="adjopen adjustedopen 수정시가",
    adj_high="adjhigh adjustedhigh 수정고가",
    adj_low="adjlow adjustedlow 수정저가",
    base_price="baseprice",
)

OHLCV = ["open", "high", "low", "close", "volume"]
NUMBERS = [*OHLCV, "value", "market_cap", "shares", "adj_close", "base_price"]
DESCRIPTIONS = ["name", "board"]
ADJUSTED = {"adj_open": "open", "adj_high": "high", "adj_low": "low", "adj_close": "close"}
FIGURES = ["eps", "bps", "per", "pbr", "roe", "roa", "market_cap", "dividend_yield", "dps"]
ITEM = "itemname 아이템명 항목명 항목 계정명 item field attribute attributes variable".split()  # noqa: SIM905
"""In a wide table, what labels the names of the figures."""

CHANGES = _names(
    base="기준가 기준가격 stcksdpr 전일종가 전일가 prevclose previousclose preclose prevclosingprice",
    amount="""대비 전일대비 전일비 등락폭 changes cmpprevddprc prvddcmpr cmpprevddidx prdyvrss
        bstpnmixprdyvrss
        predpre vs changeprice comparetopreviouscloseprice netchange""",
    ratio="""등락률 등락율 변동률 대비율 changesratio chagesratio changeratio changerate flucrt
        fltrt prdyctrt flurt
        fluctuationsratio pctchg pctchange changepct changepercent""",
    either="change chg diff 변동 등락",
    sign="""대비기호 대비부호 전일대비기호 전일대비부호 등락부호 부호 sign predpresig prdyvrsssign
        fluctpcd changecode""",
)

FUNDAMENTALS = _names(
    symbol=_SYMBOL,
    name="종목명 회사명 기업명 corpname company companyname name symbolname 코드명 종목",
    published="""공시일 공시일자 접수일 접수일자 발표일 rceptdt published publishedat publicationdate
        filingdate filed announced announcementdate availableat knownat""",
    period="""periodend periodenddate periodending fiscalperiodend fiscaldateending fiscalperiod
        fiscaldate fiscalyearend fiscalquarter 결산일 결산기준일 결산년월 결산연월 결산기 stacyymm period
        quarter 분기 reprtcode 주기 결산월""",
    year="fiscalyear bsnsyear 사업연도 회계연도 회계년도 회계년 year 연도 년도",
    time=_DATE + " asof asofdate",
    close=_CLOSE,
    shares=_SHARES,
    volume="volume 거래량",
    eps="eps 주당순이익 earningspershare trailingeps 수정eps",
    bps="bps bvps 주당순자산 주당순자산가치 bookvaluepershare 수정bps",
    per="per pe peratio trailingpe 주가수익비율",
    pbr="pbr pb pbratio pricetobook 주가순자산비율",
    roe="roe roeval returnonequity 자기자본이익률",
    roa="roa returnonassets 총자산이익률",
    market_cap=_MARKET_CAP,
    dividend_yield="dividendyield 배당수익률 div dvdyld divyield",
    dps="dps 주당배당금 dividendpershare",
)

FILINGS = _names(
    filing_id="filingid rceptno rcpno 접수번호 공시번호 receiptno receiptnumber acptno",
    symbol=_SYMBOL,
    time="rceptdt 접수일자 접수일 공시일자 공시일 공시일시 접수일시 filingdate receiptdate filed " + _DATE,
    clock=_CLOCK + " 접수시간 접수시각 공시시간 공시시각 rcepttm 공시일시 접수일시 datetime",
    company="company corpname 회사명 공시대상회사 기업명 법인명 companyname 종목명 name",
    title="title reportnm 보고서명 공시제목 공시명 제목 reportname report",
    category="category pblntfty 공시유형 공시구분 pblntfdetailty 분류",
    body="body 본문 공시내용 내용 text content document",
)

TEXTS = _names(
    text="""text korsentence sentence 문장 텍스트 document headline 헤드라인 title 제목 기사제목 뉴스제목
        body 본문 본문내용 기사본문 기사내용 content contents 내용 news 뉴스 article review 리뷰
        comment 댓글""",
    label="label labels sentiment 감성 감정 라벨 레이블 target class polarity category 분류",
    time=_DATE + " published publishedat pubdate createdat 작성일 작성일시 발행일",
)

SYMBOLS = _names(symbol=_SYMBOL)

POWERS = {"천": 3, "만": 4, "백만": 6, "억": 8, "십억": 9, "조": 12}
_UNSTATED = {"trdeprica": 6, "htsavls": 8}  # Kiwoom's traded value, and KIS's market cap
_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=4096)
def keys(name: str) -> tuple[str, str]:
    """The name as it stands, then without its brackets or a number such as "4. "."""
    plain = _BRACKETS.sub("", unicodedata.normalize("NFKC", name))
    return key(name), key(re.sub(r"^\d\. (?=[A-Za-z])", "", plain))


def vocabulary(*tables: Names) -> frozenset[str]:
    return frozenset(name for table in tables for names in table.values() for name in names)


KNOWN = vocabulary(PRICES, FUNDAMENTALS, FILINGS, TEXTS)


def candidates(header: Sequence[str], names: Iterable[str]) -> list[int]:
    """Positions of the columns that go by the best of `names` that the header has."""
    spelled = [keys(name) for name in header]
    present = {spelling for pair in spelled for spelling in pair}
    best = next((name for name in names if name in present), None)
    exact = [i for i, pair in enumerate(spelled) if pair[0] == best]
    return exact or [i for i, pair in enumerate(spelled) if pair[1] == best]


def power_of_ten(name: str) -> int:
    """The unit that a header states: 6 for 거래대금(백만원)."""
    unit = re.search(r"[(\[]\s*(?:단위\s*:?\s*)?(천|만|백만|억|십억|조)\s*[원주]?\s*[)\]]", name)
    if english := re.search(
        r"(?i)[(\[][^()]*\b(thousand|million|billion|mn|mil|bn|000)s?\b[^()]*[)\]]", name
    ):
        return {"t": 3, "0": 3, "m": 6, "b": 9}[english[1][0].lower()]
    return POWERS[unit[1]] if unit else _UNSTATED.get(key(name), 0)


def is_utc(name: str) -> bool:
    return key(name).endswith("utc")
