import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from dnl_lib.data import demo
from dnl_lib.data.scenes import render_room
from dnl_lib.project import Project

ROOT = Path(__file__).parents[1]
TINY = {
    "tasks": ["depth", "normals"],
    "trunk": "vgg",
    "pretrained": False,
    "trunk_width": 0.05,
    "width": 0.125,
    "hidden": 16,
    "frame": [48, 64],
    "crop": [44, 60],
    "optimizer": "adamw",
    "schedule": "cosine",
    "rate": 3e-3,
    "batch": 4,
    "steps": 6,
    "precision": "float32",
}


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def room():
    return render_room(1, (120, 160))


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """A small DNL_DATA with every data set, at a path with spaces and accents."""
    folder = tmp_path_factory.mktemp("data") / "mes données"
    demo.write_nyu(folder / "nyu", 15, (48, 64))
    demo.write_nyu_raw(folder / "nyu_raw")
    demo.write_siftflow(folder / "siftflow", 10)
    demo.write_voc(folder / "voc", 12)
    demo.write_kitti(folder / "kitti", 1)
    demo.write_snow(folder / "snow", 8)
    return folder


@pytest.fixture
def own_downloads(downloads, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(downloads, tmp_path / "downloads")


@pytest.fixture
def checkout(tmp_path, downloads, monkeypatch):
    """Write a params.yaml of tiny runs, given as name=settings, and return its project."""
    folder = tmp_path / "mon dépôt"
    (folder / "papers").mkdir(parents=True)
    for name in ("tables", "published", "claims"):
        (folder / "papers" / f"{name}.yaml").write_text("{}")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("DNL_DATA", str(downloads))

    def write(profile=None, **runs):
        test = {
            "datasets": dict.fromkeys(["nyu", "siftflow", "voc", "kitti", "snow"], True),
            "trunks": {"vgg": True, "alexnet": True, "dinov2": True},
            "probe_trunk": "vgg",
        } | (profile or {})
        usual = {"dataset": "nyu", "after": "scratch"}
        runs = {
            n: usual | ({} if "after" in r else {"recipes": ["tiny"]}) | r for n, r in runs.items()
        }
        params = {"profile": "test", "recipes": {"tiny": TINY}, "runs": runs}
        profiles = {"test": test, "other": test | {"recipes": {"tiny": {"steps": 2}}}}
        YAML().dump(params | {"profiles": profiles}, folder / "params.yaml")
        return Project()

    return write


@pytest.fixture
def dnl():
    """Run the command as a user does."""

    def run(*arguments):
        command = [sys.executable, "-m", "dnl_lib", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    return run
