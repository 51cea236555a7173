"""NYU Depth v2: the 1,449 labelled frames."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat

from dnl_lib import DnlError
from dnl_lib.data.sample import VOID, Parts, Sample, import_labels, validation_scenes
from dnl_lib.files import reading
from dnl_lib.geometry.camera import Camera

LABELLED = "nyu_depth_v2_labeled.mat"
SIZE = (480, 640)
# The toolbox's colour camera, whose principal point counts pixels from 1.
CAMERA = Camera(518.85790117450188, 519.46961112127485, 324.58244941119034, 252.73616633400465)
PART_FRAMES = 128


def rectangle(size: tuple[int, ...]) -> tuple[slice, slice]:
    """Where the depth camera's view lands: rows 44:471 and columns 40:601 of 480×640."""
    height, width = size[:2]
    rows = slice(44 * height // SIZE[0], 471 * height // SIZE[0])
    return rows, slice(40 * width // SIZE[1], 601 * width // SIZE[1])


def fit_normals(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Silberman's normals of an H×W frame: H×W×3, and their mask. Only the rectangle is used."""
    from dnl_lib.geometry.plane_fit import normals_from_depth

    inside = np.zeros_like(depth)
    inside[rectangle(depth.shape)] = depth[rectangle(depth.shape)]
    return normals_from_depth(inside, CAMERA.resized(SIZE, depth.shape))


def catalogue(folder: Path) -> list[tuple[str, str]]:
    """Each frame's scene and split. Validation scenes come out of the official training split."""
    with reading(folder / LABELLED), h5py.File(folder / LABELLED) as mat:
        scenes = ["".join(map(chr, mat[cell][:, 0])) for cell in mat["scenes"][0]]
    with reading(folder / "splits.mat"):
        numbers = loadmat(folder / "splits.mat")
        train, test = (set(numbers[key].ravel() - 1) for key in ("trainNdxs", "testNdxs"))
    if train & test or train | test != set(range(len(scenes))):
        raise DnlError(f"{folder / 'splits.mat'} does not split the {len(scenes)} labelled frames")
    held_out = validation_scenes(scenes[index] for index in train)
    return [
        (scene, "test" if index in test else "val" if scene in held_out else "train")
        for index, scene in enumerate(scenes)
    ]


def read(folder: Path) -> Parts:
    count = len(catalogue(folder))
    for start in range(0, count, PART_FRAMES):
        yield f"{start:04d}", samples(folder, list(range(start, min(start + PART_FRAMES, count))))


def samples(folder: Path, indices: list[int], normals: bool = True) -> Iterator[Sample]:
    """The frames at these positions, from 0, with 40-class labels."""
    frames, path = catalogue(folder), folder / LABELLED
    with reading(folder / "classMapping40.mat"):
        mapping = loadmat(folder / "classMapping40.mat")["mapClass"].ravel()
        to_40 = np.append(VOID, import_labels(mapping, 40, 1, "classMapping40.mat")).astype("u1")
    # The official file is compressed in chunks that span frames; the cache spares reinflating.
    with reading(path), h5py.File(path, rdcc_nbytes=1 << 30, rdcc_nslots=100_003) as mat:
        images, depths, raw, labels = (mat[k] for k in ("images", "depths", "rawDepths", "labels"))
        for index in indices:
            name = f"{index + 1:04d}"
            depth, ids = np.ascontiguousarray(depths[index].T), labels[index].T
            if depths.dtype.kind != "f" or not 0 <= depth.min() <= depth.max() < 100:
                raise DnlError(f"{path}: depth of frame {name} is not in metres")
            if ids.max() >= len(to_40):
                raise DnlError(f"{path}: frame {name} holds the unknown label {ids.max()}")
            depth_mask = np.zeros(depth.shape, bool)
            depth_mask[rectangle(depth.shape)] = depth[rectangle(depth.shape)] > 0
            vectors, found = fit_normals(depth) if normals else (None, None)
            yield Sample(
                name,
                *frames[index],
                image=images[index].T,
                depth=depth,
                depth_mask=depth_mask,
                normals=vectors,
                normals_mask=None if found is None else found & (raw[index].T > 0),
                labels=to_40[ids],
                camera=CAMERA.resized(SIZE, depth.shape),
            )
