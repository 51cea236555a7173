"""KITTI raw with Eigen's split: colour camera 2, and depth from the laser scanner."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

import numpy as np
from PIL import Image
from scipy.interpolate import LinearNDInterpolator

from dnl_lib.data.sample import Parts, Sample, decode_image
from dnl_lib.files import list_lines, reading
from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.plane_fit import normals_from_depth
from dnl_lib.geometry.projection import project

TRAINING_SIZE = (128, 416)  # validation and test frames keep their own


def read(folder: Path) -> Parts:
    drives: dict[str, dict[str, str]] = defaultdict(dict)
    for split in ("train", "val", "test"):
        with reading(path := folder / f"eigen_{split}_files.txt"):
            for line in list_lines(path.read_bytes()):
                image = PurePosixPath(line.split()[0])
                drives[image.parts[1]][image.stem] = split
    for drive, splits in drives.items():  # in list order, which is how pair files name test images
        yield drive, _samples(folder, drive, splits)


def calibration(folder: Path, date: str) -> tuple[Camera, np.ndarray]:
    """The camera, and the 3×4 matrix from the scanner's frame to the camera's."""
    with reading(path := folder / f"{date}_calib.zip"), ZipFile(path) as archive:
        names = (f"{date}/calib_{kind}_to_cam.txt" for kind in ("cam", "velo"))
        fields = dict(line.split(":", 1) for n in names for line in list_lines(archive.read(n)))
        projection, rectify, rotation, shift = (
            np.array(fields[key].split(), float).reshape(3, -1)
            for key in ("P_rect_02", "R_rect_00", "R", "T")
        )
    intrinsics = projection[:, :3]
    to_camera = rectify @ np.hstack([rotation, shift])
    to_camera[:, 3] += np.linalg.solve(intrinsics, projection[:, 3])
    return Camera(*intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()), to_camera


def _samples(folder: Path, drive: str, splits: dict[str, str]) -> Iterator[Sample]:
    date, path = drive[:10], folder / f"{drive}.zip"
    full_camera, to_camera = calibration(folder, date)
    with reading(path), ZipFile(path) as archive:
        for frame, split in splits.items():
            with reading(f"frame {frame} of {path}"):
                image = decode_image(archive.read(f"{date}/{drive}/image_02/data/{frame}.png"))
                data = archive.read(f"{date}/{drive}/velodyne_points/data/{frame}.bin")
                scan = np.frombuffer(data, "<f4").reshape(-1, 4)[:, :3]
            size = TRAINING_SIZE if split == "train" else image.shape[:2]
            camera = full_camera.resized(image.shape, size)
            depth = project(to_camera[:, :3] @ scan.T + to_camera[:, 3:], camera, size)
            normals, found = (None, None) if split == "test" else scan_normals(depth, camera)
            image = np.asarray(Image.fromarray(image).resize((size[1], size[0])))
            name = f"{drive}/{frame}"
            yield Sample(name, drive, split, image, depth, depth > 0, normals, found, camera=camera)


def scan_normals(depth: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """H×W×3 normals at the laser returns of sparse H×W depth, and their mask.

    Scan lines are too far apart for a local plane fit. Inverse depth is linear across a plane's
    image, so that is interpolated between them first.
    """
    returns, dense = np.argwhere(depth > 0), np.zeros_like(depth)
    if len(returns) > 3 and np.linalg.matrix_rank(returns - returns[0]) == 2:
        inverse = LinearNDInterpolator(returns, 1 / depth[depth > 0])
        dense = 1 / inverse(*np.indices(depth.shape))
    normals, found = normals_from_depth(dense, camera)
    return normals, found & (depth > 0)
