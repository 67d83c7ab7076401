"""A stand-in for OpenDART. Its companies and filings are simulated."""

import io
import math
import zipfile
from datetime import datetime, timedelta

from stand_in_server import KEY, Answer, StandIn

COMPANIES = {"00126380": "005930", "00164779": "000660", "00999001": "0126Z0", "00999002": ""}
TITLES = [
    "단일판매ㆍ공급계약체결   ",
    "주요사항보고서(유상증자결정)",
    "[기재정정]주요사항보고서(유상증자결정)",
]


def archive(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def status(code, message="오류", xml=False):
    if xml:
        text = f'<?xml version="1.0"?><result><status>{code}</status><message>{message}</message></result>'
        return Answer(text.encode())
    return Answer({"status": code, "message": message})


class Dart(StandIn):
    """From 2024 on: each day, one filing in category B and four in I. A month of I takes two pages."""

    def __init__(self, clock):
        super().__init__(clock)
        self.quota, self.filings, self.no_body = 20_000, [], set()
        day = datetime(2024, 1, 1)
        while day <= clock.today_in_seoul():
            for category in "BIIII":
                self.file(day, category)
            day += timedelta(days=1)

    def file(self, day, category):
        """Some receipt numbers carry the day before `rcept_dt`, as those of late filings do."""
        n = len(self.filings)
        code = list(COMPANIES)[n % 4]
        row = {
            "corp_code": code,
            "corp_name": f"가상{n % 4}",
            "stock_code": COMPANIES[code],
            "corp_cls": "E" if code.startswith("00999") else "Y",
            "report_nm": TITLES[n % 3],
            "rcept_no": f"{day - timedelta(days=n % 7 == 0):%Y%m%d}{n:06}",
            "flr_nm": "가상",
            "rcept_dt": f"{day:%Y%m%d}",
            "rm": "정" if n % 3 == 1 else "",
        }
        self.filings.append((category, row))
        return row

    def answer(self, request):
        xml = request.path.endswith(".xml")
        if request.query.get("crtfc_key") != KEY:
            return status("010", "등록되지 않은 키입니다.", xml)
        self.quota -= 1
        if self.quota < 0:
            return status("020", "요청 제한을 초과하였습니다.", xml)
        endpoints = {
            "/api/list.json": self.list,
            "/api/document.xml": self.body,
            "/api/corpCode.xml": self.codes,
        }
        return endpoints[request.path](request.query)

    def list(self, query):
        first, last = query["bgn_de"], query["end_de"]
        months = (int(last[:4]) - int(first[:4])) * 12 + int(last[4:6]) - int(first[4:6])
        size, page = int(query["page_count"]), int(query["page_no"])
        if (months >= 3 and "corp_code" not in query) or size > 100 or first > last:
            return status("100")
        rows = [
            row
            for category, row in reversed(self.filings)
            if first <= row["rcept_dt"] <= last
            and query.get("pblntf_ty", category) == category
            and query.get("corp_code", row["corp_code"]) == row["corp_code"]
            and query.get("corp_cls", row["corp_cls"]) == row["corp_cls"]
            and not (query.get("last_reprt_at") == "Y" and row["rm"])
        ]
        if not (shown := rows[(page - 1) * size : page * size]):
            return status("013", "조회된 데이타가 없습니다.")
        counts = {"total_count": len(rows), "total_page": math.ceil(len(rows) / size)}
        return Answer(
            {"status": "000", "message": "정상", "page_no": page, "page_count": size, **counts, "list": shown}
        )

    def body(self, query):
        number = query["rcept_no"]
        if number in self.no_body:
            return status("014", "파일이 존재하지 않습니다.", xml=True)
        text = f'<?xml version="1.0" encoding="utf-8"?><DOCUMENT><P>계약 {number} 체결</P></DOCUMENT>'
        return Answer(archive(f"/{number}.xml", text.encode("cp949" if int(number) % 2 else "utf-8")))

    def codes(self, query):
        entries = "".join(
            f"<list><corp_code>{code}</corp_code><corp_name>가상 &amp; 회사</corp_name>"
            f"<stock_code>{symbol or ' '}</stock_code><modify_date>20240101</modify_date></list>"
            for code, symbol in COMPANIES.items()
        )
        return Answer(archive("CORPCODE.xml", f"<result>{entries}</result>"))
