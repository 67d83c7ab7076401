"""The user's own Python files that a config names, so that they can travel with a model or to a cluster."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dartboard.errors import DartboardError

MAX_BYTES = 50_000_000


def dotted_names(node: Any) -> set[str]:
    """The values in a config that could name code, such as its `_target_`s."""
    if isinstance(node, dict | list):
        return set().union(*map(dotted_names, node.values() if isinstance(node, dict) else node))
    parts = node.split(".") if isinstance(node, str) else []
    return {node} if len(parts) > 1 and all(map(str.isidentifier, parts)) else set()


def named_modules(node: Any) -> frozenset[str]:
    """The imported top-level modules that a config's dotted names begin with."""
    starts = (name.split(".")[:2] for name in dotted_names(node))
    return frozenset(top for top, inner in starts if top in sys.modules and hasattr(sys.modules[top], inner))


def own_files(modules: frozenset[str]) -> dict[str, bytes]:
    """By path within an import root: those of `modules` that are not installed libraries, and their peers.

    Peers are all of the workspace's `src/`, or elsewhere the modules of the same folder that are imported.
    """
    roots = {place.parent for name in modules for place in own_places(name)}
    if not roots:
        return {}
    places = {place for name in [*sys.modules, *modules] if "." not in name for place in own_places(name)}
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
    if name in sys.modules:
        module = getattr(sys.modules[name], "__dict__", {})
        places = module.get("__path__") or [module.get("__file__")]
    else:  # It may be imported only once a fit has begun.
        places = (spec.submodule_search_locations or [spec.origin]) if (spec := find_spec(name)) else []
    return [Path(place) for place in places if place and not _is_installed(Path(place))]


def _python_files(place: Path) -> Iterator[Path]:
    for file in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
        importable = all(part.isidentifier() for part in file.relative_to(place.parent).with_suffix("").parts)
        if file.suffix == ".py" and importable and file.is_file():
            yield file
