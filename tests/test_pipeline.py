"""dvc.yaml itself, on tiny runs."""

import configparser
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
import torch
from jupyter_client.kernelspec import get_kernel_spec
from safetensors.torch import load_file

from dnl_lib import DnlError
from dnl_lib.files import read_yaml
from dnl_lib.pipeline import run_stage
from dnl_lib.project import Project
from dnl_lib.training.trainer import train

NYU_ONLY = {"datasets": {"nyu": True}}


@pytest.fixture
def dvc(root, checkout, monkeypatch):
    """Run DVC in a fresh repository with our dvc.yaml and its own copy of the code."""
    shutil.copytree(root / "dnl_lib", "dnl_lib")
    Path(".dvc").mkdir()
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config"):
        shutil.copy(root / name, name)
    subprocess.run(["git", "init", "--quiet"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(*arguments):
        done = subprocess.run(["dvc", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def reran(output):
    return set(re.findall(r"Running stage '(.*)'", output)) - {"plan"}


def test_only_what_an_edit_touches_is_rerun(checkout, dvc, tmp_path):
    project = checkout(NYU_ONLY, a={}, b={})
    assert reran(dvc("repro", "collect")) == {"prepare@nyu", "run@a", "run@b", "collect"}
    checkout(NYU_ONLY, b={}, a={})
    with Path("dnl_lib/losses.py").open("a") as losses:
        losses.write("# A comment changes nothing.\n")
    assert not reran(dvc("repro", "collect"))
    checkout(NYU_ONLY, a={}, b={"rate": 1e-5})
    assert reran(dvc("repro", "collect")) == {"run@b", "collect"}
    project.scores_path("a").with_suffix(".npz").write_bytes(b"PK")
    assert "run@a" in reran(dvc("repro", "collect"))
    assert "abs_rel" in dvc("metrics", "show") and '"loss"' in dvc("plots", "show", "--json")

    dvc("remote", "add", "--default", "colleague", str(tmp_path / "remote"))
    dvc("push", "collect")
    packed = (project.data / "scores.zip").read_bytes()
    (project.data / "scores.zip").unlink()
    shutil.rmtree(".dvc/cache")
    dvc("pull", "collect")
    assert (project.data / "scores.zip").read_bytes() == packed

    with Path("dnl_lib/losses.py").open("a") as losses:
        losses.write("EDITED = True\n")
    weights = project.model_path(project.run("a"))
    before = weights.stat().st_mtime_ns
    assert reran(dvc("repro", "run@a")) == {"run@a"} and weights.stat().st_mtime_ns > before


def test_a_killed_pipeline_goes_on_to_the_same_weights(checkout, dvc):
    trainer = Path("dnl_lib/training/trainer.py")
    trainer.write_text(trainer.read_text().replace("SECONDS = 60.0", "SECONDS = 0.0"))
    project = checkout(NYU_ONLY, a={"steps": 60}, unbroken={"steps": 60})
    weights = project.model_path(project.run("a"))
    job = subprocess.Popen(["dvc", "repro", "run@a"], start_new_session=True)
    while not weights.with_name("resume.safetensors").exists() and job.poll() is None:
        time.sleep(0.005)
    os.killpg(job.pid, signal.SIGKILL)
    assert job.wait() != 0 and not weights.exists()
    dvc("repro", "run@a")
    if not torch.accelerator.is_available():
        unbroken = load_file(train(project, project.run("unbroken")))
        torch.testing.assert_close(load_file(weights), unbroken, rtol=0, atol=0)


def test_switching_profiles_retrains_nothing(checkout):
    project, stamps = checkout(NYU_ONLY, a={}), []
    for profile in ("test", "other", "test"):
        run_stage(Project(profile), "switch", profile)
        for stage in ("plan", "run"):
            run_stage(Project(), stage, "a")
        stamps.append(project.model_path(project.run("a")).stat().st_mtime_ns)
    assert len(set(stamps)) == 1 and (project.root / "reports/other/runs/a.npz").exists()


def test_an_edit_after_planning_stops_the_stage(checkout):
    run_stage(checkout(NYU_ONLY, a={}), "plan", "")
    with pytest.raises(DnlError, match="changed mid-run"):
        run_stage(checkout(NYU_ONLY, a={"rate": 1e-5}), "run", "a")


def test_the_whole_graph_builds(root, dvc):
    shutil.copy(root / "params.yaml", "params.yaml")
    assert '"run@geometry_vgg_12" -> "run@geometry_vgg"' in dvc("dag", "--dot")


def test_dvc_does_not_call_home(root):
    config = configparser.ConfigParser()
    config.read(root / ".dvc/config")
    assert (config["core"]["analytics"], config["core"]["check_update"]) == ("false", "false")


def test_notebooks_are_clean_and_read_what_dvc_passes(root):
    stages = read_yaml(root / "dvc.yaml")["stages"]
    commands = dict.fromkeys(stages["notebook"]["foreach"], stages["notebook"]["do"]["cmd"])
    commands["00_overview"] = stages["report"]["cmd"]
    assert Path(
        shutil.which(get_kernel_spec("python3").argv[0], path=Path(sys.executable).parent)
    ).exists()
    for path in (root / "notebooks").glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        assert notebook.metadata.kernelspec.name == "python3"
        assert not any(cell.get("outputs") for cell in notebook.cells)
        code = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for name in re.findall(r" -[rp] (\w+)", commands.get(path.stem, "")):
            assert code[0].metadata.tags == ["parameters"]
            assert re.search(rf'(?m)^{name} = ("\w*"|False)', code[0].source)
            assert any(re.search(rf"\b{name}\b", cell.source) for cell in code[1:])


def test_help_does_not_wait_for_torch():
    code = "import sys, dnl_lib.cli, dnl_lib.pipeline; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
