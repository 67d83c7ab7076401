"""Where configs and templates are: in the user's folder first, then in the package."""

from collections.abc import Sequence
from pathlib import Path

from dartboard.errors import DartboardError

_PACKAGE = Path(__file__).parent


def templates() -> Path:
    """The folder that holds `conf/`, `params.yaml` and `dvc.yaml`: inside a wheel, or a checkout's root."""
    packaged = _PACKAGE / "templates"
    return packaged if packaged.is_dir() else _PACKAGE.parents[1]


def conf_folders(before: str | None = None, after: str | None = None) -> list[Path]:
    """The workspace's `conf/`, between any other two folders that are given, and lastly the packaged one."""
    for given in (before, after):
        if given is not None and not Path(given).expanduser().is_dir():
            raise DartboardError(f"{given}: no such folder of configs.")
    named = [name for name in (before, "conf", after, templates() / "conf") if name is not None]
    return [f for f in dict.fromkeys(Path(name).expanduser().absolute() for name in named) if f.is_dir()]


def conf_path(name: str, folders: Sequence[Path] = ()) -> Path:
    """`name` in the first of the config folders that has it, else in the last."""
    paths = [folder / name for folder in folders or conf_folders()]
    path = next((path for path in paths if path.exists()), paths[-1])
    return Path("conf", name) if path == Path("conf", name).absolute() else path


def config_groups() -> dict[str, list[str]]:
    """The names that each config group offers. A nested group is named like `model/optimiser`."""
    groups: dict[str, set[str]] = {}
    for folder in conf_folders():
        for path in folder.glob("*/**/*.yaml"):
            groups.setdefault(path.parent.relative_to(folder).as_posix(), set()).add(path.stem)
    return {group: sorted(names) for group, names in sorted(groups.items()) if group != "lexicon"}
