import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import torch
from safetensors.torch import load_file

from dnl_lib import DnlError
from dnl_lib.bench.checks import check_device
from dnl_lib.bench.everyday import room
from dnl_lib.bench.networks import batch_for, frames_for
from dnl_lib.data import demo
from dnl_lib.data.frames import stack
from dnl_lib.evaluation.inference import predict_split
from dnl_lib.evaluation.scores import load_statistics
from dnl_lib.geometry.grid import Grid
from dnl_lib.models import build
from dnl_lib.pipeline import execute
from dnl_lib.project import Project
from dnl_lib.training import checkpoints, devices
from dnl_lib.training.batches import Batches
from dnl_lib.training.caches import Split
from dnl_lib.training.optimizers import build_optimizer, rate_at
from dnl_lib.training.trainer import Trainer, train

HOURGLASS = {
    "network": "hourglass",
    "trunk": None,
    "tasks": ["depth"],
    "crop": [48, 64],
    "views": 1,
    "depth_loss": "ordinal",
    "normals_loss": "depth_based",
    "optimizer": "rmsprop",
    "one_loss_per_image": True,
}
on_cpu = pytest.mark.skipif(devices.pick_device().type != "cpu", reason="bit-exact only on a CPU")


def weights(project, name):
    return load_file(train(project, project.run(name)))


def assert_close(first, second, tolerance=0.0):
    torch.testing.assert_close(first, second, rtol=0, atol=tolerance)


@on_cpu
@pytest.mark.parametrize(
    "kind", [{}, {"optimizer": "sgd", "rate": 0.1}, {"frozen": True, "views": 3}, HOURGLASS]
)
def test_a_run_stopped_at_every_step_ends_with_the_same_weights(checkout, kind):
    project, stops = checkout(unbroken=kind, broken=kind), 0
    while not project.model_path(project.run("broken")).exists():
        try:
            train(project, project.run("broken"), deadline=0)
        except TimeoutError:
            stops += 1
    assert stops == 5
    assert_close(weights(project, "broken"), weights(project, "unbroken"))


@pytest.mark.parametrize("change", ["rate", "data", "code"])
def test_a_change_starts_afresh(checkout, own_downloads, monkeypatch, change):
    monkeypatch.setenv("DNL_DATA", str(own_downloads))
    project = checkout(a={})
    for _ in range(2):
        with pytest.raises(TimeoutError):
            train(project, project.run("a"), deadline=0)
    if change == "data":
        demo.write_nyu(own_downloads / "nyu", 10, (48, 64))
    if change == "code":
        monkeypatch.setattr("dnl_lib.project.training_code", lambda _: "edited")
    project = checkout(a={"rate": 1e-5} if change == "rate" else {})
    with pytest.raises(TimeoutError, match="step 1,"):
        train(project, project.run("a"), deadline=0)


def test_nan_stops_training_and_saves_nothing(checkout):
    project = checkout(a={"optimizer": "sgd", "rate": 1e12})
    with pytest.raises(DnlError, match=r"a, by step \d.*NaN"):
        train(project, project.run("a"))
    assert not list(project.data.glob("runs/a/*.safetensors"))


def test_a_truncated_or_later_checkpoint_is_named_and_kept(checkout, monkeypatch):
    project = checkout(a={})
    path = train(project, project.run("a"))
    assert checkpoints.read_header(path)["format"] == 1
    with monkeypatch.context() as patch, pytest.raises(DnlError, match="later version"):
        patch.setattr(checkpoints, "FORMAT", 0)
        checkpoints.load_model(path)
    path.write_bytes(half := path.read_bytes()[:5000])
    with pytest.raises(DnlError, match=r"(?s)model\.safetensors.*delete it"):
        train(project, project.run("a"))
    assert path.read_bytes() == half


