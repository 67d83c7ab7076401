import subprocess
import sys
from pathlib import Path

import yaml

from dartboard.tracking.provenance import dvc_hash


def test_hashes_are_those_that_dvc_records():
    Path("폴더/deep").mkdir(parents=True)
    for name in ("one.csv", "폴더/가.csv", "폴더/deep.csv", "폴더/deep/b.csv"):
        Path(name).write_bytes(name.encode() + b"\r\n")
    for arguments in (["init", "--no-scm"], ["add", "one.csv", "폴더"]):
        subprocess.run([sys.executable, "-m", "dvc", *arguments, "--quiet"], check=True)
    for name in ("one.csv", "폴더"):
        assert dvc_hash(Path(name)) == yaml.safe_load(Path(f"{name}.dvc").read_bytes())["outs"][0]["md5"]
