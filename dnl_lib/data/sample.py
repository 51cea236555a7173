"""The record that every reader yields."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from dnl_lib.errors import DnlError
from dnl_lib.geometry.camera import Camera

VOID = 255


@dataclass(frozen=True)
class Sample:
    """One image with whatever ground truth it has, all H×W and in the project's conventions."""

    name: str
    scene: str  # images of one scene stay together in splits and in the bootstrap
    split: str  # train, val or test
    image: np.ndarray  # H×W×3 uint8
    depth: np.ndarray | None = None  # z in metres
    depth_mask: np.ndarray | None = None
    normals: np.ndarray | None = None  # H×W×3 unit vectors facing the camera
    normals_mask: np.ndarray | None = None
    labels: np.ndarray | None = None  # uint8, 0…C−1 or VOID
    camera: Camera | None = None

    def __post_init__(self) -> None:
        for key, array in self.maps().items():
            if array.shape[:2] != self.image.shape[:2]:
                sizes = f"{array.shape[:2]} but its image is {self.image.shape[:2]}"
                raise DnlError(f"{self.name}: its {key} map is {sizes}")

    def maps(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: value for key, value in values.items() if isinstance(value, np.ndarray)}


# A reader yields named parts. Each is lazy, so one that is already stored costs nothing.
Parts = Iterator[tuple[str, Iterable[Sample]]]


def in_threads(read: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`map`, a few items at a time. Decoders release the interpreter's lock."""
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(items), 16):
            yield from list(pool.map(read, items[start : start + 16]))


def decode_image(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(BytesIO(data)).convert("RGB"))


def import_labels(published: np.ndarray, classes: int, first: int, name: object) -> np.ndarray:
    """Published class numbers to 0…C−1. Void is 0 where classes start at 1, and else 255."""
    void = published == (0 if first else VOID)
    wrong = ~void & ((published < first) | (published >= first + classes))
    if wrong.any():
        known = f"{first} to {first + classes - 1}"
        raise DnlError(f"{name} holds the label {published[wrong][0]}; classes run from {known}")
    return np.where(void, VOID, published - first).astype(np.uint8)


def validation_scenes(training_scenes: Iterable[str]) -> set[str]:
    """Every eighth scene in name order, which spreads them over the kinds of scene."""
    return set(sorted(set(training_scenes))[3::8])
