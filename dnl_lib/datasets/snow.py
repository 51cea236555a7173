"""SNOW: Flickr images with one normal each.

The format is taken from its authors' loaders. This reader has never met a real file.
"""

import csv
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath

import h5py
import numpy as np
from PIL import Image

from dnl_lib.data.archives import tar_members, write_tar
from dnl_lib.data.dataset import About
from dnl_lib.data.download import Files
from dnl_lib.data.sample import Parts, Sample, decode_image
from dnl_lib.data.scenes import room_maps
from dnl_lib.data.writers import encode, lines
from dnl_lib.errors import DnlError, reading
from dnl_lib.files import list_lines
from dnl_lib.geometry.camera import KINECT, KINECT_SIZE

# Depth is trained and scored through its normals.
ABOUT = About("snow", tasks=("depth", "normals"), normals_truth="the annotated point")
TOOLKIT, IMAGES = "SNOW_Toolkit.tar.gz", "SNOW_images.tar.gz"
SIZE = (240, 320)
TO_OUR_AXES = np.array([1, -1, -1], np.float32)  # SNOW's are right, up and towards the viewer

Annotation = tuple[str, float, float, np.ndarray]  # split; x and y, from 1; normal


def obtain(folder: Path) -> Files:
    if not ((folder / TOOLKIT).exists() and (folder / IMAGES).exists()):
        raise DnlError(
            f"SNOW has no known download link. Get {TOOLKIT} and {IMAGES} from "
            f"http://www-personal.umich.edu/~wfchen/surface-normals-in-the-wild/ into {folder}"
        )
    return dict.fromkeys([folder / TOOLKIT, folder / IMAGES])


def read(folder: Path) -> Parts:
    yield "all", _samples(folder / IMAGES, annotations(folder / TOOLKIT))


def _within_toolkit(path: PurePosixPath) -> str:
    return str(path).removeprefix("SNOW_Toolkit/")


def annotations(path: Path) -> dict[str, Annotation]:
    files = {name.name: data for name, data in tar_members(path) if "_release." in name.name}
    found = {}
    for split in ("train", "val", "test"):
        stem = f"SNOW_{split}_release"
        with (
            reading(f"{stem}.csv and .h5 in {path}"),
            h5py.File(BytesIO(files[f"{stem}.h5"])) as h5,
        ):
            rows, normals = list(csv.reader(list_lines(files[f"{stem}.csv"]))), h5["normal"][:]
            if normals.shape != (3, len(rows)):
                raise ValueError(f"{len(rows)} lines, but normals of shape {normals.shape}")
            for (name, _count, _focal, x, y), normal in zip(rows, normals.T):
                if not np.linalg.norm(normal) > 0:
                    raise ValueError(f"the normal of {name} is {normal}")
                ours = TO_OUR_AXES * normal / np.linalg.norm(normal)
                image = _within_toolkit(PurePosixPath(name.strip()))
                found[image] = split, float(x), float(y), ours
    return found


def _samples(path: Path, waiting: dict[str, Annotation]) -> Iterator[Sample]:
    """As the authors do, squash every image to one size and give it NYU's camera."""
    camera = KINECT.resized(KINECT_SIZE, SIZE)
    for member, data in tar_members(path):
        if (name := _within_toolkit(member)) not in waiting:
            continue
        split, x, y, normal = waiting.pop(name)
        with reading(f"{name} in {path}"):
            image = Image.fromarray(decode_image(data))
        if not (1 <= x <= image.width and 1 <= y <= image.height):
            raise DnlError(
                f"The point ({x:g}, {y:g}) of {name} lies outside it; points count from 1"
            )
        mask = np.zeros(SIZE, bool)
        mask[int((y - 0.5) * SIZE[0] / image.height), int((x - 0.5) * SIZE[1] / image.width)] = True
        pixels, normals = np.asarray(image.resize(SIZE[::-1])), mask[..., None] * normal
        yield Sample(name, name, split, pixels, normals=normals, normals_mask=mask, camera=camera)
    if waiting:
        raise DnlError(f"{path} has no {min(waiting)}. Is the archive truncated?")


def generate(folder: Path, frames: int = 32) -> None:
    toolkit, images, rng = {}, {}, np.random.default_rng(0)
    for first, split in zip((5000, 6000, 7000), ("train", "val", "test")):
        rows, normals = [], []
        for seed in range(first, first + (frames // 8 if split == "val" else frames)):
            room, (y, x) = room_maps(seed, (120, 160)), rng.integers(10, [110, 150])
            grey = seed % 8 == 0
            images[f"images/{seed}.thumb"] = encode(
                room["image"][..., 1] if grey else room["image"], "JPEG"
            )
            rows.append(f"./images/{seed}.thumb,1,130.5,{x + 1},{y + 1}")
            normals.append(room["normals"][y, x] * TO_OUR_AXES)
        with h5py.File(file := BytesIO(), "w") as h5:
            h5["normal"] = np.transpose(normals)
        toolkit[f"SNOW_Toolkit/SNOW_{split}_release.h5"] = file.getvalue()
        toolkit[f"SNOW_Toolkit/SNOW_{split}_release.csv"] = lines(rows).encode()
    write_tar(folder / TOOLKIT, toolkit.items())
    write_tar(folder / IMAGES, images.items())
