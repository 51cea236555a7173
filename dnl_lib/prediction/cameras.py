"""The camera that took a photo: from an option, from EXIF, or else the model's or a usual one."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from PIL.ExifTags import Base as Tag

from dnl_lib.errors import DnlError
from dnl_lib.geometry.camera import DEFAULT_FOV, Camera

Intrinsics = Sequence[float] | str | np.ndarray
PLAUSIBLE_FOV = (1, 150)
FILM_DIAGONAL = 43.27  # millimetres, of 35 mm film
LARGE_SENSORS = (21.6, 26.8, 28.3, 34, FILM_DIAGONAL, 54.8)  # diagonals, in millimetres
LARGEST_REDUCED = 2560  # pixels across, of the sizes that people reduce photos to
MILLIMETRES = {2: 25.4, 3: 10, 4: 1, 5: 0.001}  # in each FocalPlaneResolutionUnit


def exif_focal(tags: Mapping[int, Any], size: tuple[int, int]) -> float | None:
    """The focal length, in pixels of an image of this size, if the tags give a credible one."""

    def number(tag: int) -> float:
        value = tags.get(tag)
        return float(value) if isinstance(value, Real) and 0 < float(value) < math.inf else 0

    # Editors keep the tags when they resize or crop, and some keep the first size too.
    sides, taken = np.sort(size), np.sort([number(Tag.ExifImageWidth), number(Tag.ExifImageHeight)])
    taken = taken if taken.all() else sides
    scale, diagonal = float((sides / taken).max()), math.hypot(*taken)
    if equivalent := number(Tag.FocalLengthIn35mmFilm):
        return equivalent / FILM_DIAGONAL * diagonal * scale
    lens, resolution = number(Tag.FocalLength), number(Tag.FocalPlaneXResolution)
    unit = MILLIMETRES.get(int(number(Tag.FocalPlaneResolutionUnit) or 2))
    if not (lens and resolution and unit):
        return None
    pitch = unit / resolution  # millimetres a pixel
    # A picture that was reduced and relabelled seems to come from a smaller sensor with the same
    # lens. So the tags are believed only for a sensor of a usual large size, a view that is wide
    # even so, or a large picture from a compact's small pixels.
    sensor, focal = diagonal * pitch, lens / pitch
    usual = any(abs(sensor / size - 1) < 0.03 for size in LARGE_SENSORS)
    credible = usual or focal < diagonal or (taken[1] > LARGEST_REDUCED and pitch < 0.0033)
    return focal * scale if 3 < sensor < 70 and credible else None


def choose_camera(
    size: tuple[int, ...],
    box: tuple[slice, slice],
    focal: float | None,
    fov: float | None,
    intrinsics: Intrinsics | None,
    model_fov: float | None = None,
) -> tuple[Camera, str]:
    """The camera of an H×W photo whose picture lies in `box`, and where it comes from."""
    if fov is not None and intrinsics is not None:
        raise DnlError("Give the field of view or the intrinsics, not both")
    if intrinsics is not None:
        return checked_intrinsics(intrinsics, size), "option"
    if fov is not None and not PLAUSIBLE_FOV[0] < fov < 180:
        raise DnlError(f"The field of view must be from 1 to 180 degrees, not {fov:g}")
    rows, columns = box
    picture = rows.stop - rows.start, columns.stop - columns.start
    camera = Camera.from_fov(fov or model_fov or DEFAULT_FOV, picture)
    camera = camera._replace(cx=camera.cx + columns.start, cy=camera.cy + rows.start)
    if fov is None and focal:
        return camera._replace(fx=focal, fy=focal), "EXIF"
    return camera, "option" if fov else "the model's data" if model_fov else "default"


def checked_intrinsics(intrinsics: Intrinsics, size: tuple[int, ...]) -> Camera:
    """fx, fy, cx and cy, or their 3×3 matrix, for an H×W photo."""
    try:
        words = intrinsics.replace(",", " ").split() if isinstance(intrinsics, str) else intrinsics
        numbers = np.asarray(words, float)
        camera = Camera(*(numbers.ravel()[[0, 4, 2, 5]] if numbers.size == 9 else numbers).tolist())
    except (TypeError, ValueError):
        raise DnlError(f"Intrinsics must be fx,fy,cx,cy, not {intrinsics}") from None
    if not (np.isfinite(camera).all() and min(camera[:2]) > 0):
        raise DnlError(f"Intrinsics must be finite, with fx, fy > 0, not {intrinsics}")
    (height, width), advice = size[:2], "Give fx,fy,cx,cy in pixels of the upright photo"
    degrees = np.degrees(2 * np.arctan(max(height, width) / 2 / np.array(camera[:2])))
    if not PLAUSIBLE_FOV[0] < degrees.min() <= degrees.max() < PLAUSIBLE_FOV[1]:
        raise DnlError(
            f"fx = {camera.fx:g} and fy = {camera.fy:g} give an implausible field of view in a "
            f"{width}×{height} photo. {advice}, not in millimetres or as shares of its size"
        )
    if not (0 <= camera.cx <= width and 0 <= camera.cy <= height) or max(camera[2:]) <= 1 < width:
        raise DnlError(
            f"The principal point ({camera.cx:g}, {camera.cy:g}) is not inside the "
            f"{width}×{height} photo. {advice}"
        )
    # Off the middle alike in both directions: the camera is that of a larger or smaller picture.
    across, down = 2 * camera.cx / width, 2 * camera.cy / height
    if abs(across - down) < 0.1 * across and not 0.8 < across < 1.2:
        raise DnlError(
            f"The intrinsics fit a picture of about {2 * camera.cx:.0f}×{2 * camera.cy:.0f}, not "
            f"this {width}×{height} photo. {advice}: scale all four"
        )
    return camera
