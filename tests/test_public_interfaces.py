"""Libraries are used through their public interfaces only."""

import ast
import re

import pytest
from shells import ROOT

DOCUMENTED = {"_exit", "_asdict", "_replace", "_fields"}  # os._exit, and those of named tuples.
SQL_ON_MLFLOW = re.compile(r"\b(FROM|UPDATE|INTO) (runs|experiments|tags|params|metrics)\b")
SOURCES = sorted((ROOT / "src").rglob("*.py"))


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def private_uses(source):
    """Private names that are imported, or taken from an object, and that the file does not itself define."""
    nodes = list(ast.walk(ast.parse(source)))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls"):
            own.add(node.attr)
    names = []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names += ".".join([getattr(node, "module", None) or "", *(a.name for a in node.names)]).split(".")
        elif isinstance(node, ast.Attribute) and node.attr not in own:
            names.append(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            names += [a.value for a in node.args[1:2] if isinstance(a, ast.Constant) and a.value not in own]
    return [name for name in names if is_private(name)]


@pytest.mark.parametrize(
    "source",
    [
        "from hydra._internal.utils import thing",
        "from mlflow.store.db.utils import _initialize_tables",
        "hydra.utils._locate(name)",
        "distribution._contains(1)",
        "loky.process_executor._MAX_MEMORY_LEAK_SIZE = 0",
        "getattr(model, '_hidden')",
    ],
)
def test_the_scan_finds_each_kind(source):
    assert len(private_uses(source)) == 1


def test_no_source_file_uses_anothers_private_name():
    assert {file.name: found for file in SOURCES if (found := private_uses(file.read_text()))} == {}


def test_one_file_alone_touches_mlflows_tables():
    assert [file.name for file in SOURCES if SQL_ON_MLFLOW.search(file.read_text())] == ["moves.py"]
