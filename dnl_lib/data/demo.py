"""Generated rooms, written in each data set's official format for the real readers to read."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import h5py
import numpy as np
from PIL import Image
from scipy.io import savemat

from dnl_lib.data import kinect, nyu, snow, voc
from dnl_lib.data.archives import write_tar
from dnl_lib.data.catalog import class_names
from dnl_lib.data.scenes import render_room
from dnl_lib.files import atomic, write_text
from dnl_lib.geometry.camera import Camera


def encode(image: np.ndarray, kind: str) -> bytes:
    Image.fromarray(image).save(file := BytesIO(), kind)
    return file.getvalue()


def matlab(**variables: Any) -> bytes:
    savemat(file := BytesIO(), variables)
    return file.getvalue()


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    with atomic(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)


def lines(entries: Any) -> str:
    return "".join(f"{entry}\n" for entry in entries)


def _room(seed: int, size: tuple[int, int], camera: Camera | None = None) -> dict[str, np.ndarray]:
    return render_room(seed, size, camera or Camera.from_fov(63, size)).maps()


def write_nyu(folder: Path, frames: int = 120, size: tuple[int, int] = (120, 160)) -> None:
    """Every fifth frame is for testing. Its exact normals stand in for a second ground truth."""
    rooms = [render_room(seed, size).maps() for seed in range(frames)]
    numbers = np.arange(1, frames + 1)
    with (
        atomic(folder / nyu.LABELLED) as scratch,
        h5py.File(scratch, "w", userblock_size=512) as mat,
    ):
        mat["images"] = [room["image"].T for room in rooms]
        mat["depths"] = mat["rawDepths"] = np.array([room["depth"].T for room in rooms])
        mat["labels"] = [room["labels"].T.astype(np.uint16) + 1 for room in rooms]
        cells = mat.create_dataset("scenes", (1, frames), h5py.ref_dtype)
        for index, number in enumerate(numbers):
            codes = np.array([[ord(letter)] for letter in f"room_{number:04d}"], np.uint16)
            cells[0, index] = mat.create_dataset(f"#refs#/{index}", data=codes).ref
    test = numbers % 5 == 0
    savemat(
        folder / "splits.mat", {"trainNdxs": numbers[~test, None], "testNdxs": numbers[test, None]}
    )
    savemat(folder / "classMapping40.mat", {"mapClass": np.arange(894) % 40 + 1})
    (folder / "exact_normals").mkdir(exist_ok=True)
    for number in numbers[test]:
        np.save(folder / "exact_normals" / f"{number:04d}.npy", rooms[number - 1]["normals"])


def raw_pair(seed: int) -> tuple[bytes, bytes]:
    """A room as the Kinect's PGM and PPM, leaving out lens distortion and the cameras' offset."""
    half = (240, 320)
    depth = _room(seed, half, kinect.DEPTH_CAMERA.resized(nyu.SIZE, half))["depth"]
    image = render_room(seed, half).image
    disparity = np.rint(1092.5 - 351.3 / depth).astype("<u2").repeat(2, 0).repeat(2, 1)
    disparity[:, -8:] = 2047
    return b"P5 640 480 65535\n" + disparity.tobytes(), encode(
        image.repeat(2, 0).repeat(2, 1), "PPM"
    )


def write_nyu_raw(folder: Path) -> None:
    """Clips of two training scenes, a validation scene and a test scene, which must stay out."""
    files = {}
    for seed, clip in enumerate(["0001a", "0001b", "0002", "0004", "0005"], 1000):
        depth, image = raw_pair(seed)
        for frame in range(2):
            files[f"room_{clip}/d-{1300000000 + frame / 30:.6f}-{frame}.pgm"] = depth
            files[f"room_{clip}/r-{1300000000.01 + frame / 30:.6f}-{frame}.ppm"] = image
    write_zip(folder / "nyu_depth_v2_raw.zip", files)


def write_siftflow(folder: Path, frames: int = 60) -> None:
    """The rooms' classes take SIFT Flow's numbers, so the class names mean nothing here."""
    files, inner = {}, "spatial_envelope_256x256_static_8outdoorcategories"
    for seed in range(frames):
        room = _room(2000 + seed, (96, 96))
        files[f"Images/{inner}/room_{seed}.jpg"] = encode(room["image"], "JPEG")
        files[f"SemanticLabels/{inner}/room_{seed}.mat"] = matlab(S=room["labels"] % 33 + 1)
    files["TestSet1.txt"] = lines(f"{inner}\\room_{s}.jpg" for s in range(0, frames, 5)).encode()
    write_zip(folder / "SiftFlowDataset.zip", files)


def write_voc(folder: Path, frames: int = 60) -> None:
    to_voc = np.zeros(40, np.uint8)
    for ours, number in {"chair": 9, "table": 11, "sofa": 18, "television": 20}.items():
        to_voc[class_names(40).index(ours)] = number
    pascal, sbd, names = {}, {}, [f"2011_{seed:06d}" for seed in range(frames)]
    for seed, name in enumerate(names):
        room = _room(3000 + seed, [(96, 128), (128, 96), (100, 210), (110, 110)][seed % 4])
        image, labels = encode(room["image"], "JPEG"), to_voc[room["labels"]]
        if seed % 3 == 2:
            sbd[f"img/{name}.jpg"] = image
            sbd[f"cls/{name}.mat"] = matlab(GTcls={"Segmentation": labels})
        else:
            labels[:, 1:][np.diff(labels) != 0] = 255  # VOC leaves outlines void
            pascal[f"JPEGImages/{name}.jpg"] = image
            pascal[f"SegmentationClass/{name}.png"] = voc.mask_png(labels)
    pascal["ImageSets/Segmentation/train.txt"] = lines(names[1::3]).encode()
    sbd["train.txt"] = lines(names[2::3]).encode()
    write_tar(folder / voc.VOC, ((f"VOCdevkit/VOC2012/{k}", v) for k, v in pascal.items()))
    write_tar(folder / voc.SBD, ((f"benchmark_RELEASE/dataset/{k}", v) for k, v in sbd.items()))
    write_text(folder / voc.VALID, lines(names[::3]))


def write_kitti(folder: Path, frames: int = 8) -> None:
    """Rooms enlarged to the size of streets, scanned by a laser 0.3 m behind the camera."""
    date, size = "2011_09_26", (64, 208)
    camera = Camera.from_fov(80, size)
    rotation, shift = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]), np.array([0, -0.08, -0.3])
    projection = [camera.fx, 0, camera.cx, 0, 0, camera.fy, camera.cy, 0, 0, 0, 1, 0]
    matrices: dict[str, dict[str, Any]] = {
        "cam": {"P_rect_02": projection, "R_rect_00": np.eye(3)},
        "velo": {"R": rotation, "T": shift},
    }
    calibration = {
        f"{date}/calib_{kind}_to_cam.txt": lines(
            f"{key}: {' '.join(map(str, np.ravel(value)))}" for key, value in fields.items()
        ).encode()
        for kind, fields in matrices.items()
    }
    write_zip(folder / f"{date}_calib.zip", calibration)
    drives = {"train": range(4), "val": range(4, 5), "test": range(5, 8)}
    for split, numbers in drives.items():
        listed = []
        for number in numbers:
            drive, files = f"{date}_drive_{number:04d}_sync", {}
            for frame in range(frames):
                room = _room(4000 + frames * number + frame, size, camera)
                points = (camera.rays(size) * 5 * room["depth"][..., None]).reshape(-1, 3)
                scan = np.c_[(points - shift) @ rotation, np.ones(len(points))].astype("<f4")
                files[f"{date}/{drive}/image_02/data/{frame:010d}.png"] = encode(
                    room["image"], "PNG"
                )
                files[f"{date}/{drive}/velodyne_points/data/{frame:010d}.bin"] = scan.tobytes()
                listed.append(f"{date}/{drive}/image_02/data/{frame:010d}.jpg")
            write_zip(folder / f"{drive}.zip", files)
        write_text(folder / f"eigen_{split}_files.txt", lines(listed))


def write_snow(folder: Path, frames: int = 32) -> None:
    toolkit, images, rng = {}, {}, np.random.default_rng(0)
    for first, split in zip((5000, 6000, 7000), ("train", "val", "test")):
        rows, normals = [], []
        for seed in range(first, first + (frames // 8 if split == "val" else frames)):
            room, (y, x) = _room(seed, (120, 160)), rng.integers(10, [110, 150])
            grey = seed % 8 == 0
            images[f"images/{seed}.thumb"] = encode(
                room["image"][..., 1] if grey else room["image"], "JPEG"
            )
            rows.append(f"./images/{seed}.thumb,1,130.5,{x + 1},{y + 1}")
            normals.append(room["normals"][y, x] * snow.TO_OUR_AXES)
        with h5py.File(file := BytesIO(), "w") as h5:
            h5["normal"] = np.transpose(normals)
        toolkit[f"SNOW_Toolkit/SNOW_{split}_release.h5"] = file.getvalue()
        toolkit[f"SNOW_Toolkit/SNOW_{split}_release.csv"] = lines(rows).encode()
    write_tar(folder / snow.TOOLKIT, toolkit.items())
    write_tar(folder / snow.IMAGES, images.items())


WRITERS: dict[str, Callable[[Path], None]] = {
    "nyu": write_nyu,
    "nyu_raw": write_nyu_raw,
    "siftflow": write_siftflow,
    "voc": write_voc,
    "kitti": write_kitti,
    "snow": write_snow,
}
