"""A data folder: `rgb/`, and any of `depth/`, `normals/` and `labels/` with the same stems."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import ConfigDict, Field, PositiveFloat

from dnl_lib.data.dataset import About
from dnl_lib.data.download import Files
from dnl_lib.data.maps import OUR_AXES, read_map, read_normal_map
from dnl_lib.data.sample import VOID, Parts, Sample, import_labels
from dnl_lib.errors import DnlError, reading, within
from dnl_lib.files import read_yaml
from dnl_lib.geometry.camera import DEFAULT_FOV, KINECT_FOCAL, Camera
from dnl_lib.prediction.cameras import checked_intrinsics
from dnl_lib.prediction.photos import PHOTO_SUFFIXES, read_photo
from dnl_lib.settings import Strict, validate

TASKS, MAP_SUFFIXES = ("depth", "normals", "labels"), {".npy", ".png", ".tif", ".tiff", ".pgm"}
STORED_SIDE = 1280  # larger frames are reduced for training
NEAREST, FARTHEST = 0.02, 1000  # metres. A typical depth outside these is in some other unit


class Description(Strict):
    """dataset.yaml."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    camera: tuple[float, float, float, float] | None = None
    depth_scale: PositiveFloat | None = None
    axes: str = OUR_AXES
    classes: Annotated[
        tuple[Annotated[str, Field(pattern=r"^[^,]*[^,\s][^,]*$")], ...], Field(max_length=254)
    ] = ()
    first_label: Literal[0, 1] | None = None


