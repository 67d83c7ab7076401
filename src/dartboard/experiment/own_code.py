"""The user's own Python files that a config names, so that they can travel with a model or to a cluster."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dartboard.errors import DartboardError

MAX_BYTES = 50_000_000


def named_modules(node: Any) -> frozenset[str]:
    """The imported top-level modules that a config's dotted names begin with, such as its `_target_`s."""
    if isinstance(node, dict | list):
        return frozenset().union(*map(named_modules, node.values() if isinstance(node, dict) else node))
    parts = node.split(".") if isinstance(node, str) else []
    module = sys.modules.get(parts[0]) if len(parts) > 1 else None
    return frozenset([parts[0]] if module and hasattr(module, parts[1]) else [])


def own_files(modules: frozenset[str]) -> dict[str, bytes]:
    """By path within an import root: those of `modules` that are not installed libraries, and their peers.

    Peers are all of the workspace's `src/`, or elsewhere the modules of the same folder that are imported.
    """
    roots = {place.parent for name in modules for place in own_places(name)}
    if not roots:
        return {}
    places = {place for name in list(sys.modules) if "." not in name for place in own_places(name)}
    if (source := Path.cwd() / "src") in roots:
        places.update(place for place in source.iterdir() if place.name != "dartboard")
    files = {
        file.relative_to(place.parent).as_posix(): file
        for place in sorted(places)
        if place.parent in roots
        for file in _python_files(place)
    }
    if sum(file.stat().st_size for file in files.values()) > MAX_BYTES:
        raise DartboardError(
            f"Your own code in {min(roots)} is over {MAX_BYTES // 1_000_000} MB of Python. "
            "Move what the experiment does not use out of it."
        )
    return {name: file.read_bytes() for name, file in files.items()}


def _is_installed(place: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(place.parts))


def own_places(name: str) -> list[Path]:
    if name in ("dartboard", "__main__", "__mp_main__") or name in sys.stdlib_module_names:
        return []
    module = vars(sys.modules[name]) if hasattr(sys.modules[name], "__dict__") else {}
    places = [Path(place) for place in module.get("__path__") or [module.get("__file__")] if place]
    return [place for place in places if not _is_installed(place)]


def _python_files(place: Path) -> Iterator[Path]:
    for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
        importable = all(part.isidentifier() for part in file.relative_to(place.parent).with_suffix("").parts)
        if file.suffix == ".py" and importable and file.is_file():
            yield file
