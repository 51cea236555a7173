import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from dnl_lib.data.store import Store
from dnl_lib.experiment import workers
from dnl_lib.experiment.execution import finish, train
from dnl_lib.experiment.scores import load_scores, load_statistics
from dnl_lib.models import Network
from dnl_lib.models.files import read_header

pytestmark = pytest.mark.skipif(
    torch.accelerator.is_available(), reason="for several CPU processes"
)


def test_two_processes_equal_one_even_after_one_is_killed(checkout, dnl):
    keys = {"dropout": 0, "optimizer": "sgd", "rate": 0.02, "steps": 60}
    finish(project := checkout(a=keys), run := project.run("a"))
    alone, (statistics, scenes) = (
        load_file(path := project.kept_weights(run)),
        load_statistics(project.archive.published("a")),
    )
    project.archive.set_aside("a", project.identity(run))

    eager = "from dnl_lib.experiment import execution; execution.CHECKPOINT_SECONDS = 0\n"
    Path("eager.py").write_text(eager + "from dnl_lib.cli import main; main()")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    job = subprocess.Popen([*torchrun, "--nproc-per-node=2", "eager.py", "train", "a"])
    while not (resume := path.with_name("resume.safetensors")).exists() and job.poll() is None:
        time.sleep(0.005)
    os.kill(psutil.Process(job.pid).children()[-1].pid, signal.SIGKILL)
    assert job.wait() != 0 and 0 < read_header(resume)["record"]["step"] < 60

    checkout({"processes": 2}, a=keys)
    assert dnl("run").returncode == 0
    assert "2 × " in load_scores(project.archive.published("a"))["training"]["hardware"]
    torch.testing.assert_close(load_file(path), alone, rtol=0, atol=1e-4)
    shared, shared_scenes = load_statistics(project.archive.published("a"))
    assert shared_scenes == scenes and len(scenes) == 3
    assert shared["depth"]["abs_rel"] == pytest.approx(statistics["depth"]["abs_rel"], rel=1e-3)


def test_a_mistake_under_two_processes_takes_one_line(checkout, dnl):
    checkout({"processes": 2}, a={"batch": 3})
    done = dnl("evaluate", "a")
    assert (done.returncode, done.stderr) == (
        1,
        "dnl: a has no current weights. Run `dnl train a` first.\n",
    )


def test_two_processes_pause_a_job_even_with_an_unused_head(checkout, dnl):
    checkout(
        {"processes": 2},
        a={
            "like": "bare",
            "network": "examples.my_networks.Dilated",
            "tasks": ["depth"],
            "steps": 10**6,
        },
    )
    done = dnl("job", "--profile", "test", "--no-checks", "--minutes", "0.1")
    assert done.returncode == 75 and "is saved at step" in done.stdout, done.stderr


def test_runs_go_side_by_side_and_a_failure_stops_only_its_own(
    checkout, dnl, own_downloads, monkeypatch
):
    (own_downloads / "snow/SNOW_images.tar.gz").unlink()
    monkeypatch.setenv("DNL_DATA", str(own_downloads))
    Path("slips.py").write_text("def loss(depth, truth, mask):\n    return misspelt\n")
    shared = {"frozen": True, "views": 2}
    project = checkout(
        a=shared,
        b=shared | {"seed": 1},
        c={"after": "a", "scales": [1, 2, 3]},
        broken={"optimizer": "sgd", "rate": 1e12, "validations": 0},
        orphan={"after": "broken"},
        slip={"depth_loss": "slips.loss"},
        absent={"dataset": "snow"},
    )
    done = dnl("run", "--jobs", "2")
    assert (
        done.returncode == 3
        and "NaN" in done.stderr
        and "snow data set cannot be had" in done.stderr
    )
    assert "dnl: slip failed with NameError" in done.stderr
    assert sorted(path.stem for path in project.reports.glob("runs/*.json")) == ["a", "b", "c"]
    stamp = project.kept_weights(project.run("c")).stat().st_mtime_ns
    assert train(project, project.run("c")).stat().st_mtime_ns == stamp


def test_cores_are_shared_only_between_runs_that_can_go_at_once(checkout, monkeypatch):
    shares = []
    monkeypatch.setattr(
        workers, "_side_by_side", lambda _, waiting, jobs, *rest: shares.append(jobs)
    )
    project = checkout(a={}, b={"after": "a", "scales": [1, 2, 3]}, c={"seed": 1})
    workers.finish_all(project, [], jobs=8)
    assert shares == [2]
    assert workers.finish_all(project, ["b"], jobs=8) == [] and shares == [2]
    assert sorted(path.stem for path in project.reports.glob("runs/*.json")) == ["a", "b"]


def test_a_finished_run_frees_its_network_and_frames_without_the_collector(checkout):
    def alive():
        return sum(issubclass(type(each), Network | Store) for each in gc.get_objects())

    project = checkout(a={"seed": 1}, b={"seed": 2})
    finish(project, project.run("a"))
    gc.collect()
    gc.disable()
    try:
        before = alive()
        finish(project, project.run("b"))
        assert alive() == before
    finally:
        gc.enable()
