import gzip
import logging
import traceback
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stand_in_dart import status
from stand_in_server import DROP, KEY, Answer

from dartboard.data.services import client
from dartboard.errors import DartboardError

COINS = "upbit KRW-ETH --start 2024-02-01 --end 2024-02-29"
COMMANDS = {
    "upbit": COINS,
    "naver": "krx 00104K --source naver",
    "krx": "krx --start 2024-05-02 --end 2024-05-02",
    "dart": "dart 005930 --start 2024-01-01 --end 2024-01-09 --categories B --bodies",
}
PASSING_FAULTS = [
    DROP,
    Answer(b"<html>Bad gateway</html>", 502),
    Answer(b"Too many API requests.", 429),
    Answer({"error": {"name": "too_many_requests"}}, 429),
    Answer(b"[{", headers={"Content-Length": 500}),
    Answer(b"<html>maintenance</html>"),
    Answer(b""),
    Answer(b"not gzip", headers={"Content-Encoding": "gzip"}),
    Answer(b"[" * 100_000),
]


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in Path(folder).rglob("*") if f.is_file()}


@pytest.mark.parametrize("service", COMMANDS)
def test_passing_faults_change_nothing(service, request, fetch):
    stand_in = request.getfixturevalue(service)
    fetch(f"{COMMANDS[service]} --out clean")
    for n, fault in enumerate(PASSING_FAULTS):
        stand_in.faults = {len(stand_in.requests) + step: fault for step in (0, 2, 4)}
        fetch(f"{COMMANDS[service]} --out faulty{n}")
        assert files(f"faulty{n}") == files("clean")


def test_retries_back_off_and_end(upbit, fetch):
    upbit.intercept = lambda request: Answer(status=503)
    with pytest.raises(DartboardError, match=r"gave up after 6 attempts\. The last: HTTP 503"):
        fetch(COINS)
    assert [request.second for request in upbit.requests] == [0, 1, 3, 7, 15, 31]


@pytest.mark.parametrize(("asked", "waited"), [("20", 20), ("86400", 60), ("soon", 1)])
def test_retry_after_is_honoured_within_bounds(upbit, fetch, asked, waited):
    upbit.faults[0] = Answer(status=429, headers={"Retry-After": asked})
    fetch(COINS)
    assert upbit.requests[1].second == waited


def test_a_reply_that_takes_too_long_is_dropped(upbit, fetch, clock):
    upbit.intercept = lambda request: clock.sleep(client.MAX_REPLY_SECONDS + 1)
    with pytest.raises(DartboardError, match="took over 300 s"):
        fetch(COINS)


def test_a_reply_that_inflates_past_the_limit_is_refused_in_bounded_memory(upbit, fetch):
    upbit.faults[0] = Answer(gzip.compress(bytes(200 * 2**20), 1), headers={"Content-Encoding": "gzip"})
    tracemalloc.start()
    try:
        with pytest.raises(DartboardError, match="limit of 32 MiB"):
            fetch(COINS)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()
    assert len(upbit.requests) == 1