def test_the_second_phase_trains_scale_3_alone(checkout):
    project = checkout(a={}, b={"after": "a", "scales": [1, 2, 3]})
    second, first = weights(project, "b"), weights(project, "a")
    assert_close({key: second[key] for key in first}, first)
    key = "scale3.entry.0.weight"
    assert not second[key].equal(build(project.run("b").settings).state_dict()[key])


def test_a_run_cannot_start_from_another_network(checkout):
    project = checkout(a={}, b={"after": "a", "tasks": ["depth"]})
    with pytest.raises(DnlError, match="a as the start of b"):
        train(project, project.run("b"))


def test_accumulation_gives_the_same_update(checkout):
    same = {"dropout": 0, "optimizer": "sgd", "rate": 0.1}
    project = checkout(whole=same, pieces=same | {"accumulate": 2})
    assert_close(weights(project, "whole"), weights(project, "pieces"), 1e-6)


def test_cached_features_are_the_trunks_own_and_are_shared(checkout):
    frozen = {"frozen": True, "views": 3}
    project = checkout(a=frozen, b=frozen | {"seed": 1, "scales": [1]})
    network = build(project.run("a").settings)
    [(inputs, _)] = next(Batches(project, project.run("a"), Grid(9, 13, 4, 5, 5)).steps(0))
    assert_close(network.trunk(inputs["image"].cpu()), inputs["features"].cpu(), 0.03)
    caches = set((project.data / "caches").iterdir())
    weights(project, "b")
    assert set((project.data / "caches").iterdir()) == caches


def test_predicted_inputs_are_the_earlier_runs_outputs(checkout):
    labeller = {"after": "a", "recipes": ["tiny"], "tasks": ["labels"], "classes": 4}
    project = checkout(a={}, b=labeller | {"inputs": "predicted"})
    source = checkpoints.load_model(train(project, project.run("a")))
    [(_, placed)] = predict_split(source, Split(project, project.run("a"), "test"), [1])
    given = Split(project, project.run("b"), "test").frame(1, {"depth", "normals"})
    assert_close(given["depth"], placed.at("depth", (48, 64)), 0.01)


@pytest.mark.trunk("vgg")
def test_the_papers_sgd_recipe_overfits_eight_frames(root):
    small = {"frame": (60, 80), "crop": (60, 80), "batch": 8, "frozen": True}
    settings = Project("paper", root).runs["geometry_vgg_12"].settings.model_copy(update=small)
    learner, rooms = Trainer(build(settings)), stack([room(seed, (60, 80)) for seed in range(8)])
    batch = batch_for(learner.network, {k: v.to(devices.pick_device()) for k, v in rooms.items()})
    batch.inputs["features"] = learner.network.trunk(batch.inputs["image"])

    def error():
        depth = learner.network.eval()(batch.inputs)["depth"]
        learner.network.train()
        return (depth / batch.truth["depth"] - 1).abs()[batch.truth["depth_mask"]].mean()

    before = error()
    for step in range(200):
        learner.step(step, [batch])
    assert error() < before / 3


def test_validation_and_test_frames_stay_out_of_training(checkout):
    project = checkout(
        {"datasets": {"nyu": True, "nyu_raw": True}},
        final={"raw_per_scene": 3},
        tuning={"score_on": "val"},
    )
    final, tuning = (Batches(project, run, Grid(9, 13)).examples for run in project.runs.values())
    assert {e.split.name for e in final} == {"train", "val"} and {e.split.name for e in tuning} == {
        "train"
    }
    raw = [e.split.rows[e.position]["scene"] for e in final if e.split.dataset == "nyu_raw"]
    assert sorted(raw) == sorted(["room_0001", "room_0002", "room_0004"] * 3)


def test_data_too_large_for_memory_trains_the_same(checkout, monkeypatch):
    project = checkout(resident={}, streamed={})
    resident = weights(project, "resident")
    monkeypatch.setattr("dnl_lib.training.batches.HOST_BUDGET", 0)
    assert_close(
        weights(project, "streamed"), resident, 1e-3 * (devices.pick_device().type != "cpu")
    )


