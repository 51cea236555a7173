"""Depth, normals and labels for one photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from dnl_lib import DnlError
from dnl_lib.data.catalog import class_names, first_label
from dnl_lib.evaluation.inference import forward, predict_centres
from dnl_lib.evaluation.placement import Placed
from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.clouds import MAX_POINTS, Cloud
from dnl_lib.models import Network
from dnl_lib.models.trunks import PATCH
from dnl_lib.prediction.photos import PhotoLike, choose_camera, read_photo
from dnl_lib.project import SCORING_KEYS, Project
from dnl_lib.settings import Settings
from dnl_lib.training import devices
from dnl_lib.training.checkpoints import load_model, read_header

SHIPPED = Path(__file__).with_name("modern.safetensors")
LONGEST_SIDE = 100 * PATCH
PREVIEW_SIDE = 480


@dataclass(frozen=True, repr=False)
class Prediction:
    """Maps at the photo's upright size. One that the model does not predict is None."""

    image: np.ndarray  # H×W×3 uint8
    camera: Camera
    camera_source: str
    settings: Settings
    placed: Placed

    @property
    def relative(self) -> bool:
        """Whether depth only orders the pixels, and is not in metres."""
        return self.settings.relative

    @property
    def class_names(self) -> dict[int, str]:
        names = (
            class_names(self.settings.classes)
            if "labels" in self.settings.tasks and self.settings.classes
            else []
        )
        return dict(enumerate(names, first_label(self.settings.dataset)))

    @cached_property
    def depth(self) -> np.ndarray | None:
        """H×W z in metres, unless `relative`."""
        return self._map("depth", self.image.shape) if "depth" in self.settings.tasks else None

    @cached_property
    def normals(self) -> np.ndarray | None:
        """H×W×3 unit vectors facing the camera: x right, y down, z forward."""
        return self._map("normals", self.image.shape) if "normals" in self.settings.tasks else None

    @cached_property
    def labels(self) -> np.ndarray | None:
        """H×W uint8 of the data set's published class numbers, the keys of `class_names`."""
        if "labels" not in self.settings.tasks:
            return None
        return self._map("labels", self.image.shape) + np.uint8(first_label(self.settings.dataset))

    def _map(self, task: str, size: tuple[int, ...]) -> np.ndarray:
        values = self.placed.at(task, size).numpy()
        return np.stack(list(values), -1) if task == "normals" else values

    def _picture(self, kind: str, size: tuple[int, int]) -> np.ndarray:
        from dnl_lib import colours

        if kind == "photo":
            return np.asarray(Image.fromarray(self.image).resize(size[::-1], reducing_gap=2))
        if kind not in self.settings.tasks:
            raise DnlError(
                f"Cannot colour by {kind}: choose from photo, {', '.join(self.settings.tasks)}"
            )
        paint = {
            "depth": colours.depth_colours,
            "normals": colours.normal_colours,
            "labels": colours.label_colours,
        }
        return paint[kind](self._map(kind, size))  # type: ignore[operator]

    def _size(self, scale: float) -> tuple[int, int]:
        return max(int(self.image.shape[0] * scale), 1), max(int(self.image.shape[1] * scale), 1)

    def cloud(self, colour: str = "photo") -> Cloud:
        """Up to a million points with normals, coloured by photo, depth, normals or labels."""
        if "depth" not in self.settings.tasks:
            raise DnlError("This model predicts no depth, so it has no point cloud")
        size = self._size(min(math.sqrt(MAX_POINTS / self.image[..., 0].size), 1))
        depth, camera = self._map("depth", size), self.camera.resized(self.image.shape, size)
        if "normals" in self.settings.tasks:
            normals = self._map("normals", size)
        else:
            from dnl_lib.geometry.plane_fit import normals_from_depth

            normals, _ = normals_from_depth(depth, camera)
        return Cloud.from_maps(depth, normals, self._picture(colour, size), camera)

    def preview(self) -> Image.Image:
        """The photo and each map in colour, side by side."""
        size = self._size(PREVIEW_SIDE / max(self.image.shape[:2]))
        return Image.fromarray(
            np.hstack([self._picture(kind, size) for kind in ("photo", *self.settings.tasks)])
        )

    def _repr_png_(self) -> bytes:
        self.preview().save(png := BytesIO(), "PNG")
        return png.getvalue()

    def __repr__(self) -> str:
        tasks = ", ".join(self.settings.tasks).replace(
            "depth", "relative depth" if self.relative else "depth"
        )
        return f"<Prediction of {tasks}, {self.image.shape[1]}×{self.image.shape[0]}>"


def predict(
    photo: PhotoLike,
    run: str | Path | None = None,
    *,
    profile: str | None = None,
    fov: float | None = None,
    intrinsics: Sequence[float] | str | None = None,
) -> Prediction:
    """Predict for a path, a Pillow image or an H×W×3 array.

    run: a trained run of the checkout's `profile`, or a model file; by default the shipped model.
    fov, intrinsics: the camera, as degrees across the longer side or as fx, fy, cx, cy in pixels.
        It shapes the point cloud, and does not change the maps.
    """
    image, focal = read_photo(photo)
    camera, source = choose_camera(image.shape, focal, fov, intrinsics)
    network = load(run, profile)
    return Prediction(image, camera, source, network.settings, _place(network, image))


def load(run: str | Path | None = None, profile: str | None = None) -> Network:
    path = Path(run or SHIPPED)
    if path.suffix != ".safetensors":
        project = Project(profile)
        path = project.model_path(named := project.run(str(run)))
        trained = path.exists() and Settings(**read_header(path)["settings"])
        if not trained or trained.model_dump(exclude=SCORING_KEYS) != named.settings.model_dump(
            exclude=SCORING_KEYS
        ):
            raise DnlError(f"{run} has no weights for its current settings. Run `dnl train {run}`.")
    elif not path.exists():
        raise DnlError(f"There is no model at {path}")
    return _load(path.absolute(), path.stat().st_mtime_ns)


@lru_cache(2)
def _load(path: Path, _modified: int) -> Network:
    network = load_model(path)
    if network.settings.inputs != "rgb":
        raise DnlError(f"{path} needs depth and normals as input, which a photo does not have")
    dtype = devices.compute_dtype(network.settings.precision)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):  # autocast would convert these at every call
            layer.to(dtype)
    return network.to(devices.pick_device())


def _place(network: Network, image: np.ndarray) -> Placed:
    """Scale the photo without squashing it, and pad it to a shape that the network takes."""
    settings, size = network.settings, np.array(image.shape[:2])
    canvas = np.array(settings.frame if isinstance(settings.frame, tuple) else settings.crop)
    flexible = settings.network == "modern"
    scale = (
        min(np.sqrt(canvas.prod() / size.prod()), LONGEST_SIDE / size.max())
        if flexible
        else (canvas / size).min()
    )
    height, width = content = np.maximum(np.rint(size * scale), 1).astype(int)
    spare = -content % PATCH if flexible else canvas - content
    small = np.asarray(Image.fromarray(image).resize((width, height), reducing_gap=3))
    padded = np.pad(small, [*zip(spare // 2, spare - spare // 2), (0, 0)], "edge")
    frames = {"image": torch.from_numpy(padded).permute(2, 0, 1)[None]}
    if flexible:
        maps = {task: values[0] for task, values in forward(network, frames).items()}
        placed = Placed(maps, network.grid(padded.shape[:2]), (height, width))
    else:
        [placed] = predict_centres(network, frames)
    return replace(placed, grid=placed.grid.shifted(*-(spare // 2)), frame=(height, width))