class Folder:
    """It stands in for a data set's module."""

    def __init__(self, path: Path) -> None:
        self.path, self.__name__, self.read, self.yaml = path, __name__, read, path / "dataset.yaml"
        if not (path / "rgb").is_dir():
            raise DnlError(f"{path} is not a data folder: it has no rgb/")
        if not (tasks := tuple(task for task in TASKS if (path / task).is_dir())):
            raise DnlError(f"{path} has no ground truth: no depth/, normals/ or labels/")
        with within(self.yaml):
            self.said = validate(Description, (self.yaml.exists() and read_yaml(self.yaml)) or {})
            if "labels" in tasks and not self.said.classes:
                raise DnlError("name the classes of labels/, as in `classes: [wall, floor]`")
            if twice := [name for name, count in Counter(self.said.classes).items() if count > 1]:
                raise DnlError(f"the class {twice[0]} is named twice")
        self.ABOUT = About(
            path.resolve().name,
            tasks,
            ", ".join(self.said.classes),
            first_label=1 if self.said.first_label is None else self.said.first_label,
            focal=KINECT_FOCAL,
            any_shape=True,
        )

    def files(self) -> dict[str, dict[str, Path]]:
        """By stem, in natural order, and then by subfolder."""
        found = {"rgb": by_stem(self.path / "rgb", PHOTO_SUFFIXES)}
        found |= {task: by_stem(self.path / task, MAP_SUFFIXES) for task in self.ABOUT.tasks}
        stems = {stem: path for paths in found.values() for stem, path in paths.items()}
        for kind, paths in found.items():
            for stem in sorted(stems.keys() - paths.keys()):
                raise DnlError(f"{stems[stem]} has no partner in {self.path / kind}")
        if not stems:
            raise DnlError(f"{self.path / 'rgb'} holds no photos")
        order = sorted(stems, key=lambda stem: re.sub(r"\d+", lambda n: n[0].zfill(24), stem))
        return {stem: {kind: paths[stem] for kind, paths in found.items()} for stem in order}

    def obtain(self, _: Path) -> Files:
        paths = [path for frame in self.files().values() for path in frame.values()]
        return dict.fromkeys([*paths, *filter(Path.exists, [self.yaml])])

    def scored_frames(self, _: Path, task: str) -> tuple[dict[str, str], Iterator[Sample]]:
        """For `dnl score`: every frame, at its own size."""
        frames = self.files()
        blocks = {stem: str(_block(index, len(frames))) for index, stem in enumerate(frames)}
        return blocks, self.samples({task})

    def samples(self, tasks: set[str], longest: float = np.inf) -> Iterator[Sample]:
        frames, used = self.files(), np.zeros(VOID + 1, bool)
        calibrated = self._calibrated_size([frame["rgb"] for frame in frames.values()])
        for index, (stem, paths) in enumerate(frames.items()):
            image, focal = read_photo(paths["rgb"])
            scale = min(longest / max(image.shape), 1)
            size = max(round(len(image) * scale), 1), max(round(image.shape[1] * scale), 1)
            camera = self._camera(paths["rgb"], image.shape[:2], focal, calibrated)
            maps = {}
            for task in tasks & paths.keys():
                for key, values in self._truth(task, paths[task]).items():
                    if not _same_shape(values.shape, image.shape):
                        sizes = [f"{shape[1]}×{shape[0]}" for shape in (values.shape, image.shape)]
                        raise DnlError(f"{paths[task]} is {sizes[0]}, but its photo is {sizes[1]}")
                    maps[key] = _sampled(values, size)
            used[maps.get("labels", [])] = True
            block, pixels = _block(index, len(frames)), Image.fromarray(image).resize(size[::-1])
            split = "test" if block % 5 == 2 else "val" if block % 10 == 5 else "train"
            camera = camera.resized(image.shape, size)
            yield Sample(stem, str(block), split, np.asarray(pixels), camera=camera, **maps)
        if self.said.first_label is None and used[VOID] and not used[len(self.said.classes) - 1]:
            raise DnlError(
                f"{self.path / 'labels'} never holds {len(self.said.classes)}, so 0 may be one. "
                f"Say in {self.yaml} where they start: `first_label: 0` or `first_label: 1`"
            )

    def _calibrated_size(self, photos: list[Path]) -> tuple[int, ...]:
        """Of the photos' sizes, the one whose centre is nearest the declared principal point."""
        if not self.said.camera:
            return ()
        sizes = {}
        for path in photos:
            with reading(path), Image.open(path) as image:
                sizes[image.size, image.getexif().get(274)] = path  # 274 is the orientation
        upright = [read_photo(path).pixels.shape[:2] for path in sizes.values()]
        centre = np.array(self.said.camera[:1:-1])
        return min(upright, key=lambda size: float(np.abs(np.divide(size, 2) - centre).sum()))

    def _camera(
        self, path: Path, size: tuple[int, ...], focal: float | None, calibrated: tuple[int, ...]
    ) -> Camera:
        if not self.said.camera:
            usual = Camera.from_fov(DEFAULT_FOV, size)
            return usual._replace(fx=focal, fy=focal) if focal else usual
        with within(self.yaml):
            camera = checked_intrinsics(self.said.camera, calibrated)
            if np.abs(np.divide(camera[:1:-1], calibrated) - 0.5).max() > 0.2:
                fitting = f"{2 * camera.cx:.0f}×{2 * camera.cy:.0f}"
                raise DnlError(
                    f"its camera is for photos of about {fitting}: scale all four numbers"
                )
        if _same_shape(size[::-1], calibrated) and not _same_shape(size, calibrated):  # turned
            turned = Camera(camera.fy, camera.fx, (calibrated[0] - 1) / 2, (calibrated[1] - 1) / 2)
            return turned.resized(calibrated[::-1], size)
        if not _same_shape(size, calibrated):
            raise DnlError(
                f"{path} has another shape than the {calibrated[1]}×{calibrated[0]} photos that "
                f"the camera in {self.yaml} fits. Leave the camera out, or this photo"
            )
        return camera.resized(calibrated, size)

    def _truth(self, task: str, path: Path) -> dict[str, np.ndarray]:
        if task == "normals":
            vectors, mask = read_normal_map(path, self.said.axes)
            vectors = np.where(mask, vectors, 0)
            if vectors[2].sum() > 0:
                raise DnlError(f"{path} faces away from the camera. Give `axes` in {self.yaml}")
            vectors /= np.linalg.norm(vectors, axis=0).clip(1e-9)
            return {"normals": vectors.transpose(1, 2, 0), "normals_mask": mask}
        stored = read_map(path)
        if task == "labels":
            if (stored % 1 != 0).any():
                raise DnlError(f"{path} holds NaN or fractions, not class numbers")
            first = self.ABOUT.first_label
            known = np.where(stored == VOID, 0, stored) if first else stored
            return {"labels": import_labels(known, len(self.said.classes), first, path)}
        if stored.itemsize == 1:
            raise DnlError(f"{path} has 8 bits a pixel, too few for depth")
        whole = stored.dtype.kind != "f"
        depth = stored.astype(np.float32) / np.float32(self.said.depth_scale or 1)
        mask = np.isfinite(depth) & (depth > 0) & (stored != 65535)  # sensors' marks for a hole
        typical = np.median(depth[mask]) if mask.any() else 1
        if (not self.said.depth_scale and (whole or typical > 100)) or typical > FARTHEST:
            raise DnlError(
                f"{path} is not in metres. Give its units to a metre in {self.yaml}, "
                "as in `depth_scale: 1000` for millimetres"
            )
        if typical < NEAREST and not whole and self.said.depth_scale:
            raise DnlError(
                f"{path} would be {typical:.1g} m deep. If it is in metres already, "
                f"take `depth_scale` out of {self.yaml}"
            )
        return {"depth": np.where(mask, depth, 0), "depth_mask": mask}


def read(folder: Path) -> Parts:
    yield "all", Folder(folder).samples(set(TASKS), STORED_SIDE)


def by_stem(folder: Path, suffixes: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        wanted = path.suffix.lower() in suffixes and not path.name.startswith(".")
        if wanted and found.setdefault(path.stem, path) != path:
            raise DnlError(f"{path} and {found[path.stem].name} are for the same frame")
    return found


def _block(index: int, count: int) -> int:
    """Neighbours in name order stay together, since a video's are nearly the same picture."""
    return index * min(count, max(10, count // 10)) // count


def _same_shape(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) < 0.015


def _sampled(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    rows, columns = (((np.arange(n) + 0.5) * o / n).astype(int) for o, n in zip(values.shape, size))
    return values[rows][:, columns]
