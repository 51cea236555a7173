"""dvc.yaml itself, through the real commands, on tiny runs."""

import configparser
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from dnl_lib import DnlError
from dnl_lib.experiment import stages
from dnl_lib.files import read_json

NYU_ONLY = {"datasets": {"nyu": True}}
WEIGHTS = Path(
    "data/test/runs/a/model.safetensors"
)  # its header has the seconds, so no two are equal


def shell(*words, status=0):
    done = subprocess.run(words, capture_output=True, text=True)
    assert bool(done.returncode) == bool(status), done.stdout + done.stderr
    return done.stdout + done.stderr * bool(status)


def commit():
    shell("git", "add", "--all")
    shell("git", "commit", "--quiet", "--message", "Work")


@pytest.fixture
def dvc(root, own_code, monkeypatch, tmp_path):
    """Run DVC in a fresh repository with our dvc.yaml and its own copy of the code."""
    Path(".dvc").mkdir()
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(root / name, name)
    for key in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{key}", "test")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    shell("git", "init", "--quiet")
    return lambda *words, **options: shell("dvc", *words, **options)


def reran(output):
    return set(re.findall(r"Running stage '(.*)'", output)) - {"plan"}


def test_only_what_an_edit_touches_is_rerun_and_undoing_it_trains_nothing(
    checkout, dvc, dnl, own_code
):
    project = checkout(NYU_ONLY, a={}, b={}, off={"dataset": "kitti"})
    assert dnl("train", "a").returncode == 0
    first = WEIGHTS.read_bytes()
    assert reran(dvc("repro", "run@a")) == {"run@a"} and WEIGHTS.read_bytes() == first
    assert "abs_rel" in dvc("metrics", "show")  # with only one run done
    dvc("repro", "collect")
    own_code("dnl_lib/losses/depth/eigen.py", "", "def unused(): ...\n")
    checkout(NYU_ONLY, b={}, a={}, off={"dataset": "kitti"})
    assert not reran(dvc("repro", "collect"))

    scores = project.archive.published("a").read_text()
    checkout(NYU_ONLY, a={"steps": 2}, b={}, off={"dataset": "kitti"})
    assert reran(dvc("repro", "collect")) == {"run@a", "collect"} and WEIGHTS.read_bytes() != first
    checkout(NYU_ONLY, a={}, b={}, off={"dataset": "kitti"})
    shutil.rmtree("data/test/kept")  # DVC's cache alone will do
    assert "run@a" not in reran(dvc("repro", "collect")) and WEIGHTS.read_bytes() == first
    assert (
        json.loads(project.archive.published("a").read_text())["scores"]
        == json.loads(scores)["scores"]
    )

    own_code("dnl_lib/metrics.py", "np.log(1.25)", "np.log(1.3)")
    assert reran(dvc("repro", "run@a")) == {"run@a"} and WEIGHTS.read_bytes() == first
    assert dnl("train", "a", "--again").returncode == 0
    assert (second := WEIGHTS.read_bytes()) != first
    dvc("repro", "run@a")
    assert WEIGHTS.read_bytes() == second
    assert first in [
        path.read_bytes() for path in Path().glob("data/test/kept/*/model.safetensors")
    ]


def test_experiments_compare_apply_and_travel(checkout, dvc, dnl, tmp_path, monkeypatch):
    checkout(NYU_ONLY, a={"seed": 0})
    monkeypatch.chdir(Path.cwd().rename(tmp_path / "plain name"))  # DVC's queue takes no accents
    dvc("remote", "add", "--default", "lab", str(tmp_path / "remote"))
    dvc("repro", "collect")
    commit()
    dvc("exp", "run", "collect", "--name", "first", "-S", "runs.a.seed=3")
    first = WEIGHTS.read_bytes()
    dvc("exp", "run", "run@a", "--name", "second", "-S", "runs.a.seed=1")
    dvc("exp", "run", "run@a", "--name", "queued", "-S", "runs.a.seed=2", "--queue")
    dvc("exp", "run", "--run-all")
    assert len(list(Path().glob("data/test/kept/*/model.safetensors"))) == 4
    assert len(list(Path().glob("data/test/stores/nyu-*"))) == 1

    Path("../shown.csv").write_text(dvc("exp", "show", "--csv"))
    shown = pd.read_csv("../shown.csv").dropna(subset="Experiment").set_index("Experiment")
    assert shown["runs.a.seed"].to_dict() == {"first": 3, "second": 1, "queued": 2}
    assert shown["depth.abs_rel"].nunique() == 3
    [plot] = json.loads(dvc("plots", "diff", "first", "second", "--json"))["data"][
        "data/test/curves/a.csv"
    ]
    assert {point["rev"] for point in plot["content"]["data"]["values"]} == {"first", "second"}

    dvc("exp", "apply", "queued")
    assert not reran(dvc("repro", "run@a"))
    dvc("exp", "apply", "first")
    assert WEIGHTS.read_bytes() == first
    assert reran(dvc("repro", "collect")) <= {"collect"}
    dvc("push")
    commit()

    shell("git", "clone", "--quiet", ".", "../colleague")
    monkeypatch.chdir("../colleague")
    dvc("pull", "collect")
    assert dnl("merge", "data/test/scores.zip", "--profile", "test").returncode == 0
    dvc("pull")
    assert dnl("run").returncode == 0  # as `make repro` does first
    assert not reran(dvc("repro", "run@a")) and WEIGHTS.read_bytes() == first


