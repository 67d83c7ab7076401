"""Each command as a user types it and each Python call, on a small input and on the whole Korean market.

    python benchmarks/commands.py [--only audit evaluate ...] [--sizes small large] [--data ../shared/data]

A command's time includes its start-up. What a step needs, such as a run to explain, is made off the clock.
Each figure is seconds, with seconds of CPU in brackets. `fetch` asks the tests' stand-in, on loopback.
"""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import polars as pl
from sklearn.naive_bayes import GaussianNB

import dartboard
from dartboard.cli import COMMANDS
from dartboard.tracking import Tracker

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stand_in_prices import Naver
from stand_in_server import Clock

DARTBOARD = [sys.executable, "-m", "dartboard"]


def command(*arguments, **environment):
    done = subprocess.run(
        [*DARTBOARD, *map(str, arguments)], capture_output=True, env=os.environ | environment
    )
    if done.returncode > (arguments[0] == "audit"):  # An audit that finds something has still been made.
        raise ChildProcessError(done.stdout.decode() + done.stderr.decode())


@dataclass
class Case:
    """One size of input. Its properties are what steps need, each made once."""

    prices: Path
    dataset: str
    features: str
    cell: list[str]
    filings: list[str]
    sized: list[str]
    """Prices with market caps."""
    texts: pl.DataFrame
    downloads: int

    @cached_property
    def run(self):
        command("run", *self.cell)
        return Tracker().records()[0].run_id

    @cached_property
    def other_run(self):
        known = {self.run, *(record.run_id for record in Tracker().records())}
        command("run", *self.cell, "model=logreg_l1")
        return next(record.run_id for record in Tracker().records() if record.run_id not in known)

    @cached_property
    def replay(self):
        """Up to the eve of a month's last close."""
        command("forward", "replay", "past", self.run, "--since", "2023-11-29", "--until", "2023-11-29")
        return "past"

    @cached_property
    def workspace(self):
        command("init", "study")
        return Path("study").absolute()

    @cached_property
    def samples(self):
        return dartboard.make_samples(self.dataset, prices=self.prices, features=self.features)

    @cached_property
    def result(self):
        return judged(dartboard.evaluate(GaussianNB(), self.samples))

    @cached_property
    def signal(self):
        """The five-day reversal of every bar."""
        close = pl.col("close")
        fall = (close.shift(5) / close).over("symbol")
        self.samples.bars.select("symbol", date="time", score=fall).drop_nulls().write_parquet("fall.parquet")
        return "fall.parquet"

    @cached_property
    def scored(self):
        return judged(dartboard.score(self.signal, self.samples))


def judged(result):
    """Metrics and the verdict are worked out on first use."""
    repr(result)
    return result


def pretrain(case):
    case.texts.write_csv("news.csv")
    command("pretrain", "data.texts=news.csv", "pretrain.epochs=1")


def fetch(case):
    codes = [f"{number:06}" for number in range(100, 100 + case.downloads)]
    with Naver(Clock()) as server:
        server.listed = dict.fromkeys(codes, datetime(2014, 1, 2))
        command("fetch", "krx", *codes, "--source", "naver", DARTBOARD_NAVER_URL=server.url, no_proxy="*")


