"""The code that a cell can reach by imports, hashed without its comments, docstrings and formatting."""

from __future__ import annotations

import ast
import hashlib
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from dartboard.experiment.own_code import own_files, own_places
from dartboard.storage import cached

_PACKAGE = Path(__file__).parents[1]
_NO_RESULT = re.compile(
    r"""dartboard\.(
        (report|tracking|figures|\w+\.plots)\b  # These show or store a result.
        | verdicts\.(answers|boards|pairs|rows|strategies|table)$  # Each report works the verdicts out anew.
        | (datasets\.(source|feature_rows)|core\.samples)$  # The samples are hashed by content,
        | experiment\.(config|unread)$  # and so is the config.
        | tasks$  # The list of all tasks. A cell names its own.
    )""",
    re.VERBOSE,
)
"""Code counts unless it is named here, so a module that is added later cannot be missed."""
_BY_NAME = re.compile(rb"'(importlib[\w.]*|__import__|exec|hydra[\w.]*|runpy)'")
"""In a file's syntax tree, marks code that may import by a name which is worked out as it runs."""
_first_read: dict[str, tuple[object, str]] = {}
"""For each module, which import of it this process had on first reading the file, and the file's hash."""


@dataclass
class Reach:
    """A hash for each module of dartboard's or the user's own, and the libraries that they import."""

    modules: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)
    chosen: set[str] = field(default_factory=set)
    """The top-level names that the user's config or code asks for."""
    edited: bool = False
    """Whether a file of the user's has changed since this process imported it, and so is not what runs."""


@dataclass
class _Source:
    digest: str = ""
    imports: list[str] = field(default_factory=list)
    passed_on: dict[str, str] = field(default_factory=dict)
    """Where each name comes from that it imports from elsewhere."""
    by_name: bool = False


def reach(names: Iterable[str]) -> Reach:
    """All that these dotted names lead to, through imports at any depth of a file."""
    names = sorted(names)
    if any(_files(name) for name in names if not name.startswith("dartboard.")):
        found = _follow(names)
        found.edited = sum(map(_edited, found.modules, found.modules.values())) > 0
        return found
    return cached("code", [names, package_digest(), sys.version], lambda: _follow(names))


@cache
def package_digest() -> str:
    """Of every letter of dartboard's own code."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))).hexdigest()


def _edited(module: str, digest: str) -> bool:
    imported = getattr(sys.modules.get(module), "__spec__", None)
    then, first = _first_read.get(module, (None, digest))
    if imported is not None and first != digest and (then is None or then is imported):
        return True
    _first_read[module] = imported, digest
    return False


def _follow(names: list[str]) -> Reach:
    found, pending, seen = Reach(), list(names), set()
    found.chosen = {name.partition(".")[0] for name in pending}
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        if not (files := _files(name)):
            found.libraries.add(name.partition(".")[0])
        elif name.partition(".")[0] == "dartboard":
            module, file = files[-1]
            source, wanted = _packaged(module, file), name.removeprefix(module)[1:].partition(".")[0]
            if file.name == "__init__.py" and wanted in source.passed_on:
                pending.append(source.passed_on[wanted])
            elif not _NO_RESULT.match(module):
                found.modules[module] = source.digest
                pending += source.imports
        else:
            for module, file in files:
                source = _source(file.read_bytes(), module, file.name == "__init__.py")
                found.modules[module] = source.digest
                pending += source.imports
                found.chosen |= {name.partition(".")[0] for name in source.imports}
                if source.by_name:
                    peers = own_files(frozenset([module.partition(".")[0]]))
                    pending += [re.sub(r"(/__init__)?\.py$", "", path).replace("/", ".") for path in peers]
    found.libraries -= {*sys.stdlib_module_names, "__main__"}
    return found


def _files(name: str) -> list[tuple[str, Path]]:
    """The modules that importing a dotted name runs, outermost first. None for a library's."""
    parts, files = name.split("."), []
    special = {"dartboard": _PACKAGE, "__main__": Path(getattr(sys.modules["__main__"], "__file__", "-"))}
    for place in [special[parts[0]]] if parts[0] in special else own_places(parts[0]):
        for depth in range(1, len(parts) + 1):
            path = place.joinpath(*parts[1:depth])
            for file in (path / "__init__.py", path.with_suffix(".py")):
                if file.is_file():
                    files.append((".".join(parts[:depth]), file))
                    break
    return files


@cache
def _packaged(module: str, file: Path) -> _Source:
    return _source(file.read_bytes(), module, file.name == "__init__.py")


@cache
def _source(text: bytes, module: str, is_package: bool) -> _Source:
    source, package = _Source(), module if is_package else module.rpartition(".")[0]

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node if not _does_nothing(item)]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Import):
            source.imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names = {alias.asname or alias.name: f"{origin}.{alias.name}" for alias in node.names}
            source.imports += names.values()
            source.passed_on |= {name: to for name, to in names.items() if origin != module}
        return type(node).__name__, [plain(value) for name, value in ast.iter_fields(node) if name != "kind"]

    with suppress(SyntaxError, ImportError, RecursionError):  # Then it counts letter by letter.
        text = repr(plain(ast.parse(text))).encode()
    source.digest, source.by_name = hashlib.sha256(text).hexdigest(), bool(_BY_NAME.search(text))
    return source


def _does_nothing(node: Any) -> bool:
    """A docstring, `pass`, or what only a type checker reads."""
    if isinstance(node, ast.If):
        return getattr(node.test, "id", "") == "TYPE_CHECKING" and not node.orelse
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
