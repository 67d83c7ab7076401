import shutil
import sysconfig
import venv
from pathlib import Path

import polars as pl
import pytest
import yaml
from shells import ROOT, shell

OFFLINE = "--quiet --no-deps --no-index --no-build-isolation"
SMALL = {
    "simulation": {"n_stocks": 15},
    "sources": {name: f"data/simulated/{name}.parquet" for name in ("prices", "filings")},
    "labels": {"lexicon": {}},
    "grid": [{"dataset": "disclosure_down", "label": "lexicon", "validation": "holdout"}],
}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_needs_no_checkout(source, tmp_path):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, Path("checkout", name), ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "params.yaml", "dvc.yaml", ".gitignore"):
        shutil.copy(ROOT / name, "checkout")
    venv.create("env", symlinks=True)
    [packages] = Path("env").glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))  # All but dartboard's own path.
    install = f"pip --python env/bin/python install {OFFLINE} --ignore-installed"
    if source == "wheel":
        shell(f"pip wheel {OFFLINE} ./checkout && {install} dartboard-*.whl")
    else:
        shell("git init -q && git add -A && git commit -qm all", "checkout")
        shell(f"{install} git+{(tmp_path / 'checkout').as_uri()}")
    shutil.rmtree("checkout")

    own = [tmp_path / "env" / "bin"]
    assert str(tmp_path) in shell("python -c 'import dartboard; print(dartboard.__file__)'", first=own)
    shell("dartboard init study", first=own)
    params = Path("study/params.yaml")
    params.write_text(yaml.safe_dump(yaml.safe_load(params.read_text()) | SMALL))
    shell("dvc repro", "study", own)
    [row] = pl.read_csv("study/results/report/leaderboard.csv").to_dicts()
    assert (row["model"], row["simulated"], row["beats_baseline"]) == ("tfidf_lr", True, True)
    assert "<svg" in Path("study/results/report/index.html").read_text()
