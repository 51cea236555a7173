import shutil

import numpy as np
import pytest
from PIL import Image

import dnl_lib
from dnl_lib import DnlError
from dnl_lib.data.scenes import render_room
from dnl_lib.experiment.execution import evaluate, train
from dnl_lib.external.scoring import score_predictions

YAML = "depth_scale: 1000\nclasses: [wall, floor, thing]\n"


@pytest.fixture
def folder(tmp_path):
    """Twelve frames of two shapes, with holes, and with depth at half the photos' size."""
    for kind in ("rgb", "depth", "labels"):
        (tmp_path / "my rooms" / kind).mkdir(parents=True)
    folder = tmp_path / "my rooms"
    for seed in range(12):
        room = render_room(seed, (96, 128) if seed % 3 else (120, 90))
        millimetres = np.rint(1000 * room.depth[1::2, 1::2]).astype(np.uint16)
        millimetres[:9, :9], millimetres[-1] = 0, 65535
        Image.fromarray(room.image).save(folder / f"rgb/f{seed}.JPG")
        Image.fromarray(millimetres).save(folder / f"depth/f{seed}.png")
        Image.fromarray(room.labels.clip(0, 2) + 1).save(folder / f"labels/f{seed}.png")
    (folder / "dataset.yaml").write_text(YAML)
    return folder


def test_it_loads_like_any_data_set(folder):
    data = dnl_lib.load_dataset(str(folder))
    assert [len(data.split(name)) for name in ("train", "val", "test")] == [8, 2, 2]
    assert data.split("test").column("name") == ["f3", "f9"]
    maps, room = data.split("test")[0], render_room(3, (120, 90))
    assert not maps["depth_mask"][:18, :18].any() and not maps["depth_mask"][-1].any()
    assert np.median(np.abs(maps["depth"].numpy() - room.depth)[maps["depth_mask"]]) < 0.03
    assert np.array_equal(maps["labels"], room.labels.clip(0, 2))


def test_a_declared_camera_follows_each_photos_size(folder):
    (folder / "dataset.yaml").write_text(YAML + "camera: [100, 100, 63.5, 47.5]")
    train = dnl_lib.load_dataset(str(folder)).split("train")
    assert train[1]["camera"].tolist() == [100, 100, 63.5, 47.5]
    assert train[0]["camera"].tolist() == [93.75, 93.75, 44.5, 59.5]  # turned, and smaller


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "depth/f4.png").unlink(), r"f4\.\w+ has no partner in .*depth"),
        (lambda f: (f / "rgb/f4.JPG").unlink(), r"f4\.png has no partner in .*rgb"),
        (lambda f: np.save(f / "depth/f4.npy", [[1.0]]), "same frame"),
        (lambda f: Image.new("I;16", (9, 9), 900).save(f / "depth/f4.png"), r"f4\.png is 9×9"),
        (lambda f: (f / "dataset.yaml").write_text("classes: [a, b, c]"), r"f0\.png.*depth_scale"),
        (lambda f: (f / "dataset.yaml").write_text(YAML.replace("1000", "0.001")), "depth_scale"),
        (lambda f: (f / "dataset.yaml").write_text(YAML.replace(", thing", "")), "the label 3"),
        (lambda f: (f / "dataset.yaml").write_text(YAML + "scale: 1"), "scale: unknown key"),
        (lambda f: (f / "dataset.yaml").write_text(YAML + "camera: [50, 50, 32, 24]"), "scale all"),
        (lambda f: Image.new("L", (128, 96), 9).save(f / "depth/f4.png"), "8 bits"),
        (lambda f: (f / "dataset.yaml").unlink(), "name the classes"),
        (
            lambda f: np.save((f / "depth/f4.png").unlink() or f / "depth/f4", np.ones((96, 128))),
            "in metres already",
        ),
    ],
)
def test_faults_are_refused_by_name(folder, damage, message):
    damage(folder)
    with pytest.raises(DnlError, match=message):
        dnl_lib.load_dataset(str(folder))


def test_classes_from_0_must_be_declared(folder):
    for path in (folder / "labels").iterdir():
        Image.fromarray(np.asarray(Image.open(path)) - 1).save(path)
    with pytest.raises(DnlError, match="first_label"):
        dnl_lib.load_dataset(str(folder))
    (folder / "dataset.yaml").write_text(YAML + "first_label: 0")
    assert dnl_lib.load_dataset(str(folder)).split("test")[0]["labels"].max() == 2


