"""Writes the reference pages beside it, from the commands' help, conf/ and the docstrings.

Run `python docs/reference/generate.py` after changing any of those. tests/test_docs.py says when it is due.
"""

import ast
import io
import os
import re
import textwrap
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import yaml

from dartboard.cli import COMMANDS, main

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SHARED_FLAGS = "Hydra's flags"
GROUPS = ("dataset", "label", "model", "validation", "backtest", "pretrain", "launcher")
LISTED_GROUPS = ("features", "experiment")
PACKAGES = (
    "dartboard",
    "dartboard.experiment",
    "dartboard.validation",
    "dartboard.features",
    "dartboard.forward",
)
WITH_MEMBERS = ("Result", "Comparison", "Backtest", "Explanation")
NAMES = (
    "dartboard.core.Comparison",
    "dartboard.backtest.Backtest",
    "dartboard.explanation.record.Explanation",
    "dartboard.datasets.samples.Samples",
    "dartboard.metrics.Metric",
    "dartboard.tasks.Task",
    "dartboard.models.neural.NeuralNet",
)


def pages() -> dict[str, str]:
    """Each page's text, by its file name."""
    made = {
        "commands.md": ("Commands", "each command's `--help`", _commands()),
        "settings.md": ("Settings", "the files in `conf/` and their comments", _settings()),
        "python.md": ("Python names", "the docstrings", _python()),
    }
    note = "<!-- Do not edit. Change the source, and run: python docs/reference/generate.py -->"
    return {
        name: "\n\n".join([note, f"# {title}", f"Generated from {source}.", *filter(None, blocks)]) + "\n"
        for name, (title, source, blocks) in made.items()
    }


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if rows else ""


def _commands() -> Iterator[str]:
    yield "`key=value` stands for any number of [settings](settings.md)."
    listed = [[f"[`{name}`](#dartboard-{name})", about] for name, about in COMMANDS.items()]
    yield _table(["Command", "Does"], listed)
    for name in COMMANDS:
        yield from _command([name])
    yield f"## {SHARED_FLAGS}"
    yield _table(["Flag", "Meaning"], _arguments(_help(["run"]).split(SHARED_FLAGS)[1].split("\n\n")[0]))


def _help(words: list[str]) -> str:
    """With no line wrapped, so that it does not depend on the terminal."""
    printed, plain = io.StringIO(), patch.dict(os.environ, COLUMNS="10000", PYTHON_COLORS="0")
    with plain, redirect_stdout(printed), redirect_stderr(io.StringIO()), suppress(SystemExit):
        main([*words, "--help"])
    return printed.getvalue()


def _command(words: list[str]) -> Iterator[str]:
    name = " ".join(["dartboard", *words])
    usage, *paragraphs = _help(words).strip().split("\n\n")
    rows, prose = [], []
    for paragraph in paragraphs:
        if paragraph.startswith(SHARED_FLAGS):
            prose.append(f"It takes [{SHARED_FLAGS}](#hydras-flags).")
        elif paragraph.startswith("example"):
            examples = re.findall(r"dartboard [^;\n]+", paragraph)
            prose.append(f"For example: {', '.join(f'`{example}`' for example in examples)}.")
        elif re.match(r".*:\n  ", paragraph):
            rows += [] if paragraph.startswith("choices") else _arguments(paragraph)
        else:
            prose.append(" ".join(paragraph.split()))
    candidates = [row[0].strip("`") for row in rows if re.fullmatch(r"`[a-z-]+`", row[0]) and len(words) == 1]
    below = [word for word in candidates if _help([*words, word]).startswith(f"usage: {name} {word} ")]
    yield f"{'#' * (len(words) + 1)} {name}"
    yield f"`{re.sub(r' .--?[a-z][^]]*]', '', usage.removeprefix('usage: '))}`"
    yield " ".join(prose)
    yield _table(["Argument", "Meaning"], rows)
    for word in below:
        yield from _command([*words, word])


def _arguments(section: str) -> list[list[str]]:
    """Python 3.13 writes `-j, --jobs N` where 3.12 has `-j N, --jobs N`."""
    lines = re.sub(r"\n {6,}", "  ", section).splitlines()[1:]
    pairs = [[*re.split(r" {2,}", line.strip(), maxsplit=1), ""] for line in lines]
    return [
        ["`" + re.sub(r"^(-\S+) \S+, ", r"\1, ", flags) + "`", about]
        for flags, about, *_ in pairs
        if flags != "-h, --help" and (about or not flags.isupper())
    ]


def _settings() -> Iterator[str]:
    yield (
        "Choose from a group as in `model=lightgbm`, and change a setting as in `model.num_leaves=31`. "
        "`dartboard run --cfg` prints all that a cell will use. "
        "[Running experiments](../experiments.md#change-a-setting) has the grammar."
    )
    yield " · ".join(f"[{group}](#{group})" for group in ("general", *GROUPS, *LISTED_GROUPS))
    yield "## general"
    yield from _config(ROOT / "conf" / "config.yaml", "")
    for group in (*GROUPS, *LISTED_GROUPS):
        files = sorted((ROOT / "conf" / group).glob("*.yaml"), key=lambda file: file.stem)
        yield f"## {group}"
        if group in LISTED_GROUPS:
            rows = [[f"[`{file.stem}`](../../conf/{group}/{file.name})", _about(file)] for file in files]
            yield _table([f"`{group}=`", "Is"], rows)
            continue
        for file in files:
            yield f"### {group}={file.stem}" if len(files) > 1 else ""
            yield from _config(file, f"{group}.")


