import json

import numpy as np
import pytest
from PIL import Image

from dnl_lib import DnlError
from dnl_lib.datasets import downloads_root, nyu
from dnl_lib.evaluation import external


def score_folder(task, folder, *options, **named):
    return external.score_folder(task, folder, downloads_root(folder), *options, **named)


@pytest.fixture
def save(downloads, tmp_path, monkeypatch):
    """Save a function of each test frame's truth as its prediction."""
    monkeypatch.setenv("DNL_DATA", str(downloads))
    (folder := tmp_path / "predictions").mkdir()

    def write(predict, suffix=".npy", shift=0):
        for frame in nyu.samples(downloads / "nyu", [4, 9, 14]):
            path, values = folder / f"{int(frame.name) + shift:04d}{suffix}", predict(frame)
            np.save(path, values) if suffix == ".npy" else Image.fromarray(values).save(path)
        return folder

    return write


def test_the_command_prints_json(save, dnl):
    scores = json.loads(dnl("score", "depth", save(lambda f: 1.1 * f.depth), "--json").stdout)
    assert (scores["abs_rel"], scores["delta1"], scores["images"]) == pytest.approx(
        (0.1, 1, 3), abs=1e-5
    )


def test_rubbish_outside_the_rectangle_changes_nothing(save):
    assert (
        score_folder("depth", save(lambda f: np.where(f.depth_mask, f.depth, np.nan)))["rmse"] == 0
    )


def test_declared_millimetres(save):
    folder = save(lambda f: np.rint(1000 * f.depth).astype(np.uint16), ".png")
    assert score_folder("depth", folder, unit="mm")["rmse"] < 0.001


def test_normals_of_another_size_and_axes(save):
    folder = save(lambda f: f.normals.repeat(2, 0).repeat(2, 1) * [1, -1, -1])
    assert score_folder("normals", folder, axes="right,up,back")["mean_angle"] < 0.05


def test_labels_carry_published_numbers(save):
    folder = save(
        lambda f: (nyu.ABOUT.label_lookup(13)[f.labels] + 1).repeat(3, 0).repeat(3, 1), ".png"
    )
    assert score_folder("labels", folder, 13)["mean_iou"] == 1
    with pytest.raises(DnlError, match="--classes"):
        score_folder("labels", folder)


@pytest.mark.parametrize(
    ("task", "predict", "message"),
    [
        ("depth", lambda f: f.depth * np.nan, r"0005\.npy holds NaN"),
        ("depth", lambda f: f.depth * 0, "zero"),
        ("depth", lambda f: f.depth * 1000, "times the true"),
        ("depth", lambda f: f.depth / 10, "times the true"),
        ("depth", lambda f: (f.depth * 1000).astype(np.uint16), "--unit mm"),
        ("depth", lambda f: (f.depth * 25).astype(np.uint8), "8 bits"),
        ("depth", lambda f: f.depth.T, "transposed"),
        ("depth", lambda f: f.normals, "shape"),
        ("normals", lambda f: f.normals * np.nan, "NaN"),
        ("normals", lambda f: f.depth, "H×W×3"),
        ("normals", lambda f: f.normals / 2 + 0.5, "unit"),
        ("labels", lambda f: f.labels, "from 1"),
        ("labels", lambda f: f.labels + 50, "holds the label"),
    ],
)
def test_bad_predictions_are_refused_with_their_cause(save, task, predict, message):
    with pytest.raises(DnlError, match=message):
        score_folder(task, save(predict))


def test_missing_extra_and_misnumbered_files(save):
    folder = save(lambda f: f.depth, shift=-1)
    with pytest.raises(DnlError, match=r"3 of 3 test frames are missing.*counting from 1"):
        score_folder("depth", folder)
    with pytest.raises(DnlError, match=r"3 files are not test frames \(0004"):
        score_folder("depth", save(lambda f: f.depth))
