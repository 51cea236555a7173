import re
from zipfile import ZipFile

import h5py
import numpy as np
import pytest

from dnl_lib import DnlError
from dnl_lib.data import writers
from dnl_lib.data.archives import tar_members, write_tar
from dnl_lib.data.sample import import_labels
from dnl_lib.data.scenes import render_room
from dnl_lib.datasets import kitti, nyu, nyu_raw, siftflow, snow, voc
from dnl_lib.geometry.camera import Camera
from dnl_lib.metrics import angles

READERS = {
    "nyu": (nyu, nyu.LABELLED),
    "nyu_raw": (nyu_raw, "nyu_depth_v2_raw.zip"),
    "siftflow": (siftflow, "SiftFlowDataset.zip"),
    "voc": (voc, voc.SBD),
    "kitti": (kitti, "2011_09_26_drive_0001_sync.zip"),
    "snow": (snow, snow.IMAGES),
}


def read(downloads, dataset):
    parts = READERS[dataset][0].read(downloads / dataset)
    return {sample.name: sample for _, samples in parts for sample in samples}


def rewrite(path, change):
    if path.suffix == ".zip":
        with ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        writers.write_zip(path, change(files))
    else:
        write_tar(path, change({str(name): data for name, data in tar_members(path)}).items())


@pytest.mark.parametrize("dataset", READERS)
def test_no_scene_is_in_two_splits(downloads, dataset):
    pairs = {(sample.scene, sample.split) for sample in read(downloads, dataset).values()}
    assert len(pairs) == len(dict(pairs)) and {"train", "val"} <= set(dict(pairs).values())


@pytest.mark.parametrize(
    ("dataset", "name"), [*((d, READERS[d][1]) for d in READERS), ("voc", voc.VOC)]
)
def test_a_truncated_archive_is_named(own_downloads, dataset, name):
    path = own_downloads / dataset / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DnlError, match=name):
        read(own_downloads, dataset)


def test_nyu_arrives_upright(own_downloads):
    with h5py.File(own_downloads / "nyu" / nyu.LABELLED, "r+") as mat:
        mat["images"][0, :, 63, 0], mat["depths"][0, 63, 0], mat["labels"][0, 63, 0] = (
            (1, 2, 3),
            9,
            40,
        )
    sample = read(own_downloads, "nyu")["0001"]
    assert sample.image.shape == (48, 64, 3) and sample.image[0, -1].tolist() == [1, 2, 3]
    assert (sample.depth[0, -1], sample.labels[0, -1]) == (9, 39)


@pytest.mark.parametrize(("key", "value"), [("depths", 2500), ("labels", 895)])
def test_nyu_refuses_millimetres_and_unknown_labels(own_downloads, key, value):
    with h5py.File(own_downloads / "nyu" / nyu.LABELLED, "r+") as mat:
        mat[key][2, 5, 5] = value
    with pytest.raises(DnlError, match=rf"{nyu.LABELLED}.*0003"):
        read(own_downloads, "nyu")


def test_nyu_normals_are_masked_where_the_sensor_saw_nothing(own_downloads):
    with h5py.File(own_downloads / "nyu" / nyu.LABELLED, "r+") as mat:
        mat["rawDepths"][0, 30, 20] = 0
    sample = read(own_downloads, "nyu")["0001"]
    assert sample.depth_mask[20, 30] and not sample.normals_mask[20, 30]


def test_the_rectangle_is_the_papers():
    assert nyu.rectangle((480, 640)) == np.s_[44:471, 40:601]
    assert np.empty((480, 640))[nyu.rectangle((480, 640))].size == 239_547


def test_published_numbers_shift_exactly_once():
    assert import_labels(np.array([0, 1, 40], np.uint8), 40, 1, "a.png").tolist() == [255, 0, 39]
    with pytest.raises(DnlError, match=r"a\.png holds the label 41"):
        import_labels(np.array([41]), 40, 1, "a.png")


