"""The built-in formulas. A `{n}` in a name stands for one feature per window length."""

from dartboard.features.anomalies import ANOMALIES

SHORTHANDS = {
    "last_close": "last(close)",
    "previous_close": "lag(last_close, 1)",
    "change": "close / previous_close - 1",
    "overnight": "open / previous_close - 1",
    "intraday": "close / open - 1",
    "excess": "change - market_change",
    "bar_range": "log(high / low)",
    "log_volume": "log(volume + 1)",
    "vwap": "(high + low + close) / 3",
}
"""Names that any formula may use beside the inputs. `previous_close` bridges a halt."""


def _over(windows: tuple[int, ...], formulas: dict[str, str]) -> dict[str, str]:
    return {name.format(n=n): formula.format(n=n) for name, formula in formulas.items() for n in windows}


RAW = {name: name for name in ("open", "high", "low", "close", "volume")}

CHART = {
    "open_to_previous_close": "overnight",
    "high_to_close": "high / close - 1",
    "low_to_close": "low / close - 1",
    "close_to_previous_close": "change",
    "volume_to_previous_volume": "volume / lag(last(volume), 1) - 1",
} | _over(
    (5, 10, 20, 60, 120),
    {"close_to_sma{n}": "close / mean(close, {n}) - 1", "volume_to_sma{n}": "volume / mean(volume, {n}) - 1"},
)

_MOVE = "(close - previous_close)"
_MACD = "(ema(close, 12) - ema(close, 26))"
_BAND = "(2 * std(close, 20) * sqrt(1 - 1 / count(close, 20)))"  # Bollinger divides by n, not n - 1.
INDICATORS = {
    "rsi14": f"100 * ema(greater({_MOVE}, 0), 27) / ema(abs({_MOVE}), 27)",  # Wilder's 1/14 is a span of 27.
    "macd": f"{_MACD} / close",
    "macd_signal": f"ema({_MACD}, 9) / close",
    "macd_histogram": f"({_MACD} - ema({_MACD}, 9)) / close",
    "bollinger_position": f"0.5 + (close - mean(close, 20)) / (2 * {_BAND})",
    "bollinger_width": f"2 * {_BAND} / mean(close, 20)",
}

FACTORS = {
    "sharpe60": "mean(change, 60) / std(change, 60)",
    "sharpe250": "mean(change, 250) / std(change, 250)",
    "momentum120": "lag(last_close, 20) / lag(last_close, 120) - 1",
    "momentum250": "lag(last_close, 20) / lag(last_close, 250) - 1",
    "reversal5": "1 - close / lag(last_close, 5)",
    "reversal20": "1 - close / lag(last_close, 20)",
    "volatility20": "std(change, 20)",
    "volatility60": "std(change, 60)",
    "liquidity20": "log(mean(value, 20))",
    "illiquidity20": "log(mean(abs(change) / value, 20))",
    "size": "log(market_cap)",
    "roe": "roe",
    "eps": "eps",
    "per": "per",
    "pbr": "pbr",
}

RISK = _over(
    (5, 20, 60),
    {
        "volatility{n}": "sqrt(mean(change * change, {n}))",
        "range{n}": "mean(bar_range, {n})",
        "return{n}": "sum(change, {n})",
        "volume_to_sma{n}": "volume / mean(volume, {n}) - 1",
    },
) | {"range1": "bar_range", "fall1": "lesser(change, 0)"}

_RANGE = "(high - low + 1e-12)"
_ACTIVITY = "abs(close / lag(close, 1) - 1) * volume"
_UP, _DOWN = (f"mean(fill(close {sign} lag(close, 1), 0), {{n}})" for sign in "><")


def _gains_and_losses(prefix: str, x: str) -> dict[str, str]:
    gains, losses = (f"sum(greater({sign}delta({x}, 1), 0), {{n}})" for sign in ("", "-"))
    moves = f"({gains} + {losses} + 1e-12)"
    return {
        f"{prefix}P{{n}}": f"{gains} / {moves}",
        f"{prefix}N{{n}}": f"{losses} / {moves}",
        f"{prefix}D{{n}}": f"({gains} - {losses}) / {moves}",
    }


ALPHA158 = {
    "KMID": "(close - open) / open",
    "KLEN": "(high - low) / open",
    "KMID2": f"(close - open) / {_RANGE}",
    "KUP": "(high - greater(open, close)) / open",
    "KUP2": f"(high - greater(open, close)) / {_RANGE}",
    "KLOW": "(lesser(open, close) - low) / open",
    "KLOW2": f"(lesser(open, close) - low) / {_RANGE}",
    "KSFT": "((close - high) + (close - low)) / open",
    "KSFT2": f"((close - high) + (close - low)) / {_RANGE}",
    **{f"{price.upper()}0": f"{price} / close" for price in ("open", "high", "low", "vwap")},
} | _over(
    (5, 10, 20, 30, 60),
    {
        "ROC{n}": "lag(close, {n}) / close",
        "MA{n}": "mean(close, {n}) / close",
        "STD{n}": "std(close, {n}) / close",
        "BETA{n}": "slope(close, {n}) / close",
        "RSQR{n}": "rsquare(close, {n})",
        "RESI{n}": "residual(close, {n}) / close",
        "MAX{n}": "max(high, {n}) / close",
        "MIN{n}": "min(low, {n}) / close",
        "QTLU{n}": "quantile(close, {n}, 0.8) / close",
        "QTLD{n}": "quantile(close, {n}, 0.2) / close",
        "RANK{n}": "rank(close, {n})",
        "RSV{n}": "(close - min(low, {n})) / (max(high, {n}) - min(low, {n}) + 1e-12)",
        "IMAX{n}": "argmax(high, {n}) / {n}",
        "IMIN{n}": "argmin(low, {n}) / {n}",
        "IMXD{n}": "(argmax(high, {n}) - argmin(low, {n})) / {n}",
        "CORR{n}": "corr(close, log(volume + 1), {n})",
        "CORD{n}": "corr(close / lag(close, 1), log(volume / lag(volume, 1) + 1), {n})",
        "CNTP{n}": _UP,
        "CNTN{n}": _DOWN,
        "CNTD{n}": f"{_UP} - {_DOWN}",
        **_gains_and_losses("SUM", "close"),
        "VMA{n}": "mean(volume, {n}) / volume",
        "VSTD{n}": "std(volume, {n}) / volume",
        "WVMA{n}": f"std({_ACTIVITY}, {{n}}) / (mean({_ACTIVITY}, {{n}}) + 1e-12)",
        **_gains_and_losses("VSUM", "volume"),
    },
)

_TITLES = {
    "issue": "유상증자",
    "convertible": "전환사채|신주인수권부사채|교환사채",
    "buyback": "자기주식취득|주식소각",
    "dividend": "배당",
    "contract": "단일판매|공급계약",
    "new_owner": "최대주주변경",
    "warning": "횡령|배임|불성실공시|관리종목|상장폐지|상장적격성|회생절차",
}
FILINGS = (
    _over((5, 20, 120), {"filings{n}": "sum(filings, {n})", "filing_tone{n}": "sum(filing_tone, {n})"})
    | {"days_since_filing": "days_since(filings)"}
    | {f"{name}_filings120": f'sum(filings("{words}"), 120)' for name, words in _TITLES.items()}
)

SETS = {
    "raw": RAW,
    "chart": CHART,
    "indicators": INDICATORS,
    "factors": FACTORS,
    "risk": RISK,
    "alpha158": ALPHA158,
    "anomalies": ANOMALIES,
    "filings": FILINGS,
    "close": {"close": "close"},
}