@pytest.mark.parametrize("service", ["dart", "krx"])
def test_the_key_reaches_no_output_error_log_or_file(service, request, fetch, upbit, capsys, caplog):
    """The stand-in quotes the key back in every way that it can."""
    stand_in = request.getfixturevalue(service)
    caplog.set_level(logging.DEBUG)
    faults = [
        DROP,
        Answer(KEY.encode(), 500, {"X-Request": KEY}),
        Answer(KEY.encode(), 403),
        Answer(KEY.encode()),
        Answer(headers={f"broken {KEY}": "header"}),
        Answer(status=302, headers={"Location": f"{upbit.url}/?crtfc_key={KEY}"}),
        Answer({"respCode": "500", "respMsg": KEY}),
        *(status(code, padding + KEY, xml=True) for code in ("010", "800") for padding in ("", "x" * 170)),
    ]
    seen = []
    for n, fault in enumerate(faults):
        last_good = len(stand_in.requests) + n % 3
        stand_in.intercept = lambda _, fault=fault, last=last_good: len(stand_in.requests) > last and fault
        with pytest.raises(DartboardError) as raised:
            fetch(f"{COMMANDS[service].replace('end 2024-05-02', 'end 2024-05-03')} --out stopped{n}")
        assert raised.value.__context__ is None or KEY not in repr(raised.value.__context__)
        seen += traceback.format_exception(raised.value)
    stand_in.intercept = lambda _: None
    assert fetch(COMMANDS[service]) == 0
    seen += [*capsys.readouterr(), caplog.text, *(repr(vars(record)) for record in caplog.records)]
    seen += [name + content.decode("latin-1") for name, content in files(".").items()]
    assert KEY in str([(sent.target, str(sent.headers)) for sent in stand_in.requests])
    assert "HTTP Request" in caplog.text
    assert not [text for text in seen if KEY[:8] in text]
    assert not upbit.requests, "a redirect was followed"


@pytest.mark.parametrize("key", [f'"{KEY}"', f"{KEY}\n{KEY}", f"{KEY}키"])
def test_a_mangled_key_is_refused_without_being_shown(dart, fetch, monkeypatch, key):
    monkeypatch.setenv("DART_API_KEY", key)
    with pytest.raises(DartboardError, match="DART_API_KEY holds") as raised:
        fetch("dart")
    assert KEY not in str(raised.value)
    assert not dart.requests


def test_a_missing_key_is_named_and_white_space_around_one_is_harmless(dart, fetch, monkeypatch):
    monkeypatch.setenv("DART_API_KEY", " ")
    with pytest.raises(DartboardError, match="Set the environment variable DART_API_KEY"):
        fetch(COMMANDS["dart"])
    monkeypatch.setenv("DART_API_KEY", f" {KEY}\r\n")
    assert fetch(COMMANDS["dart"]) == 0


@pytest.mark.parametrize("address", ["", "not an address", "http://"])
def test_a_bad_address_never_falls_back_to_the_real_one(fetch, monkeypatch, address):
    monkeypatch.setenv("DARTBOARD_UPBIT_URL", address)
    with pytest.raises(DartboardError, match="DARTBOARD_UPBIT_URL is not"):
        fetch(COINS)


JSON = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.sampled_from(["000", "-", "", "20240502", "2024-02-02T00:00:00Z"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["status", "list", "total_page", "total_count", "OutBlock_1", "candle_date_time_utc"]
            ),
            inner,
        )
    ),
    max_leaves=6,
)


@pytest.mark.parametrize("service", ["upbit", "krx", "dart"])
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(body=JSON | st.binary(max_size=20))
def test_any_reply_gives_a_clear_error(service, request, fetch, body):
    request.getfixturevalue(service).intercept = lambda _: Answer(body)
    with pytest.raises(DartboardError):
        fetch(COMMANDS[service].replace(" 005930", ""))


@pytest.mark.parametrize("service", COMMANDS)
@pytest.mark.parametrize(
    "refusal",
    [
        Answer({"error": {"name": "invalid_query", "message": "잘못된 요청"}}, 400),
        Answer({"respCode": "403", "respMsg": "잘못된 요청"}, 403),
        Answer("<p>잘못된\n<b>요청</b>".encode("cp949"), 404, {"Content-Type": "text/html; charset=euc-kr"}),
        Answer("잘못된 요청".encode() + b"\x1b[2J" * 9999, 418),
        Answer("잘못된 요청".encode(), 503),
    ],
)
def test_a_refusal_shows_the_services_own_reason(service, refusal, request, fetch):
    request.getfixturevalue(service).intercept = lambda _: refusal
    with pytest.raises(DartboardError, match=f"HTTP {refusal.status}: .*잘못된 요청") as raised:
        fetch(COMMANDS[service])
    assert str(raised.value).isprintable() and len(str(raised.value)) < 800
