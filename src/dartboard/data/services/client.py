"""HTTP for every service: paced, retried within bounds, capped in size, and silent about keys."""

import json
import logging
import os
import re
import ssl
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Self, TypeVar

import httpx
import polars as pl
import tenacity
from tqdm import tqdm

from dartboard.errors import DartboardError

T = TypeVar("T")

ADDRESSES = {
    "dart": "https://opendart.fss.or.kr",
    "krx": "https://data-dbg.krx.co.kr",
    "naver": "https://fchart.stock.naver.com",
    "upbit": "https://api.upbit.com",
}
ATTEMPTS = 6
MAX_REPLY_BYTES = 32 * 2**20
MAX_REPLY_SECONDS = 300
MAX_WAIT_SECONDS = 60
RESUME = "What has arrived is kept: run the same command again to go on."
# These log each request's URL and each reply's headers, and either can hold a key.
LIBRARY_LOGGERS = ("httpx", "httpcore.http11")
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, pl.exceptions.PolarsError)


class Transient(Exception):
    """A fault that the same request may not meet again."""


class Unavailable(DartboardError):
    """Every attempt at one request failed."""


class TooLarge(DartboardError):
    """A reply passed the size limit."""


@dataclass(frozen=True)
class Service:
    """`DARTBOARD_<NAME>_URL` replaces a service's address, and `<NAME>_API_KEY` holds its key."""

    name: str
    title: str
    requests_per_second: float
    key_parameter: str | None = None
    key_header: str | None = None
    more_ciphers: str | None = None
    """OpenSSL's name for ciphers that the service needs and Python may not offer."""

    @property
    def key_variable(self) -> str:
        return f"{self.name.upper()}_API_KEY"

    @property
    def has_key(self) -> bool:
        return bool(os.environ.get(self.key_variable, "").strip())

    def key(self) -> str:
        if not (self.key_parameter or self.key_header):
            return ""
        if not self.has_key:
            raise DartboardError(
                f"{self.title} needs a key. Set the environment variable {self.key_variable}."
            )
        key = os.environ[self.key_variable].strip()
        # No URL or header escapes these characters, so the key has one spelling to hide.
        if not re.fullmatch(r"[\w.~-]+", key, re.ASCII):
            raise DartboardError(
                f"{self.key_variable} holds quotes, spaces or other characters that no key has. "
                "Set it to the key alone."
            )
        return key

    def tls(self) -> ssl.SSLContext:
        """httpx's own settings, which verify certificates, with `more_ciphers` as the last resort."""
        context = httpx.create_ssl_context()
        if self.more_ciphers:
            usual = [cipher["name"] for cipher in context.get_ciphers()]
            context.set_ciphers(":".join([*usual, self.more_ciphers]))
        return context

    def address(self) -> httpx.URL:
        variable = f"DARTBOARD_{self.name.upper()}_URL"
        with suppress(httpx.InvalidURL):
            address = httpx.URL(os.environ[variable] if variable in os.environ else ADDRESSES[self.name])
            if address.scheme in ("http", "https") and address.host:
                return address
        raise DartboardError(f"{variable} is not an http(s) address. Correct it, or unset it.")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    encoding: str

    @property
    def outcome(self) -> str:
        """The status, and the service's own words on it. Put it last: a long message is cut short."""
        text = self.body.decode(self.encoding, errors="replace")
        with suppress(*MALFORMED):  # JSON may spell Hangul in escapes.
            text = json.dumps(json.loads(text), ensure_ascii=False)
        words = " ".join(re.sub(r"<[^<>]*>", " ", text).split())
        return f"HTTP {self.status}: {words}" if words else f"HTTP {self.status}"