def test_a_killed_pipeline_goes_on_to_the_same_weights(checkout, dvc, dnl, own_code):
    own_code("dnl_lib/experiment/execution.py", "SECONDS = 60.0", "SECONDS = 0.0")
    checkout(NYU_ONLY, a={"steps": 60})
    job = subprocess.Popen(["dvc", "repro", "run@a"], start_new_session=True)
    while not WEIGHTS.with_name("resume.safetensors").exists() and job.poll() is None:
        time.sleep(0.005)
    os.killpg(job.pid, signal.SIGKILL)
    assert job.wait() != 0 and not WEIGHTS.exists()
    resumed = subprocess.run(["dvc", "repro", "run@a"], capture_output=True, text=True, check=True)
    assert " 0/60 " not in resumed.stderr and "60/60" in resumed.stderr
    if not torch.accelerator.is_available():
        broken = load_file(shutil.copy(WEIGHTS, "broken.safetensors"))
        dnl("train", "a", "--again")
        torch.testing.assert_close(load_file(WEIGHTS), broken, rtol=0, atol=0)


def test_the_report_follows_the_scores_that_it_quotes_from_another_profile(checkout, dvc, dnl):
    page = checkout(NYU_ONLY, a={}).reports / "README.md"
    quote = "Elsewhere {{ under('other').ours('a', 'depth.abs_rel') }}."
    Path("papers/findings.yaml").write_text(f"summary: |\n  {quote}")
    dvc("repro", "report")
    assert "Elsewhere" not in page.read_text()
    assert dnl("run", "--profile", "other").returncode == 0
    dvc("repro", "report")
    abs_rel, _, _ = read_json(Path("reports/other/runs/a.json"))["scores"]["depth"]["abs_rel"]
    assert f"Elsewhere {abs_rel:.3f}." in page.read_text()
    assert not reran(dvc("repro", "report"))


def test_a_missing_data_set_costs_only_its_own_runs(checkout, dvc, own_downloads, monkeypatch):
    (own_downloads / "snow/SNOW_images.tar.gz").unlink()
    monkeypatch.setenv("DNL_DATA", str(own_downloads))
    project = checkout(absent={"dataset": "snow"}, a={})
    dvc("repro", "collect")
    assert pd.read_csv(project.reports / "runs.csv").run.tolist() == ["a"]
    (project.reports / "notebooks").mkdir()
    assert "snow data set cannot be had" in dvc("repro", "--single-item", "check", status=1)


def test_the_first_repro_after_upgrading_destroys_nothing(root, checkout, dvc):
    checkout()
    old = root / "tests/released"
    shutil.copy(old / "params.yaml", "params.yaml")
    places = {
        f"{run}.safetensors": f"data/test/runs/{run}/model.safetensors" for run in ("a", "refined")
    }
    places |= {"resume.safetensors": "data/test/runs/unfinished/resume.safetensors"}
    places |= {name: f"reports/test/runs/{name}" for name in ("a.json", "a.npz")}
    for name, place in places.items():
        Path(place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(old / name, place)
    dvc("repro", "run@refined", "run@unfinished")
    kept = [path.read_bytes() for path in Path().glob("data/test/kept/*/*")]
    assert all((old / name).read_bytes() in kept for name in places)


def test_switching_profiles_retrains_nothing(checkout):
    checkout(NYU_ONLY, a={})
    found = []
    for profile in ("test", "other", "test"):
        stages.switch(profile)
        stages.plan(profile)
        stages.run(profile, "a")
        found.append(WEIGHTS.read_bytes())
    assert len(set(found)) == 1 and Path("reports/other/runs/a.npz").exists()


def test_an_edit_after_planning_stops_the_stage(checkout):
    checkout(NYU_ONLY, a={})
    stages.plan("test")
    checkout(NYU_ONLY, a={"rate": 1e-5})
    with pytest.raises(DnlError, match="changed mid-run"):
        stages.run("test", "a")


def test_the_whole_graph_builds(root, dvc):
    shutil.copy(root / "params.yaml", "params.yaml")
    assert '"run@geometry_vgg_12" -> "run@geometry_vgg"' in dvc("dag", "--dot")


def test_dvc_does_not_call_home(root):
    config = configparser.ConfigParser()
    config.read(root / ".dvc/config")
    assert (config["core"]["analytics"], config["core"]["check_update"]) == ("false", "false")
