"""From photos to predictions: find the picture and its camera, and run the model on it."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from dnl_lib.errors import DnlError
from dnl_lib.geometry.camera import Camera
from dnl_lib.inference.canvas import Canvas
from dnl_lib.inference.placement import Placed
from dnl_lib.prediction.bars import picture_box
from dnl_lib.prediction.cameras import Intrinsics, choose_camera
from dnl_lib.prediction.engines import SHIPPED, SKY, Compiled, Engine, Torch, open_model
from dnl_lib.prediction.photos import PhotoLike, read_photo
from dnl_lib.prediction.results import Prediction

if TYPE_CHECKING:
    from dnl_lib.models import Network

BATCH = 8


class Shot(NamedTuple):
    """A photo, with what is known before any network has seen it."""

    image: np.ndarray
    box: tuple[slice, slice]  # where the picture is, inside any bars
    camera: Camera
    camera_source: str

    def canvas(self, engine: Engine) -> Canvas:
        return Canvas.of(self.image[self.box], self.camera, engine.spec, engine.multiple)

    def on_photo(self, canvas: Canvas, placed: Placed) -> Placed:
        """Outputs for the canvas of the picture, as outputs for the whole photo."""
        placed, picture = canvas.on_photo(placed), self.image[self.box].shape
        down, across = np.divide(canvas.size, picture[:2])
        grid = placed.grid.shifted(self.box[0].start * down, self.box[1].start * across)
        return replace(
            placed, grid=grid, frame=(len(self.image) * down, self.image.shape[1] * across)
        )


@overload
def predict(
    photo: list[Any] | tuple[Any, ...], run: Any = None, **options: Any
) -> list[Prediction]: ...
@overload
def predict(photo: PhotoLike, run: Any = None, **options: Any) -> Prediction: ...
def predict(  # type: ignore[misc]
    photo: PhotoLike,
    run: "Network | str | PathLike[str] | None" = None,
    *,
    profile: str | None = None,
    fov: float | None = None,
    intrinsics: Intrinsics | None = None,
) -> Prediction | list[Prediction]:
    """Predict for a path, a Pillow image, an array or a tensor; or for a list or batch of them.

    run: a model, a model file, or a trained run of the checkout's `profile`; by default the
        shipped model.
    fov, intrinsics: the camera, as degrees across the longer side or as fx, fy, cx, cy in pixels.
        Metres and normals follow it. By default it comes from EXIF, or from a tuned model's data.
    """
    engine = find_engine(run, profile)
    if not (isinstance(photo, list | tuple) or getattr(photo, "ndim", 0) == 4):
        return predict_photos(engine, [photo], fov, intrinsics)[0]
    photos = list(photo)  # type: ignore[arg-type]
    batches = (photos[start : start + BATCH] for start in range(0, len(photos), BATCH))
    return [one for batch in batches for one in predict_photos(engine, batch, fov, intrinsics)]


def model_file(run: str | PathLike[str] | None, profile: str | None) -> Path:
    if (path := Path(run or SHIPPED).expanduser()).suffix == ".safetensors":
        return path
    from dnl_lib.experiment.shipping import weights_for_use

    return weights_for_use(str(run), profile)


def find_engine(run: Any, profile: str | None = None) -> Engine:
    if run is None or isinstance(run, str | PathLike):
        return open_model(model_file(run, profile))
    if not hasattr(run, "spec"):
        raise DnlError("Pass the model that `fit` returned, not the module that it was given")
    return Torch(run)


def predict_photos(
    engine: Engine,
    photos: Sequence[PhotoLike],
    fov: float | None = None,
    intrinsics: Intrinsics | None = None,
) -> list[Prediction]:
    """Photos whose canvases have one shape go through the network together."""
    shots, alike, found = [], defaultdict(list), {}
    for image, focal in map(read_photo, photos):
        box = picture_box(image)
        camera = choose_camera(image.shape, box, focal, fov, intrinsics, engine.fov)
        shots.append(Shot(image, box, *camera))
    canvases = [shot.canvas(engine) for shot in shots]
    for index, canvas in enumerate(canvases):
        alike[canvas.pixels.shape].append(index)
    for indices in alike.values():
        outputs = engine(np.stack([canvases[index].pixels for index in indices]))
        for index, (placed, scenery) in zip(indices, outputs):
            shot, back = shots[index], partial(shots[index].on_photo, canvases[index])
            survey = partial(back, scenery) if scenery else partial(_scenery, shot)
            found[index] = Prediction(*shot, engine.spec, back(placed), survey)
    return [found[index] for index in range(len(shots))]


@cache
def _sky_engine() -> Engine | None:
    try:
        return shipped if isinstance(shipped := open_model(SHIPPED), Compiled) else open_model(SKY)
    except DnlError as error:  # offline, with a model that needs no download
        warnings.warn(f"Any sky is taken for a surface. {error}", stacklevel=2)
        return None


def _scenery(shot: Shot) -> Placed | None:
    """The sky model's outputs, beside a model that does not come with them."""
    if not (engine := _sky_engine()):
        return None
    [(placed, scenery)] = engine((canvas := shot.canvas(engine)).pixels[None])
    return shot.on_photo(canvas, scenery or placed)
