"""`dartboard completion`: tab completion of commands, config choices and settings, for bash."""

import argparse
from collections.abc import Iterator
from typing import Any

from dartboard.cli import COMMANDS
from dartboard.cli.overrides import PLACES
from dartboard.workspace import conf_path, config_groups

TAKE_OVERRIDES = ("run", "score", "backtest", "tune", "audit", "explain", "pretrain", "study")
SCRIPT = """\
_dartboard() {
    local IFS=$'\\n'
    COMPREPLY=($(dartboard completion --line="${COMP_LINE:0:$COMP_POINT}"))
}
complete -o default -o nospace -F _dartboard dartboard"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dartboard completion", description='Add eval "$(dartboard completion)" to your ~/.bashrc.'
    )
    parser.add_argument("--line", help="print what can complete this command line")
    line = parser.parse_args(argv).line
    print(SCRIPT if line is None else "\n".join(complete(line)))
    return 0


def complete(line: str) -> list[str]:
    """Candidates for the last word, or for what follows its equals sign. With none, bash offers files."""
    *before, word = line.split(" ")
    before = [earlier for earlier in before if earlier]
    if len(before) < 2:
        return [f"{name} " for name in COMMANDS if name.startswith(word)]
    if before[1] not in TAKE_OVERRIDES or before[1:] in (["score"], ["backtest"]):
        return []
    if word.startswith("-"):
        flags = ("--cfg", "--resolve", "--package", "--info", *(flag for flag, _ in PLACES))
        return [f"{flag} " for flag in flags if flag.startswith(word)]
    groups = config_groups()
    key, equals, value = word.partition("=")
    if equals:
        listed, comma, last = value.rpartition(",")
        return [
            listed + comma + name
            for name in groups.get(key.lstrip("+").partition("@")[0], [])
            if name.startswith(last)
        ]
    chosen = dict(earlier.split("=", 1) for earlier in before if "=" in earlier)
    names = [*groups, *_settings(chosen)]
    if before[1] == "backtest":
        names = [name for name in names if name.startswith("backtest.")]
    return sorted({f"{name}=" for name in names if name.startswith(word)})


def _settings(chosen: dict[str, str]) -> Iterator[str]:
    """Keys of config.yaml and of the groups' files. Reading them is ten times quicker than composing."""
    config = _load("config.yaml")
    defaults = {
        k: v for entry in config.get("defaults", []) if isinstance(entry, dict) for k, v in entry.items()
    }
    yield from _keys(config)
    for group, default in defaults.items():
        for name in str(chosen.get(group, default)).split(","):
            yield from _group_keys(group, name)


def _group_keys(group: str, name: str) -> Iterator[str]:
    config = _load(f"{group}/{name}.yaml")
    yield from _keys(config, "" if group in config or group == "experiment" else f"{group}.")
    for parent in config.get("defaults", []):
        if isinstance(parent, str):
            yield from _group_keys(group, parent)


def _load(name: str) -> dict[str, Any]:
    import yaml

    path = conf_path(name)
    return (yaml.safe_load(path.read_bytes()) or {}) if path.is_file() else {}


def _keys(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
        elif key not in ("defaults", "sweep", "_target_"):
            yield f"{prefix}{key}"
