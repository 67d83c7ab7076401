"""Stand-ins for Upbit, the KRX Open API and Naver. Their prices are simulated."""

import zlib
from datetime import UTC, datetime, timedelta

from stand_in_server import KEY, Answer, StandIn

DAY = timedelta(days=1)
EPOCH = datetime(1970, 1, 1)


def noise(*seed):
    return zlib.crc32(repr(seed).encode()) % 200


class Upbit(StandIn):
    """Minutes that end in 7 have no trade, and so no one-minute bar. The newest bar is still forming."""

    def __init__(self, clock):
        super().__init__(clock)
        self.listed = {"KRW-BTC": datetime(2022, 9, 25), "KRW-ETH": datetime(2024, 1, 1)}
        self.most = 200

    @staticmethod
    def close(market, time):
        return 50_000.0 + noise(market, time)

    def answer(self, request):
        recent = sum(r.second > request.second - 1 for r in self.requests[-12:])
        if recent > 10:
            return Answer(b"Too many API requests.", 429)
        market, count = request.query["market"], int(request.query["count"])
        if market not in self.listed:
            return Answer({"error": {"name": 404, "message": "Code not found"}}, 404)
        unit = request.path.removeprefix("/v1/candles/")
        if count > 200 or unit not in ["days", *(f"minutes/{n}" for n in (1, 3, 5, 10, 15, 30, 60, 240))]:
            return Answer({"error": {"name": 400}}, 400)
        length = DAY if unit == "days" else timedelta(minutes=int(unit.split("/")[1]))
        to = datetime.fromisoformat(request.query["to"]).astimezone(UTC).replace(tzinfo=None)
        time = EPOCH + (min(to - timedelta(seconds=1), self.clock.now()) - EPOCH) // length * length
        candles = []
        while time >= self.listed[market] and len(candles) < min(count, self.most):
            if time.minute % 10 != 7:
                candles.append(self.candle(market, time, forming=time + length > self.clock.now()))
            time -= length
        return Answer(candles, headers={"Remaining-Req": f"group=candles; min=600; sec={10 - recent}"})

    def candle(self, market, time, forming):
        close = 1.0 if forming else self.close(market, time)
        return {
            "market": market,
            "candle_date_time_utc": time.isoformat(),
            "candle_date_time_kst": (time + timedelta(hours=9)).isoformat(),
            "opening_price": str(close - 1) if time.day % 2 else close - 1,
            "high_price": close + 2,
            "low_price": int(close - 3),
            "trade_price": close,
            "timestamp": 1_718_000_000_000,
            "candle_acc_trade_price": close * 1.5,
            "candle_acc_trade_volume": 1.5,
        }


HOLIDAYS = {datetime(2024, 5, 6), datetime(2024, 5, 15), datetime(2024, 6, 6)}


def trading_days(first, last):
    days = (first + n * DAY for n in range((last - first).days + 1))
    return [day for day in days if day.weekday() < 5 and day not in HOLIDAYS]


class Krx(StandIn):
    """005930 halts for two days and splits 50 for 1 on 13 May 2024; 0126Z0 is delisted after 8 May."""

    SPLIT = datetime(2024, 5, 13)
    HALT = (datetime(2024, 5, 9), datetime(2024, 5, 10))

    def __init__(self, clock):
        super().__init__(clock)
        self.quota, self.delay = 10_000, DAY
        self.edit = lambda row: row

    def worth(self, symbol, day):
        """The close, in shares as they are after any split."""
        if symbol == "005930" and day in self.HALT:
            day = datetime(2024, 5, 8)
        return 50_000 + 10 * noise(symbol, day)

    def answer(self, request):
        if request.headers.get("AUTH_KEY") != KEY:
            return Answer({"respMsg": "Unauthorized Key", "respCode": "401"})
        self.quota -= 1
        if self.quota < 0:
            return Answer(b"limit exceeded", 429)
        day = datetime.fromisoformat(request.query["basDd"])
        boards = {"stk_bydd_trd": ["005930", "00104K"], "ksq_bydd_trd": ["035720", "0126Z0"]}
        symbols = boards[request.path.removeprefix("/svc/apis/sto/")]
        if day > datetime(2024, 5, 8):
            symbols = [symbol for symbol in symbols if symbol != "0126Z0"]
        if not trading_days(day, day) or day + self.delay > self.clock.today_in_seoul():
            symbols = []
        return Answer({"OutBlock_1": [self.edit(self.row(symbol, day)) for symbol in symbols]})

    def row(self, symbol, day):
        scale = 50 if symbol == "005930" and day < self.SPLIT else 1
        close = scale * self.worth(symbol, day)
        base = scale * self.worth(symbol, trading_days(day - 7 * DAY, day - DAY)[-1])
        trade = 0 if symbol == "005930" and day in self.HALT else 1
        numbers = {
            "TDD_OPNPRC": base * trade,
            "TDD_HGPRC": max(base, close) * trade,
            "TDD_LWPRC": min(base, close) * trade,
            "TDD_CLSPRC": close,
            "CMPPREVDD_PRC": close - base,
            "FLUC_RT": f"{100 * (close / base - 1):.2f}",
            "ACC_TRDVOL": 1000 * trade,
            "ACC_TRDVAL": 1000 * close * trade or "-",
            "MKTCAP": close * 5_000_000 // scale,
            "LIST_SHRS": 5_000_000 // scale,
        }
        names = {"BAS_DD": f"{day:%Y%m%d}", "ISU_CD": symbol, "ISU_NM": "가상전자", "MKT_NM": "KOSPI"}
        return names | {name: str(number) for name, number in numbers.items()}


class Naver(StandIn):
    """Setting `split` restates all prices and no volume, as Naver does. Today's bar is still forming."""

    def __init__(self, clock):
        super().__init__(clock)
        self.listed = {"005930": datetime(2010, 1, 4), "00104K": datetime(2024, 1, 2)}
        self.listed |= {f"{n:06}": datetime(2024, 3, 4) for n in range(100, 120)}
        self.split = 1

    def close(self, symbol, day):
        return (50_000 + 50 * noise(symbol, day)) // self.split

    def answer(self, request):
        symbol, today = request.query["symbol"], self.clock.today_in_seoul()
        if symbol not in self.listed or (request.query["timeframe"], request.query["requestType"]) != (
            "day",
            "0",
        ):
            return Answer(b'<?xml version="1.0" encoding="EUC-KR" ?>\n<protocol />')
        items = []
        for day in trading_days(self.listed[symbol], today)[-min(int(request.query["count"]), 3000) :]:
            close = 1 if day == today else self.close(symbol, day)
            prices = f"{close}|{close + 100 // self.split}|{close - 100 // self.split}|{close}"
            items.append(f'<item data="{day:%Y%m%d}|{prices}|1000" />')
        about = f'symbol="{symbol}" name="가상S&T" origintime="{self.listed[symbol]:%Y%m%d}"'
        chart = f"<chartdata {about}>{chr(10).join(items)}</chartdata>"
        return Answer(
            f'<?xml version="1.0" encoding="EUC-KR" ?>\n<protocol>{chart}</protocol>\n'.encode("cp949")
        )
