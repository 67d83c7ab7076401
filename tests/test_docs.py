"""Runs each page's examples in order, on simulated files and against stand-in services.

A block with a title is a file. `python` and `bash` blocks run as they stand. A `console` block needs
something from outside, such as real data, a checkpoint or a cluster, and goes as far as it can without.
The scores in a `text output` block must be those that the command before it printed.
"""

import ast
import importlib
import json
import os
import re
import runpy
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path

import mlflow
import polars as pl
import pytest
from markdown_it import MarkdownIt
from own_tables import labels_for, tables_for
from shells import ROOT, shell
from stand_in_dart import Dart
from stand_in_prices import Upbit
from stand_in_services import serve, simulate_time

from dartboard import read_prices
from dartboard.cli import fetch, main
from dartboard.data.simulation import simulate
from dartboard.experiment.config import compose
from dartboard.tracking import Tracker
from dartboard.workspace import templates

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOK = ROOT / "docs" / "tutorial.ipynb"
REAL = r"\.\./shared/data|(?<=[=,])real(?=/)"
REAL_DATA = ROOT.parent / "shared" / "data"
ELSEWHERE = {
    r"python -m venv|(source |\. )\.venv|pip install": "test_package.py",
    r"dartboard init|cd |dvc |git (add|commit)": "test_pipeline.py",
    r"dartboard ui": "test_ui.py",
    r".*mlflow models serve|.*/invocations": "test_serving.py",
    r"ray |mlflow server|export MLFLOW_TRACKING_URI": "test_cluster.py",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the pages call the user's own, in a folder whose word lists have a history."""
    folder, market = tmp_path_factory.mktemp("files"), simulate(n_stocks=12, n_days=500)
    (folder / "prices").mkdir()
    market.prices.write_parquet(folder / "prices" / "all.parquet")
    for name in ("005930.csv", "new_prices.csv"):
        market.prices.filter(symbol="990002").with_columns(symbol=pl.lit("005930")).write_csv(folder / name)
    for name in ("filings.csv", "new_filings.csv"):
        market.filings.write_csv(folder / name)
    news = market.filings.select("time", text=pl.col("body").str.head(60), label="category").drop_nulls()
    news.write_csv(folder / "news.csv")
    for name, table in (tables_for(market) | {"labels": labels_for(market)}).items():
        table.write_csv(folder / f"{name}.csv")
    shutil.copytree(templates() / "conf" / "lexicon", folder / "conf" / "lexicon")
    shutil.copytree(templates() / "conf" / "label", folder / "conf" / "label")
    commit = "git add conf && git commit -qm words"
    shell(f"git init -q && {commit} && echo 이사회 >> conf/lexicon/negative.txt && {commit}", folder)
    return folder


@cache
def some_of_the_market(folder):
    """Of the real stocks, the 30 with the most filings. All 2,946 would take a minute for each page."""
    filings = pl.read_csv(REAL_DATA / "filings" / "list.csv", infer_schema=False)
    symbols = sorted(filings["stock_code"].value_counts().rows(), key=lambda row: (-row[1], row[0]))[:30]
    prices = read_prices(REAL_DATA / "krx" / "whole-market", symbols=[symbol for symbol, _ in symbols])
    prices.write_parquet(folder / "market.parquet")
    return str(folder / "market.parquet")


def tokens(page):
    text = page.read_text("utf-8")
    if page == NOTEBOOK:
        text = "\n\n".join("".join(c["source"]) for c in json.loads(text)["cells"] if "outputs" not in c)
    return MarkdownIt().enable("table").parse(text)


def run(command):
    if command.startswith("cd "):
        os.chdir(command.split()[1])
    elif command.startswith("dartboard ") and not re.search(r" [|>] ", command):
        assert main(shlex.split(command, comments=True)[1:]) == 0, command
    else:
        print(shell(command))


def scores(text):
    return set(re.findall(r"\b0\.\d{3,}|\d,\d{3}", text))


def run_as_far_as_possible(command, monkeypatch, scratch):
    command = re.sub(REAL, str(REAL_DATA), os.path.expandvars(command))
    can_read = str(REAL_DATA) not in command or REAL_DATA.is_dir()
    if can_read and (whole := f"{REAL_DATA}/krx/whole-market") in command:
        command = command.replace(whole, some_of_the_market(scratch))
    command = re.sub(r"^[A-Z_]+=\S+ (?=dartboard )", "", command)
    if variable := re.fullmatch(r'(\w+)="(.*)"', command):
        monkeypatch.setenv(*variable.groups())
    elif command.startswith("dartboard run "):
        outside = re.search(r"launcher|checkpoint|kobert|kf_deberta|mbert|kb_albert|frozen", command)
        run(command.replace(" run ", " run --dry-run " if can_read and not outside else " run --cfg ", 1))
    elif command.startswith("dartboard study "):
        if can_read:
            run(command)
    elif command.startswith("dartboard fetch "):
        assert fetch._arguments(shlex.split(command)[2:])
    elif command.startswith("dartboard pretrain "):
        assert compose(shlex.split(command)[2:])
    elif command.startswith(("python benchmarks/", "python docs/")):
        assert (ROOT / command.split()[1]).is_file()
    elif command.startswith("make "):
        shell(f"{command.replace('make ', 'make --just-print ', 1)}", ROOT)
    else:
        assert any(re.match(start, command) for start in ELSEWHERE), f"No test runs: {command}"


def with_run_id(text):
    return text.replace("RUN_ID", Tracker().records()[0].run_id) if "RUN_ID" in text else text


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """Starting a sweep's workers would take longer than its cells. They have tests of their own."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    mlflow.set_tracking_uri(None)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run(page, files, monkeypatch, capsys):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    clock = simulate_time(monkeypatch)
    with serve(Upbit, clock, monkeypatch), serve(Dart, clock, monkeypatch, key=True):
        for block in (token for token in tokens(page) if token.type == "fence"):
            lines = list(filter(None, re.sub(r"\\\n\s*", "", block.content).splitlines()))
            if title := re.search(r'title="(.+)"', block.info):
                Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(title[1]).write_text(block.content, "utf-8")
                importlib.invalidate_caches()
            elif block.info == "python":
                exec(with_run_id(block.content), {})
            elif block.info == "bash":
                capsys.readouterr()
                for line in lines:
                    run(with_run_id(line))
            elif block.info == "text output":
                printed = "".join(capsys.readouterr())
                assert set() < scores(block.content) <= scores(printed), f"It now prints:\n{printed}"
            elif block.info == "console":
                for line in lines:
                    run_as_far_as_possible(line.removeprefix("$ "), monkeypatch, files.parent)
            else:
                assert block.info in ("yaml", "text")


@pytest.mark.parametrize("page", [*PAGES, NOTEBOOK], ids=name_of)
def test_every_link_leads_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    for link in filter(None, (child.attrs.get("href") or child.attrs.get("src") for child in inline)):
        if link.startswith("https://"):
            continue
        name, _, heading = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), link
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], link


def test_the_notebook_runs_and_gives_the_scores_that_it_shows(capsys):
    notebook, names = json.loads(NOTEBOOK.read_text("utf-8")), {}
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
        *statements, last = ast.parse("".join(cell["source"])).body
        exec(ast.unparse(statements), names)
        print(eval(ast.unparse(last), names))
        shown = ["".join(output.get("text") or output["data"]["text/plain"]) for output in cell["outputs"]]
        assert shown and scores("".join(shown)) <= scores(capsys.readouterr().out)
    assert len(Tracker().records()) == len(names["tries"]) == 4


def test_the_reference_is_up_to_date():
    folder = ROOT / "docs" / "reference"
    pages = runpy.run_path(str(folder / "generate.py"))["pages"]()
    stale = [name for name, text in pages.items() if (folder / name).read_text("utf-8") != text]
    assert not stale, f"Out of date: {', '.join(stale)}. Run: python docs/reference/generate.py"
    assert "| `-j, --jobs JOBS` | cells at once" in pages["commands.md"]
    assert "### dartboard fetch upbit" in pages["commands.md"]
    assert "| `backtest.participation` | `0.05` | an order fills" in pages["settings.md"]
    assert "`compare(results, shared=True)`" in pages["python.md"]