@pytest.mark.parametrize(
    ("name", "of_13", "of_4"),
    [
        ("wall", "wall", "structure"),
        ("floor mat", "floor", "props"),
        ("desk", "table", "furniture"),
        ("blinds", "window", "structure"),
        ("other prop", "objects", "props"),
    ],
)
def test_coarser_class_sets(name, of_13, of_4):
    label = nyu.ABOUT.class_names(40).index(name)
    assert [nyu.ABOUT.class_names(n)[nyu.ABOUT.label_lookup(n)[label]] for n in (13, 4)] == [
        of_13,
        of_4,
    ]


def test_siftflow_with_a_wrapping_folder_and_a_windows_list(downloads, own_downloads):
    def wrap(files):
        files["TestSet1.txt"] = b"\xef\xbb\xbf" + files["TestSet1.txt"].replace(b"\n", b" \r\n\r\n")
        return {f"SiftFlow/{name}": data for name, data in files.items()}

    rewrite(own_downloads / "siftflow/SiftFlowDataset.zip", wrap)
    clean, wrapped = (
        {n: s.split for n, s in read(d, "siftflow").items()} for d in (downloads, own_downloads)
    )
    assert clean == wrapped and clean["room_5"] == "test"


@pytest.mark.parametrize("mask", [None, np.full((96, 96), 34), np.ones((5, 5), int)])
def test_siftflow_names_a_missing_or_wrong_mask(own_downloads, mask):
    def spoil(files):
        name = next(name for name in files if name.endswith("room_3.mat"))
        del files[name]
        return files if mask is None else files | {name: writers.matlab(S=mask)}

    rewrite(own_downloads / "siftflow/SiftFlowDataset.zip", spoil)
    with pytest.raises(DnlError, match="room_3"):
        read(own_downloads, "siftflow")


def test_voc_masks_are_indices_and_its_test_list_never_trains(own_downloads):
    ids = np.resize(np.array([0, 1, 15, 255], np.uint8), (96, 128))
    mask = {"VOCdevkit/VOC2012/SegmentationClass/2011_000000.png": voc.mask_png(ids)}
    rewrite(own_downloads / "voc" / voc.VOC, lambda files: files | mask)
    listed = "benchmark_RELEASE/dataset/train.txt"
    rewrite(own_downloads / "voc" / voc.SBD, lambda f: f | {listed: f[listed] + b"2011_000000\n"})
    sample = read(own_downloads, "voc")["2011_000000"]
    assert (sample.labels == ids).all() and sample.split == "test"
    assert voc.palette()[[1, 15, 255]].tolist() == [[128, 0, 0], [192, 128, 128], [224, 224, 192]]


def test_archives_cannot_write_outside_their_folder(own_downloads):
    rewrite(own_downloads / "voc" / voc.VOC, lambda files: files | {"../../escaped.txt": b"x"})
    before = set(own_downloads.parent.rglob("*"))
    assert len(read(own_downloads, "voc")) == 12 and set(own_downloads.parent.rglob("*")) == before


def test_kitti_depth_is_measured_from_the_camera(own_downloads):
    ahead = np.array([10, 0, 0, 1], "<f4").tobytes()
    path = own_downloads / "kitti/2011_09_26_drive_0005_sync.zip"
    rewrite(path, lambda files: {n: ahead if n.endswith(".bin") else d for n, d in files.items()})
    sample = read(own_downloads, "kitti")["2011_09_26_drive_0005_sync/0000000000"]
    assert sample.depth[sample.depth_mask].tolist() == pytest.approx([9.7])


def test_kitti_normals_bridge_the_gaps_between_scan_lines():
    camera = Camera(240, 240, 30, -40)
    road = 1.65 / camera.rays((60, 60))[..., 1]
    normals, found = kitti.scan_normals(road * (np.arange(60)[:, None] % 12 == 0), camera)
    assert found.sum() == 5 * 60 and np.allclose(normals[found], [0, -1, 0], atol=1e-2)


