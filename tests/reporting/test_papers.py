"""The files in papers/, and what makes a cell comparable."""

import shutil
from pathlib import Path

import pytest

from dnl_lib import DnlError
from dnl_lib.experiment.identity import scoring_recipe
from dnl_lib.experiment.project import Project
from dnl_lib.files import write_json
from dnl_lib.reporting.definitions import Definitions
from dnl_lib.reporting.results import Results


@pytest.fixture
def edit(root, tmp_path, monkeypatch):
    shutil.copytree(root / "papers", tmp_path / "papers")
    shutil.copy(root / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)

    def edit(name, old, new):
        text = Path(name).read_text()
        assert old in text
        Path(name).write_text(text.replace(old, new, 1))

    return edit


def cell_after_measuring(name, table, protocol, origin="official files"):
    """The table's cell, given a made-up record of the `paper` profile's run as it now stands."""
    run = (project := Project("paper")).runs[name]
    record = {"settings": run.keys(), "earlier_phases": [phase.keys() for phase in run.phases[:-1]]}
    record |= {"data": {dataset: {"origin": origin, "hash": ""} for dataset in run.datasets}}
    record |= {"recipe": scoring_recipe(run), "split": "test", "images": 654, "own_pairs": True}
    record |= {
        "training": {"frames": 1, "hardware": "CPU"},
        "scores": {protocol: dict.fromkeys(["abs_rel", "mean_angle"], (1, 1, 1))},
    }
    write_json(project.archive.published(name), record)
    return Results(project).cells.dropna(subset="measured").query(f"table == '{table}'").iloc[0]


def test_a_faithful_run_is_comparable(edit):
    assert cell_after_measuring("geometry_vgg", "E1", "depth").comparable
    assert "not the official" in cell_after_measuring("geometry_vgg", "E1", "depth", "a copy").note
    assert "own plane fit" in cell_after_measuring("geometry_vgg", "E2", "normals").note


@pytest.mark.parametrize(
    ("old", "new", "table", "said"),
    [
        (
            "    training_scores: true",
            "    steps: 10",
            "E1",
            "other steps",
        ),
        ("steps: 2500000", "steps: 10", "E1", "other steps"),
        ("vgg: {trunk: vgg,", "vgg: {trunk: vgg, width: 0.5,", "E1", "another width"),
        ("raw_per_scene: 1200", "raw_per_scene: 0", "E1", "no raw video"),
        ("probe_trunk: alexnet", "probe_trunk: vgg", "E6", "trunk vgg (paper: alexnet)"),
    ],
)
def test_no_edit_to_params_hides_a_departure(edit, old, new, table, said):
    edit("params.yaml", old, new)
    cell = cell_after_measuring({"E1": "geometry_vgg", "E6": "geometry_123"}[table], table, "depth")
    assert not cell.comparable and said in cell.note


def test_a_setting_of_a_scale_that_is_absent_is_no_departure(edit):
    edit("params.yaml", "    network: multiscale", "    network: multiscale\n    residual: true")
    assert "learns a correction" not in cell_after_measuring("geometry_1", "E6", "depth").note
    assert "learns a correction" in cell_after_measuring("geometry_vgg", "E1", "depth").note


def test_the_paper_profile_departs_from_no_reference(root):
    definitions = Definitions(project := Project("paper", root))
    for cell in filter(lambda cell: cell.reference, definitions.cells):
        *before, last = (phase.keys() for phase in project.runs[cell.run].phases)
        assert not definitions.references.departures(
            {"earlier_phases": before, "settings": last}, cell.reference
        )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "published",
            "0.769 0.950",
            "0.769",
            r"Multi-scale \(VGG\) of E1.* 8 figures for 9 columns",
        ),
        ("published", "86.8 46.4", "86.8 46.4 1", "5 figures for 4"),
        ("published", "86.8 46.4", "86,8 46.4", "a number or -"),
        ("published", "\nE7:", "\nE8:", "Unknown table"),
        ("published", "Scale 2 only:", "Scale two only:", "Scale 2 only"),
        ("references", "  E5: {Multi-scale (VGG): voc_vgg}\n", "", "E5.*method in references"),
        ("references", "{trunk: vgg, batch: 16}", "{trunk: vgg, bacth: 16}", "bacth"),
        (
            "claims",
            "geometry_alexnet, depth.abs_rel",
            "geometry_alexnet, depth.mean_angle",
            "metric of depth",
        ),
        (
            "claims",
            "labels40_alexnet, labels40.",
            "labels13_alexnet, labels40.",
            "labels13_alexnet can have no labels40",
        ),
        ("claims", "labels13.pixel_accuracy, 2.0", "labels13.pixel_accuracy", "margin"),
        ("claims", "vgg:normals_from_depth", "vgg:normals_from_dept", "Unknown protocol"),
        ("claims", "nyu_d_n_al, beats, nyu_d,", "nyu_d, beats, nyu_d,", "with itself"),
        ("tables", "Mean of the training set: mean", "=SUM(A1): mean", "=SUM"),
        ("tables", "[d, d_n_al, d_n_dl]", "[d, d_n_a]", "d_n_a"),
    ],
)
def test_slips_are_refused_by_name(edit, name, old, new, message):
    edit(f"papers/{name}.yaml", old, new)
    with pytest.raises(DnlError, match=message):
        Definitions(Project("laptop"))