class Client:
    """One connection to one service, used as a context manager."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self._key = service.key()
        self._next_turn = 0.0
        self._http = httpx.Client(
            base_url=service.address(),
            headers={"Accept-Encoding": "gzip", "User-Agent": "dartboard"},
            timeout=30,
            verify=service.tls(),
            follow_redirects=False,
        )

    def __enter__(self) -> Self:
        for name in LIBRARY_LOGGERS:
            logging.getLogger(name).addFilter(self._hide_key_in_log)
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()
        for name in LIBRARY_LOGGERS:
            logging.getLogger(name).removeFilter(self._hide_key_in_log)

    def get(self, path: str, parameters: Mapping[str, str | int], parse: Callable[[Reply], T]) -> T:
        """Return `parse(reply)`, which sees statuses 2xx and 4xx but for 408 and 429.

        `parse` raises DartboardError to stop. If it raises Transient, or trips over a malformed reply, the
        request is sent again.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(),
            sleep=self.pause,
            before_sleep=self._tell_of_retry,
            reraise=True,
        )
        try:
            return retrying(self._attempt, path, parameters, parse)
        except Transient as fault:
            kind: type[DartboardError] = Unavailable
            cause = f"gave up after {ATTEMPTS} attempts. The last: {self._shown(fault, 200)}. {RESUME}"
        except DartboardError as refusal:
            kind, cause = type(refusal), self._shown(refusal, 600)
        # Raised out here so that the original, which may hold the key, is not chained to it.
        raise kind(f"{self.service.title}: {cause}")

    def pause(self, seconds: float) -> None:
        """Send nothing for this long."""
        self._next_turn = max(self._next_turn, monotonic() + seconds)

    def _attempt(self, path: str, parameters: Mapping[str, str | int], parse: Callable[[Reply], T]) -> T:
        sleep(max(0.0, self._next_turn - monotonic()))
        self.pause(1 / self.service.requests_per_second)
        try:
            reply = self._send(path, parameters)
        except httpx.HTTPError as fault:
            if "CERTIFICATE_VERIFY_FAILED" in str(fault):
                raise DartboardError(
                    f"the certificate of {self._http.base_url.host} is not trusted. Check this machine's "
                    f"clock, or set SSL_CERT_FILE to your proxy's certificates. ({fault})"
                ) from None
            raise Transient(f"no answer from {self._http.base_url.host} ({fault!r})") from None
        if reply.status in (408, 429) or reply.status >= 500:
            if (wait := reply.headers.get("Retry-After", "")).isdecimal():
                self.pause(min(float(wait), MAX_WAIT_SECONDS))
            raise Transient(reply.outcome)
        if 300 <= reply.status < 400:
            raise DartboardError(
                f"{path} redirects elsewhere, and redirects are never followed. Check whether the service "
                f"is down or has moved; DARTBOARD_{self.service.name.upper()}_URL sets its address."
            )
        try:
            return parse(reply)
        except DartboardError:
            raise
        except MALFORMED as fault:
            # The fault's own text could quote a part of the key, which _hide_key would miss.
            raise Transient(f"a reply to {path} not in the expected form ({type(fault).__name__})") from None

    def _send(self, path: str, parameters: Mapping[str, str | int]) -> Reply:
        service = self.service
        query = {**parameters, service.key_parameter: self._key} if service.key_parameter else parameters
        headers = {service.key_header: self._key} if service.key_header else {}
        deadline, body = monotonic() + MAX_REPLY_SECONDS, bytearray()
        with self._http.stream("GET", path, params=query, headers=headers) as response:
            # One layer of gzip inflates a chunk by a bounded amount; stacked encodings would outrun the cap.
            if response.headers.get("Content-Encoding", "gzip").lower() not in ("gzip", "identity"):
                raise Transient("a reply in an encoding that was not asked for")
            for chunk in response.iter_bytes():
                if len(body) + len(chunk) > MAX_REPLY_BYTES:
                    raise TooLarge(
                        f"a reply to {path} passed the limit of {MAX_REPLY_BYTES // 2**20} MiB. "
                        "Check the service's address and any proxy in between."
                    )
                if monotonic() > deadline:
                    raise Transient(f"a reply that took over {MAX_REPLY_SECONDS} s")
                body += chunk
        return Reply(response.status_code, response.headers, bytes(body), response.encoding or "utf-8")

    def _tell_of_retry(self, state: tenacity.RetryCallState) -> None:
        fault = self._shown(state.outcome and state.outcome.exception(), 200)
        tqdm.write(f"{self.service.title}: {fault}. Trying again.", file=sys.stderr)

    def _shown(self, fault: object, length: int) -> str:
        """A fault quotes the service, whose words may hold the key or a terminal's control codes."""
        return "".join(c if c.isprintable() else " " for c in self._hide_key(str(fault))[:length])

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text

    def _hide_key_in_log(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._hide_key(record.getMessage()), ()
        return True


def require_success(reply: Reply) -> None:
    if reply.status != 200:
        raise DartboardError(
            f"the request was refused. Check the arguments, the service's address and any proxy in between. "
            f"{RESUME} ({reply.outcome})"
        )