def test_snow_points_count_from_one_and_its_axes_are_converted(own_downloads):
    with h5py.File(own_downloads / "floor.h5", "w") as h5:
        h5["normal"] = np.array([[0.6], [0.64], [0.48]])  # right, up, towards the viewer
    stem = "SNOW_Toolkit/SNOW_val_release"
    files = {
        f"{stem}.csv": b"images/6000.thumb,1,0,160,1\r\n",
        f"{stem}.h5": (own_downloads / "floor.h5").read_bytes(),
    }
    rewrite(own_downloads / "snow" / snow.TOOLKIT, lambda old: old | files)
    sample = read(own_downloads, "snow")["images/6000.thumb"]  # a grey one
    assert np.argwhere(sample.normals_mask).tolist() == [[1, 319]] and sample.image.shape == (
        240,
        320,
        3,
    )
    assert sample.normals[1, 319].tolist() == pytest.approx([0.6, -0.64, -0.48])


def test_raw_clips_of_test_scenes_stay_out(own_downloads):
    def add_parts(files):
        return files | {
            n.replace("0005", f"0005{part}"): d for n, d in files.items() for part in "ab"
        }

    rewrite(own_downloads / "nyu_raw/nyu_depth_v2_raw.zip", add_parts)
    scenes = {sample.scene for sample in read(own_downloads, "nyu_raw").values()}
    assert scenes == {"room_0001", "room_0002", "room_0004"}


def test_raw_frames_line_up_with_the_room_that_made_them(downloads):
    sample, room = next(iter(read(downloads, "nyu_raw").values())), render_room(1000)
    assert sample.depth_mask.mean() > 0.6
    assert np.median(abs(sample.depth / room.depth - 1)[sample.depth_mask]) < 0.02
    assert np.median(angles(sample.normals.T, room.normals.T).T[sample.normals_mask]) < 10


def test_corrupt_raw_frames_are_skipped_and_counted(own_downloads, capsys):
    def spoil(files):
        return {
            n: d[:999] if "0002" in n and n.endswith(("0.pgm", "1.ppm")) else d
            for n, d in files.items()
        }

    rewrite(own_downloads / "nyu_raw/nyu_depth_v2_raw.zip", spoil)
    assert len(read(own_downloads, "nyu_raw")) == 6
    assert "room_0002: skipped 2 corrupt of 2" in capsys.readouterr().out


def test_raw_frames_pair_by_time():
    depths, images = (
        {1.5: "tie", 5.0: "a", 5.2: "b", 9.0: "late"},
        {1.0: "early", 2.0: "later", 5.1: "shared", 7.0: "last"},
    )
    assert nyu_raw.synchronise(depths, images) == [("tie", "later"), ("late", "last")]


def test_raw_clips_go_by_the_training_list_not_by_their_names(own_downloads, monkeypatch, capsys):
    training = "bookstore_0000 bookstore_0002 living_room_0000 office_0000"
    training += " dining_room_0001 cafe_0001 den_0001"
    scenes = dict.fromkeys(training.split(), "train") | {
        "bookstore_0001": "test",
        "bookstore_0002": "val",
    }
    monkeypatch.setattr(nyu, "catalogue", lambda _: scenes.items())
    wanted = "bedroom_0010 bookstore_0001d bookstore_0001j cafe_0001c"
    wanted += " dining_room_0001b nyu_office_0 nyu_office_1"
    others = (
        "bookstore_0001a bookstore_0001c bookstore_0001k dining_room_0001a cafe_0001d bedroom_0011"
    )
    depth, image = nyu_raw.raw_pair(0)
    files = {
        f"{clip}/{name}": data
        for clip in f"{wanted} {others}".split()
        for name, data in [("d-1.0-0.pgm", depth), ("r-1.0-0.ppm", image)]
    }
    writers.write_zip(own_downloads / "nyu_raw/nyu_depth_v2_raw.zip", files)
    found = {
        name.split("/")[0]: sample.split for name, sample in read(own_downloads, "nyu_raw").items()
    }
    assert sorted(found) == wanted.split() and found["bookstore_0001d"] == "val"
    assert re.search(r"1 training scenes have no clip .*: den_0001\n", capsys.readouterr().out)