def test_its_own_truth_scores_perfectly(folder, tmp_path):
    scores = score_predictions("labels", folder / "labels", tmp_path, str(folder))
    assert (scores["mean_iou"], scores["images"]) == (1, 12)


@pytest.mark.parametrize("like", ["vgg", "modern"])
def test_a_run_trains_on_it_and_notices_a_changed_file(checkout, folder, like):
    keys = {"like": like, "dataset": "../my rooms", "tasks": ["depth", "labels"], "classes": 3}
    project = checkout(a=keys)
    train(project, project.run("a"))
    assert {*evaluate(project, project.run("a")).values} == {"depth", "labels3"}
    before = project.identity(project.run("a"))
    Image.new("RGB", (128, 96)).save(folder / "rgb/f4.JPG")
    assert checkout(a=keys).identity(project.run("a")) != before


@pytest.mark.parametrize("like", ["vgg", "modern"])
def test_finetuning_learns_new_classes_and_trains_the_whole_head(checkout, folder, dnl, like):
    project = checkout(a={"like": like, "frozen": True})
    start = dnl_lib.load(train(project, project.run("a"))).state_dict()
    done = dnl("finetune", folder, "--out", "tuned.safetensors", "--run", "a", "--steps", 100)
    assert done.returncode == 0, done.stderr
    before, after = next(line for line in done.stdout.splitlines() if "abs_rel" in line).split()[1:]
    assert float(after) < float(before) and "2 held-out images" in done.stdout
    tuned = dnl_lib.load("tuned.safetensors")
    for key, weights in tuned.named_parameters():
        assert weights.equal(start.get(key, 0 * weights)) == key.startswith("trunk."), key
    prediction = dnl_lib.predict(folder / "rgb/f1.JPG", "tuned.safetensors")
    assert prediction.class_names == {1: "wall", 2: "floor", 3: "thing"}
    assert "new file" in dnl("finetune", folder, "--out", "tuned.safetensors").stderr


def test_a_tuned_model_knows_the_folders_camera(folder, dataset, tiny, tmp_path):
    (folder / "dataset.yaml").write_text(YAML + "camera: [60, 60, 63.5, 47.5]")
    start = dnl_lib.fit("modern", dataset(), **tiny("modern", frozen=True, steps=0))
    dnl_lib.save(dnl_lib.finetune(folder, start, steps=1).model, path := tmp_path / "a.safetensors")
    plain = dnl_lib.predict(folder / "rgb/f1.JPG", path)
    told = dnl_lib.predict(folder / "rgb/f1.JPG", path, intrinsics=(60, 60, 63.5, 47.5))
    assert np.allclose(plain.depth, told.depth, rtol=1e-3)
    assert plain.camera_source == "the model's data"
    assert dnl_lib.predict(folder / "rgb/f1.JPG", path, fov=90).camera.fx == pytest.approx(64)


def test_a_model_whose_normals_came_from_depth_can_learn_labels_alone(folder, dataset, tiny):
    shutil.rmtree(folder / "depth")
    keys = tiny("modern", frozen=True, steps=0, tasks=["depth"], normals_loss="angle_based")
    start = dnl_lib.fit("modern", dataset(), **keys)
    assert dnl_lib.finetune(folder, start, steps=1).model.spec.tasks == ("labels",)


def test_renaming_files_is_noticed(folder):
    before = dnl_lib.load_dataset(str(folder)).split("train")[1]["depth"]
    for old, new in ("f1", "x"), ("f2", "f1"), ("x", "f2"):
        (folder / f"depth/{old}.png").rename(folder / f"depth/{new}.png")
    assert dnl_lib.load_dataset(str(folder)).split("train")[2]["depth"].equal(before)


def test_finetuning_takes_the_shape_of_a_folder_of_portraits(folder, dataset, tiny):
    for path in folder.glob("*/f*.*"):
        if int(path.stem[1:]) % 3:
            path.unlink()
    start = dnl_lib.fit("modern", dataset(), **tiny("modern", frozen=True, steps=0))
    assert dnl_lib.finetune(folder, start, steps=1).model.spec.crop == (56, 42)
