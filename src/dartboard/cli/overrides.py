"""Hydra's own flags, for every command that takes overrides."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dartboard.errors import DartboardError

if TYPE_CHECKING:
    from dartboard.experiment.config import Cell, Composer

CONFIGS = ("job", "hydra", "all")
INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
PLACES = {
    ("--config-dir", "-cd"): "another folder of configs, searched after conf/",
    ("--config-path", "-cp"): "a folder of configs to search before conf/",
    ("--config-name", "-cn"): "the config to start from (default: config)",
}


def parse_arguments(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse with Hydra's flags added. Those that change what is composed join `overrides`."""
    add = parser.add_argument_group("Hydra's flags").add_argument
    add("-c", "--cfg", choices=CONFIGS, default=None, help="print the config. Alone, it is job and --resolve")
    add("--resolve", action="store_true", default=False, help="with --cfg, fill in the interpolations")
    add("-p", "--package", default=None, help="with --cfg, the one section to print")
    add("-i", "--info", choices=INFO, default=None, help="print how the config is composed. Alone, it is all")
    for flags, about in PLACES.items():
        add(*flags, dest=flags[0], metavar=flags[0][9:].upper(), default=None, help=about)
    words = []
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        words.append(word)
        if following.startswith("-") or "=" in following or following[:1] in ("", "~"):
            words += ["job", "--resolve"] if word in ("-c", "--cfg") else ["all"] * (word in ("-i", "--info"))
    options = parser.parse_intermixed_args(words)
    if (options.resolve or options.package) and not options.cfg:
        parser.error("--resolve and --package go with --cfg")
    places = {flag: vars(options).pop(flag) for flag, _ in PLACES}
    options.overrides += [f"{flag}={value}" for flag, value in places.items() if value is not None]
    return options


def shown(options: argparse.Namespace, defaults: Sequence[str] = ()) -> bool:
    """Print what `--cfg` or `--info` asks for, if either does. `defaults` are the command's own overrides."""
    cfg, info, package, resolve = (vars(options).pop(name) for name in ("cfg", "info", "package", "resolve"))
    if not (cfg or info):
        return False
    from dartboard.experiment.config import Composer

    composer, arguments = Composer(as_written=True), [*defaults, *options.overrides]
    sweeps = hasattr(options, "multirun")
    cells = composer.cells(arguments, options.multirun) if sweeps else [composer.only_cell(arguments)]
    if info:
        print(*_info(composer, cells[0], info), sep="\n\n")
    else:
        print(*(_config(composer, cell, cfg, package, resolve) for cell in cells), sep="---\n", end="")
    for note in composer.notes.values():
        print(f"note: a run would be refused. {note}", file=sys.stderr)
    return True


def _config(composer: Composer, cell: Cell, kind: str, package: str | None, resolve: bool) -> str:
    from omegaconf import OmegaConf

    config: Any = cell.config
    if resolve:
        config = composer.loader(cell.overrides).resolve(config, composer.cache, whole=kind != "job")
    config = {k: v for k, v in config.items() if kind == "all" or (k == "hydra") == (kind == "hydra")}
    if package in (None, "_global_"):
        return OmegaConf.to_yaml(config)
    for part in str(package).split("."):
        if not isinstance(config, dict) or part not in config:
            raise DartboardError(f"--package {package}: the config has no {part}.")
        config = config[part]
    if isinstance(config, dict | list):
        return f"# @package {package}\n{OmegaConf.to_yaml(config)}"
    return f"{config}\n"


def _info(composer: Composer, cell: Cell, kind: str) -> Iterator[str]:
    from hydra.core.plugins import Plugins

    runtime = cell.config["hydra"]["runtime"]
    defaults = composer.loader(cell.overrides).defaults(composer.groups_in(cell.overrides))
    plugins = sorted({plugin.__name__ for plugin in Plugins.instance().discover()})
    parents = {entry.config_path: entry.parent for entry in defaults}

    def tree(parent: str, depth: int) -> Iterator[str]:
        for path in (path for path, own in parents.items() if own == parent):
            yield "  " * depth + path
            yield from tree(path, depth + 1)

    sections = {
        "plugins": [f"Installed Hydra Plugins (Hydra {runtime['version']})", *plugins],
        "searchpath": ["Config search path"]
        + [f"{s['provider']:<12} {s['schema']}://{s['path']}" for s in runtime["config_sources"]],
        "defaults-tree": ["Defaults Tree", *tree("<root>", 0)],
        "defaults": ["Defaults List", f"{'Config path':<32} {'Package':<24} Parent"]
        + [f"{entry.config_path:<32} {entry.package:<24} {entry.parent}" for entry in defaults],
        "config": ["Config", _config(composer, cell, "job", None, False)],
    }
    for name, (title, *lines) in sections.items():
        if kind in ("all", name) or (kind == "config" and name != "plugins"):
            yield "\n".join([title, "*" * len(title), *lines])
