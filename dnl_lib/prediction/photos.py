"""Photos as people have them, and the cameras that took them."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener

from dnl_lib.errors import DnlError, reading
from dnl_lib.geometry.camera import Camera

PhotoLike = str | os.PathLike[str] | Image.Image | np.ndarray
MAX_PIXELS = 250_000_000
DEFAULT_FOV = 63.3  # degrees across the longer side: NYU's Kinect, and close to a phone's camera
PLAUSIBLE_FOV = (5, 150)
FILM_DIAGONAL = 43.27  # millimetres, of 35 mm film
UPRIGHTING = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}

register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would turn away a 200-megapixel phone's photos
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_photo(source: PhotoLike) -> tuple[np.ndarray, float | None]:
    """Upright H×W×3 uint8 pixels, and EXIF's focal length in pixels if it has one."""
    if isinstance(source, np.ndarray):
        return _pixels(_from_array(source), "The image")
    if isinstance(source, Image.Image):
        return _pixels(source, "The image")
    with (
        reading(source),
        warnings.catch_warnings(action="ignore"),
        Image.open(Path(source).expanduser()) as image,
    ):
        return _pixels(image, source)


def _from_array(array: np.ndarray) -> Image.Image:
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise DnlError(f"An image array must be H×W or H×W×3, not {array.shape}")
    return Image.fromarray(_eight_bits(array[..., 0] if array.shape[2:] == (1,) else array))


def _eight_bits(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    kind, size = array.dtype.kind, array.itemsize
    white = 1 if kind in "fb" else 65535 if size == 2 or array.max() > 255 else 255
    if not 0 <= array.min() <= array.max() <= white:
        raise DnlError(f"Pixels of type {array.dtype} must lie from 0 to {white}")
    return (array * np.float32(255 / white) + 0.5).astype(np.uint8)


def _pixels(image: Image.Image, name: object) -> tuple[np.ndarray, float | None]:
    if image.width * image.height > MAX_PIXELS:
        raise DnlError(
            f"{name} is {image.width}×{image.height}; the limit is {MAX_PIXELS // 10**6} megapixels"
        )
    equivalent = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    focal = float(equivalent * np.hypot(*image.size) / FILM_DIAGONAL) if equivalent else None
    image.load()  # TIFF and HEIC turn themselves upright here, and drop the tag
    # Not `exif_transpose`, which rewrites all of the EXIF and fails on any odd tag in it.
    if (turn := UPRIGHTING.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(Image.Transpose[turn])
    if image.mode[0] in "IF":  # Pillow's own conversion would clip these to white
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB")), focal


def choose_camera(
    size: tuple[int, ...],
    focal: float | None,
    fov: float | None,
    intrinsics: Sequence[float] | str | None,
) -> tuple[Camera, str]:
    """The camera of an H×W photo, and its source: an option, else EXIF, else the default."""
    if fov is not None and intrinsics is not None:
        raise DnlError("Give the field of view or the intrinsics, not both")
    if intrinsics is not None:
        try:
            numbers = (
                intrinsics.replace(",", " ").split() if isinstance(intrinsics, str) else intrinsics
            )
            camera = Camera(*map(float, numbers))
        except (TypeError, ValueError):
            raise DnlError(f"Intrinsics must be fx,fy,cx,cy, not {intrinsics}") from None
        if not (np.isfinite(camera).all() and min(camera[:2]) > 0):
            raise DnlError(f"Intrinsics must be finite, with fx, fy > 0, not {intrinsics}")
        degrees = np.degrees(2 * np.arctan(max(size[:2]) / 2 / camera.fx))
        if not PLAUSIBLE_FOV[0] < degrees < PLAUSIBLE_FOV[1]:
            advice = "Focal lengths are in pixels, not millimetres."
            warnings.warn(
                f"fx = {camera.fx:g} gives an implausible {degrees:.0f}° field of view. {advice}",
                stacklevel=3,
            )
        return camera, "option"
    if fov is not None:
        if not 1 <= fov < 180:
            raise DnlError(f"The field of view must be from 1 to 180 degrees, not {fov:g}")
        return Camera.from_fov(fov, size), "option"
    default = Camera.from_fov(DEFAULT_FOV, size)
    return (default._replace(fx=focal, fy=focal), "EXIF") if focal else (default, "default")
