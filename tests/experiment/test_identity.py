"""What makes a run stale, and what becomes of its files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dnl_lib import DnlError
from dnl_lib.datasets import nyu
from dnl_lib.experiment.cleaning import clean
from dnl_lib.experiment.execution import finish, train
from dnl_lib.experiment.identity import code_roots
from dnl_lib.experiment.shipping import usable_weights
from dnl_lib.files import read_json
from dnl_lib.fingerprints import used_code
from dnl_lib.reporting.records import Records

RECIPES = """
from dnl_lib.experiment import identity, project
run = project.Project().runs["a"]
print(identity.training_recipe(run), identity.scoring_recipe(run))
"""
TRACED = """
import sys
from dnl_lib.experiment import execution, project
here = project.Project()
here.plan(run := here.runs["a"])
called, depth = set(), 0
def note(frame, event, _):
    global depth
    if event in ("call", "return") and frame.f_code.co_name in ("train_network", "measure"):
        depth += 1 if event == "call" else -1
    if event == "call" and depth and frame.f_code.co_filename.endswith(".py"):
        called.add((frame.f_globals.get("__name__"), frame.f_code.co_qualname.split(".")[0]))
sys.setprofile(note)
execution.finish(here, run)
sys.setprofile(None)
print(*(f"{module}:{name}" for module, name in called if str(module).startswith("dnl_lib.")))
"""


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()


def test_edits_mark_the_weights_the_scores_or_nothing(checkout, own_code):
    checkout(a={})
    before = python(RECIPES)
    own_code("dnl_lib/losses/depth/eigen.py", "", "\ndef unused(x):\n    return x\n")
    own_code("dnl_lib/training/progress.py", "Try a lower", "Lower the")
    own_code("dnl_lib/models/multiscale.py", "choose one of", "pick one of")
    own_code("dnl_lib/models/hourglass.py", "(3, 5, 7)", "(3, 5, 9)")
    own_code("dnl_lib/datasets/nyu.py", "horatio", "another")
    own_code("dnl_lib/datasets/nyu.py", "Filled depth", "Depth, filled,")
    own_code("dnl_lib/devices.py", "may mend it", "might mend it")
    for kind, like in [
        ("losses/depth", "absolute"),
        ("models/trunks", "vgg"),
        ("models", "mean"),
        ("datasets", "voc"),
    ]:
        Path(f"dnl_lib/{kind}/brand_new.py").write_text(
            Path(f"dnl_lib/{kind}/{like}.py").read_text()
        )
    assert python(RECIPES) == before
    checkout_text = Path("params.yaml").read_text()
    Path("params.yaml").write_text(
        checkout_text.replace("    after: scratch", "    after: scratch\n    depth_loss: brand_new")
    )
    assert python(RECIPES)[0] != before[0]  # found with no list to join
    Path("params.yaml").write_text(checkout_text)

    own_code("dnl_lib/metrics.py", "np.log(1.25)", "np.log(1.3)")
    rescored = python(RECIPES)
    assert rescored[0] == before[0] and rescored[1] != before[1]
    own_code("dnl_lib/experiment/runs.py", 'else ("train", "val")', 'else ("train", "val", "test")')
    assert python(RECIPES)[0] != before[0]


@pytest.mark.parametrize(
    "keys",
    [{"frozen": True, "views": 2, "ordinal_scores": True}, {"like": "ordinal", "dataset": "kitti"}],
)
def test_every_function_that_a_run_calls_is_in_its_identity(checkout, keys):
    run = checkout(a=keys | {"validations": 0}).run("a")
    covered = used_code(*code_roots(run), "dnl_lib.experiment.scoring.measure")
    called = [entry.split(":") for entry in python(TRACED)]
    missed = [
        (m, name)
        for m, name in called
        if not any(f" {name}(" in text or f" {name}:" in text for text in covered.get(m, ()))
    ]
    assert len(called) > 60 and not missed


def test_an_edit_to_a_users_own_code_marks_only_its_runs(checkout, own_code):
    for loss, marked in [("eigen", False), ("examples.my_losses.berhu", True)]:
        checkout(a={"depth_loss": loss})
        before = python(RECIPES)
        own_code("examples/my_losses.py", "1e-6", "1e-6 + 1e-6")
        assert (python(RECIPES) != before) == marked


def test_a_users_trunk_is_known_by_its_weights(checkout):
    import torch

    Path("filed.py").write_text(
        "import torch\ndef trunk():\n    layer = torch.nn.Conv2d(3, 2, 8, 8)\n"
        "    layer.load_state_dict(torch.load('w.pt'))\n    return layer\n"
    )
    identities = []
    for seed in (0, 1, 0):
        torch.manual_seed(seed)
        torch.save(torch.nn.Conv2d(3, 2, 8, 8).state_dict(), "w.pt")
        project = checkout(a={"trunk": "filed.trunk", "trunk_width": 1, "pretrained": True})
        identities.append(project.identity(project.run("a")))
    assert identities[0] == identities[2] != identities[1]


@pytest.mark.parametrize("change", ["rate", "data", "parent"])
def test_a_trial_leaves_the_checkpoint_for_later(
    checkout, own_downloads, downloads, monkeypatch, change
):
    def step(project, reached):
        with pytest.raises(TimeoutError, match=f"a is saved at step {reached},"):
            train(project, project.run("a"), deadline=0)

    runs = {"first": {"steps": 1}, "a": {"after": "first", "steps": 6}}
    for reached in (1, 2):
        step(checkout(**runs), reached)
    if change == "data":
        nyu.generate(own_downloads / "nyu", 10, (48, 64))
        monkeypatch.setenv("DNL_DATA", str(own_downloads))
    edits = {
        "rate": {"a": runs["a"] | {"rate": 1e-5}},
        "parent": {"first": {"steps": 1, "seed": 1}},
    }
    step(checkout(**runs | edits.get(change, {})), 1)
    monkeypatch.setenv("DNL_DATA", str(downloads))
    step(project := checkout(**runs), 3)
    assert (project.data / "runs/a/resume.safetensors").exists()


def test_truncated_weights_are_named_and_kept_and_scores_are_redone(checkout):
    project = checkout(a={})
    finish(project, run := project.run("a"))
    for damaged in project.data.parent.parent.rglob("*.npz"):
        damaged.write_bytes(b"PK")
    finish(project, run)
    assert project.archive.published("a").with_suffix(".npz").stat().st_size > 1000
    (path := project.kept_weights(run)).write_bytes(half := path.read_bytes()[:5000])
    with pytest.raises(DnlError, match=r"model\.safetensors is damaged.*delete it"):
        train(project, run)
    assert path.read_bytes() == half
    path.unlink()
    assert train(project, run).stat().st_size > 5000


def test_cleaning_frees_the_disk_and_spares_current_weights(checkout):
    paths = []
    for steps in (2, 3):
        project = checkout(a={"steps": steps, "frozen": True, "views": 1})
        paths.append(train(project, project.run("a")))
    assert len(clean(project, weights=False)) == 3 and all(map(os.path.exists, paths))
    assert clean(project, weights=True) == [paths[0].parent]
    finish(project, project.run("a"))
    assert paths[1].samefile(project.data / "runs/a/model.safetensors")


def test_a_committed_record_never_vouches_for_new_weights(checkout):
    finish(project := checkout(a={}), project.run("a"))
    committed = read_json(project.archive.published("a"))
    shutil.rmtree("data")  # as in a fresh clone
    for keys in ({"steps": 2}, {}):
        finish(project := checkout(a=keys), project.run("a"))
    measured = read_json(project.archive.published("a"))
    assert measured["identity"] == committed["identity"] and measured["date"] > committed["date"]


def test_cleaning_spares_runs_that_are_off_and_remembers_again(checkout):
    train(project := checkout(a={}), run := project.run("a"))
    project.archive.set_aside("a", identity := project.identity(run))
    path, attempt = train(project, run), project.archive.attempt(identity)
    assert (
        len(clean(checkout({"skip": ["a"]}, a={}), weights=True)) == 2
    )  # the store; the first try
    assert path.exists() and project.archive.attempt(identity) == attempt != ""


def test_a_start_file_turns_its_runs_on_and_marks_them_when_it_changes(checkout):
    runs = {
        "a": {},
        "b": {"start": "first.safetensors", "steps": 1, "rate": 1e-3},
        "c": {"after": "b", "scales": [1, 2, 3]},
    }
    project = checkout(**runs)
    assert [run.off for run in project.runs.values()] == [
        "",
        *["needs the file first.safetensors"] * 2,
    ]
    shutil.copy(train(project, project.run("a")), "first.safetensors")
    finish(project := checkout(**runs), project.run("c"))
    assert Records(project)["c"]["stale"] == ""
    shutil.copy(project.kept_weights(project.run("b")), "first.safetensors")
    project = checkout(**runs)
    assert Records(project)["c"]["stale"] == "other files"
    with pytest.warns(UserWarning, match="earlier weights"):
        usable_weights(project, project.run("b"))


def test_two_runs_with_the_same_settings_train_once(checkout, dnl):
    project = checkout(a={}, b={"ordinal_scores": True})
    assert dnl("run", "--jobs", 2).returncode == 0
    first, second = (read_json(project.archive.published(name)) for name in "ab")
    assert first["weights"] == second["weights"]
    assert "ordinal" in second["scores"] and "ordinal" not in first["scores"]