def ui(case):
    """Until the server takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen([*DARTBOARD, "ui", "--port", str(address[1])], **quiet) as server:
        while server.poll() is None:
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(address):
                return os.killpg(server.pid, 9)
            time.sleep(0.05)
    raise ChildProcessError("dartboard ui did not start.")


def ingest(case):
    with contextlib.chdir(case.workspace):
        Path("params.yaml").write_text(f"sources:\n  prices: {case.prices}\n")
        command("stage", "ingest", "prices")


def study(name):
    return lambda case: command("study", name, *case.filings)


STEPS = {
    "init": ([], lambda case: case.workspace),
    "completion": ([], lambda case: command("completion")),
    "fetch": ([], fetch),
    "inspect": ([], lambda case: command("inspect", case.prices)),
    "stage ingest": (["workspace"], ingest),
    "run": ([], lambda case: case.run),
    "run finished": (["run"], lambda case: command("run", *case.cell)),
    "predict": (["run"], lambda case: command("predict", case.run, case.prices, "--out", "scores.parquet")),
    "backtest": (["run"], lambda case: command("backtest", case.run, "backtest.capital=1e9")),
    "explain": (["run"], lambda case: command("explain", case.run)),
    "score": (
        ["signal"],
        lambda case: command("score", case.signal, f"dataset={case.dataset}", case.cell[-1]),
    ),
    "compare": (["other_run"], lambda case: command("compare", case.run, case.other_run)),
    "report": (["run"], lambda case: command("report")),
    "ui": (["run"], ui),
    "tune": ([], lambda case: command("tune", *case.cell, "--trials", 10)),
    "audit": ([], lambda case: command("audit", *case.cell)),
    "pretrain": ([], pretrain),
    **{f"study {name}": ([], study(name)) for name in ("events", "labels", "plunges")},
    "study turnover": ([], lambda case: command("study", "turnover", *case.sized)),
    "cache": (["run"], lambda case: command("cache")),
    "forward start": (["run"], lambda case: command("forward", "start", "live", case.run)),
    "forward replay": (["run"], lambda case: case.replay),
    "forward update": (
        ["replay"],
        lambda case: command("forward", "update", case.replay, "--until", "2023-11-30"),
    ),
    "forward show": (["replay"], lambda case: command("forward", "show", case.replay)),
    "make_samples()": ([], lambda case: case.samples),
    "evaluate()": (["samples"], lambda case: case.result),
    "score()": (["signal"], lambda case: case.scored),
    "compare()": (["result", "scored"], lambda case: dartboard.compare([case.result, case.scored]).table),
    "backtest()": (["result"], lambda case: repr(case.result.backtest(capital=1e9))),
    "explain()": (["result"], lambda case: repr(case.result.explain())),
    "log()": (["result"], lambda case: case.result.log()),
}
"""By name: the properties of a `Case` that the step needs, and the step."""


def cases(data):
    news = pl.read_csv(data / "sentiment/headlines-unlabelled.csv")
    one, market = data / "krx/005930.KS.csv", data / "krx/daily"
    filings = [f"data.filings={data / 'filings/list.csv'}", f"data.prices={market}"]
    small = ["dataset=direction", f"data.prices={one}"]
    large = ["experiment=naive_bayes_winners", f"data.prices={market}"]
    sized = [f"data.prices={data / 'krx/whole-market'}"]
    return {
        "small": Case(one, "direction", "chart", small, [], [], news.head(300), 1),
        "large": Case(market, "winner_loser", "factors", large, filings, sized, news, 40),
    }


def measure(case, name):
    needs, step = STEPS[name]
    for need in needs:
        getattr(case, need)
    before = os.times()
    step(case)
    *cpu, seconds = (now - then for now, then in zip(os.times(), before, strict=True))
    return f"{seconds:.1f} ({sum(cpu):.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="../shared/data", type=Path)
    parser.add_argument("--only", nargs="+", metavar="STEP", help=f"or a first word: {', '.join(STEPS)}")
    parser.add_argument("--sizes", nargs="+", default=["small", "large"], choices=["small", "large"])
    options = parser.parse_args()
    if untimed := COMMANDS.keys() - {name.split()[0] for name in STEPS}:
        sys.exit(f"No step times {', '.join(sorted(untimed))}. Add one to STEPS.")
    chosen = [name for name in STEPS if not options.only or {name, name.split()[0]} & set(options.only)]
    if not chosen:
        parser.error(f"--only takes some of {', '.join(STEPS)}")
    inputs, failures = cases(options.data.resolve()), []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            case = inputs.pop(size)
            for name in chosen:
                try:
                    print(f"{size:<7}{name:<18}{measure(case, name):>14}", flush=True)
                except ChildProcessError as error:
                    failures.append(f"{size} {name}: {error}")
                    print(f"{size:<7}{name:<18}{'failed':>14}", flush=True)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