def _about(file: Path) -> str:
    """The comment that opens a config."""
    opening = re.match(r"(#.*\n)*", file.read_text("utf-8"))[0]
    return " ".join(line[2:] for line in opening.splitlines() if "@package" not in line)


def _config(file: Path, prefix: str) -> Iterator[str]:
    text = file.read_text("utf-8")
    prefix = "" if "@package _global_" in text else prefix
    defaults = [entry for entry in yaml.safe_load(text).get("defaults", []) if entry != "_self_"]
    bases = [f"`{entry}`" for entry in defaults if isinstance(entry, str) and "/" not in entry]
    pairs = [pair for entry in defaults if isinstance(entry, dict) for pair in entry.items()]
    chosen = [f"`{key.split('/')[-1]}={value}`" for key, value in pairs if value and "@" not in key]
    settings = list(_leaves(yaml.compose(text), text.splitlines(), prefix))
    plain = [f"`{key}={value}`" for key, value, about in settings if not about]
    sentences = {"It has the settings of": bases, "It chooses": chosen, "It sets": plain}
    yield " ".join([_about(file), *(f"{s} {', '.join(items)}." for s, items in sentences.items() if items)])
    rows = [[f"`{key}`", f"`{value}`", about] for key, value, about in settings if about]
    yield _table(["Setting", "Default", "Meaning"], rows)


def _leaves(node: yaml.Node, lines: list[str], prefix: str) -> Iterator[tuple[str, str, str]]:
    """Each setting's dotted name, its value as written, and the comment on its line."""
    for key, value in node.value:
        if key.value == "defaults" or key.value.startswith("_"):
            continue
        if isinstance(value, yaml.MappingNode) and value.value:
            yield from _leaves(value, lines, f"{prefix}{key.value}.")
        elif (start := value.start_mark).line == (end := value.end_mark).line:
            line = lines[start.line]
            yield prefix + key.value, line[start.column : end.column], line[end.column :].partition("# ")[2]


def _python() -> Iterator[str]:
    yield "[From Python](../python.md) shows them at work. `help(NAME)` adds examples, and every method."
    exported = [f"{package}.{name}" for package in PACKAGES for name in _exports(package)]
    for name in (*exported, *NAMES):
        node = _definition(name)
        members = [part for part in node.body if isinstance(part, ast.FunctionDef)]
        is_class = isinstance(node, ast.ClassDef)
        call = next((part for part in members if part.name == "__init__"), None) if is_class else node
        yield f"## {name}"
        yield f"`{_signature(node.name, call)}`" if call else ""
        yield from _docstring(node)
        rows = [
            [f"`{_signature(part.name, part)}`", " ".join(about.split("\n\n")[0].split())]
            for part in members
            if node.name in WITH_MEMBERS and part.name[0] != "_" and (about := ast.get_docstring(part))
        ]
        yield _table(["Member", "Is"], rows)


def _module(name: str) -> ast.Module:
    """The source is read and not imported, which would take torch's seconds."""
    path = ROOT.joinpath("src", *name.split("."))
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8"))


def _exports(package: str) -> list[str]:
    assigned = (node for node in _module(package).body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(node.value) for node in assigned if ast.unparse(node.targets) == "__all__")


def _definition(dotted: str) -> ast.ClassDef | ast.FunctionDef:
    module, _, name = dotted.rpartition(".")
    for node in ast.walk(_module(module)):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
            return node
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return _definition(f"{node.module}.{name}")
    raise LookupError(f"{module} has no {name}. Correct NAMES in {Path(__file__).name}.")


def _signature(name: str, function: ast.FunctionDef) -> str:
    if any("property" in ast.unparse(decorator) for decorator in function.decorator_list):
        return name
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"{name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(function.args))})"


def _docstring(node: ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    """A NumPy-style docstring in Markdown, less its examples."""
    summary, *sections = re.split(r"\n(.+)\n-{3,}\n", ast.get_docstring(node) or "")
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title != "Examples":
            yield f"**{title}**"
            yield re.sub(r"(?m)^(\S.*)\n((?:(?:    .*)?(?:\n|$))+)", _entry, body).strip()


def _entry(found: re.Match[str]) -> str:
    if not found[2].strip():
        return found[0]
    about = textwrap.indent(textwrap.dedent(found[2]).strip(), "  ")
    return f"- `{found[1]}`:{chr(10) + about if about.startswith('  -') else about[1:]}\n"


if __name__ == "__main__":
    for name, text in pages().items():
        (HERE / name).write_text(text, "utf-8", newline="\n")