def test_the_papers_rates_and_schedule(root):
    runs = Project("paper", root).runs
    for name, full1, full2 in [("geometry_vgg_12", 0.1, 0.1), ("labels40_vgg_12", 1, 0.01)]:
        settings = runs[name].settings.model_copy(update={"pretrained": False, "hidden": 4})
        network = build(settings)
        rates = {
            id(p): g["multiplier"]
            for g in build_optimizer(network).param_groups
            for p in g["params"]
        }
        stack = next(iter(network.scale2.stacks.values()))
        layers = [
            network.trunk.features[0],
            network.scale1.full1,
            network.scale1.full2,
            network.scale2.entry[0],
            stack[0],
            stack.output,
        ]
        assert [rates[id(layer.weight)] for layer in layers] == [
            0.001,
            full1,
            full2,
            0.001,
            0.01,
            0.001,
        ]
        assert [rate_at(settings, step) for step in (1_999_999, 2_000_000)] == [1, 0.1]


@pytest.mark.parametrize(
    "name",
    [
        "geometry_vgg_12",
        "geometry_alexnet",
        "labels40_alexnet_12",
        "labels13_2",
        "labels4_1",
        "voc_vgg",
        "nyu_d_n_dl",
        "kitti_d_n_al",
        "nyu_direct",
        "modern",
    ],
)
def test_each_kind_of_paper_run_steps_at_full_size(root, name):
    settings = (
        Project("paper", root)
        .runs[name]
        .settings.model_copy(update={"pretrained": False, "batch": 1})
    )
    learner = Trainer(build(settings))
    frame = settings.frame if isinstance(settings.frame, tuple) else settings.crop
    frames = frames_for(settings.model_copy(update={"frame": frame}))
    frames = {
        k: v.to(devices.pick_device())
        for k, v in (frames | {"labels": frames["labels"] % 4}).items()
    }
    batch = batch_for(learner.network, frames)
    crop = ..., slice(settings.crop[0]), slice(settings.crop[1])
    batch.inputs.update(depth=frames["depth"][crop], normals=frames["normals"][crop].float())
    last = [p for p in learner.network.parameters() if p.requires_grad][-1]
    before = last.detach().clone()
    assert all(learner.step(number, [batch]).isfinite() for number in range(2))
    assert not last.equal(before)


def test_this_device_agrees_with_float32():
    assert check_device().count("\n") == 6


@on_cpu
def test_two_processes_equal_one_even_after_one_is_killed(checkout):
    run = {"dropout": 0, "optimizer": "sgd", "rate": 0.02, "steps": 60}
    project = checkout(a=run)
    execute(project, "a", "train", "evaluate")
    alone, (statistics, scenes) = weights(project, "a"), load_statistics(project.scores_path("a"))
    shutil.rmtree(project.data / "runs")

    eager = "from dnl_lib.training import trainer; trainer.CHECKPOINT_SECONDS = 0\n"
    (project.root / "eager.py").write_text(eager + "from dnl_lib.cli import main; main()")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    job = subprocess.Popen([*launch, "--nproc-per-node=2", "eager.py", "train", "a"])
    resume = project.model_path(project.run("a")).with_name("resume.safetensors")
    while not resume.exists() and job.poll() is None:
        time.sleep(0.005)
    os.kill(psutil.Process(job.pid).children()[-1].pid, signal.SIGKILL)
    assert job.wait() != 0 and 0 < checkpoints.read_header(resume)["step"] < 60

    execute(project := checkout({"processes": 2}, a=run), "a", "train", "evaluate")
    assert "2 × " in checkpoints.read_header(project.model_path(project.run("a")))["hardware"]
    assert_close(weights(project, "a"), alone, 1e-4)
    shared, shared_scenes = load_statistics(project.scores_path("a"))
    assert shared_scenes == scenes and len(scenes) == 3
    assert shared["depth"]["abs_rel"] == pytest.approx(statistics["depth"]["abs_rel"], rel=1e-3)
