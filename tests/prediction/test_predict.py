from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import dnl_lib
from dnl_lib import DnlError
from dnl_lib.api import find_model
from dnl_lib.data.archives import tar_members
from dnl_lib.data.scenes import render_room
from dnl_lib.experiment.execution import train
from dnl_lib.metrics import angles
from dnl_lib.models import Network
from dnl_lib.prediction import predictor
from dnl_lib.prediction.export import export_all, output_stems
from dnl_lib.prediction.submission import write_submission
from dnl_lib.settings import Spec

MODERN, ORDINAL = {"like": "modern"}, {"like": "ordinal"}


def trained(checkout, settings):
    project = checkout(a=settings)
    return train(project, project.run("a"))


@pytest.mark.parametrize("settings", [{}, MODERN, ORDINAL])
def test_any_shape_of_photo_gives_maps_of_its_size(checkout, settings):
    trained(checkout, settings)
    for shape in [(1, 1), (3, 2000), (300, 40), (101, 133)]:
        prediction = dnl_lib.predict(np.full((*shape, 3), 99, np.uint8), run="a")
        assert prediction.depth.shape == shape and (prediction.depth > 0).all()
        assert prediction.cloud().normals.shape[1] == 3 and prediction._repr_png_()
        assert prediction.relative == (settings is ORDINAL)


@pytest.mark.parametrize("multiple", [14, 0])
@pytest.mark.parametrize("shape", [(400, 150), (130, 900)])
def test_shapes_are_neither_squashed_nor_shifted(multiple, shape):
    class Echo(Network):
        any_multiple_of = multiple

        def forward(self, inputs):
            self.white = (inputs["image"][0, 0] > 127).nonzero().float()
            return {"depth": inputs["image"][:, 0].float()}

    size = (224, 336)
    echo = Echo(Spec(tasks=["depth"], frame=size, crop=size), None)
    image = np.zeros((*shape, 3), np.uint8)
    image[30:110, 50:130] = 255
    depth = predictor._place(echo, image).at("depth", shape).numpy()
    assert ((depth > 127) != (image[..., 0] > 0)).sum() < 100
    assert torch.allclose(*echo.white.std(0), rtol=0.04)


def test_the_command_writes_every_output_and_survives_a_bad_file(checkout, room, dnl, tmp_path):
    trained(checkout, MODERN)
    longest = "Séjour " + "客" * 81
    (folder := tmp_path / "photos").mkdir()
    for name in (f"{longest}.JPG", "a.jpg", "A.png"):
        Image.fromarray(room.image).save(folder / name)
    (folder / "broken.jpg").write_text("not a photo")
    (folder / "notes.txt").write_text("not a photo either")
    done = dnl("predict", folder, "--out", out := tmp_path / "out", "--run", "a")
    assert done.returncode == 1 and "broken.jpg" in done.stderr and "notes" not in done.stderr
    for kind in ("depth", "normals", "labels", "clouds", "previews"):
        assert {path.stem for path in (out / kind).iterdir()} == {longest, "a_jpg", "A_png"}
    assert np.allclose(
        np.linalg.norm(np.load(out / "normals/A_png.npy"), axis=2), np.ones((120, 160))
    )
    assert np.array_equal(
        Image.open(out / "labels/A_png.png"), dnl_lib.predict(room.image, "a").labels
    )


def test_only_limits_outputs_and_relative_depth_is_marked(checkout, room, tmp_path):
    trained(checkout, ORDINAL)
    Image.fromarray(room.image).save(photo := tmp_path / "a.png")
    assert export_all(find_model("a"), [photo], tmp_path / "out", "depth", "photo") == 0
    assert {path.name for path in (tmp_path / "out").glob("*/*")} == {"a.npy", "RELATIVE.txt"}
    with pytest.raises(DnlError, match="gives no labels"):
        export_all(find_model("a"), [photo], tmp_path / "out", "labels", "photo")


def test_a_later_call_never_replaces_the_results_of_another_photo(checkout, room, tmp_path):
    trained(checkout, {})
    for folder, image in {"x": room.image, "y": room.image[:60], "x/../x": room.image}.items():
        (tmp_path / folder).mkdir(exist_ok=True)
        Image.fromarray(image).save(photo := tmp_path / folder / "a.png")
        export_all(find_model("a"), [photo], tmp_path / "out", "depth", "photo")
    assert sorted(len(np.load(path)) for path in (tmp_path / "out/depth").iterdir()) == [60, 120]


def test_stems_never_collide():
    names = ["x/a.jpg", "y/a.jpg", "a_jpg.png", "b.png"]
    assert output_stems([Path(name) for name in names], {}) == ["a_jpg_2", "a_jpg_3", "a_jpg", "b"]


def test_weights_from_other_settings_are_refused(checkout, room):
    trained(checkout, {})
    checkout(a={"rate": 1e-5})
    with pytest.raises(DnlError, match="dnl train a"):
        dnl_lib.predict(room.image, "a")


def test_a_run_that_needs_depth_is_refused(checkout, room):
    trained(checkout, {"tasks": ["labels"], "classes": 4, "inputs": "measured"})
    with pytest.raises(DnlError, match="needs depth"):
        dnl_lib.predict(room.image, "a")


def test_a_voc_submission_holds_indexed_masks_at_image_size(checkout, room, tmp_path):
    path = trained(
        checkout,
        {"dataset": "voc", "tasks": ["labels"], "classes": 21, "frame": 48, "crop": [48, 48]},
    )
    for folder in ("JPEGImages", "ImageSets/Segmentation"):
        (tmp_path / folder).mkdir(parents=True)
    Image.fromarray(room.image).save(tmp_path / "JPEGImages/2008_000006.jpg")
    (tmp_path / "ImageSets/Segmentation/test.txt").write_bytes(b"2008_000006 \r\n")
    write_submission(find_model(path), tmp_path, tmp_path / "out.tgz", 2012)
    [(name, data)] = tar_members(tmp_path / "out.tgz")
    assert str(name) == "results/VOC2012/Segmentation/comp6_test_cls/2008_000006.png"
    mask = Image.open(BytesIO(data))
    assert (mask.mode, mask.size) == ("P", (160, 120)) and np.max(mask) <= 20


@pytest.mark.trunk("dinov2")
def test_the_shipped_model_understands_a_room():
    room = render_room(3, (480, 640))
    prediction = dnl_lib.predict(room.image)
    assert np.corrcoef(prediction.depth.ravel(), room.depth.ravel())[0, 1] > 0.7
    assert np.median(angles(prediction.normals.T, room.normals.T)) < 20
    assert (
        prediction.class_names[np.bincount(prediction.labels[room.labels == 0]).argmax()] == "wall"
    )
    assert predictor.SHIPPED.stat().st_size < 12e6
