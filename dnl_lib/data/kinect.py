"""Align a raw Kinect pair, following the NYU toolbox's `project_depth_map`."""

import re
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from dnl_lib.geometry.camera import KINECT, Camera
from dnl_lib.geometry.camera import KINECT_SIZE as SIZE
from dnl_lib.geometry.projection import project

DEPTH_CAMERA = Camera(
    582.62448167737955, 582.69103270988637, 312.04475870804731, 237.44389626620386
)
# k1, k2, p1, p2, k3
COLOUR_LENS = (
    0.20796615318809061,
    -0.58613825163911781,
    7.2231363135888329e-4,
    1.0479627195765181e-3,
    0.49856986684705107,
)
DEPTH_LENS = (
    -0.099897236553084481,
    0.39065324602765344,
    1.9290592870229277e-3,
    -1.9422022475975055e-3,
    -0.51031725053400578,
)
# A depth-camera point P is at inv(ROTATION) P − TRANSLATION in the colour camera's frame.
ROTATION = np.array(
    [
        [0.99997798940829263, 0.0050518419386157446, 0.0043011152014118693],
        [-0.0050359919480810989, 0.99998051861143999, -0.0036879781309514218],
        [-0.0043196624923060242, 0.0036662365748484798, 0.99998394948385538],
    ]
)
TRANSLATION = np.array(
    [[2.5031875059141302e-2], [-2.9342312935846411e-4], [6.6238747008330102e-4]], np.float32
)
MAX_DEPTH = 10


def decode_disparity(data: bytes) -> np.ndarray:
    """A raw PGM. Its 16-bit samples are little-endian, against the format's standard."""
    header = re.match(rb"P5\s+640\s+480\s+\d+\s", data)
    if not header:
        raise ValueError("not a 640×480 PGM file")
    return np.frombuffer(data, "<u2", SIZE[0] * SIZE[1], header.end()).reshape(SIZE)


@cache
def _undistortion(camera: Camera, lens: tuple[float, ...]) -> tuple[csr_array, np.ndarray]:
    """Bilinear resampling as a sparse matrix over pixels, and which pixels fall outside."""
    k1, k2, p1, p2, k3 = lens
    camera = camera._replace(cx=camera.cx + 1, cy=camera.cy + 1)  # the toolbox's own off-by-one
    x, y, _ = camera.rays(SIZE).reshape(-1, 3).T.astype(float)
    r2 = x**2 + y**2
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    u = (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x**2)) * camera.fx + camera.cx
    v = (y * radial + p1 * (r2 + 2 * y**2) + 2 * p2 * x * y) * camera.fy + camera.cy
    inside = (u >= 0) & (u < SIZE[1] - 1) & (v >= 0) & (v < SIZE[0] - 1)
    (left, across), (top, down) = np.divmod(u[inside], 1), np.divmod(v[inside], 1)
    weights = np.c_[1 - down, down][:, :, None] * np.c_[1 - across, across][:, None]
    sources = (top * SIZE[1] + left)[:, None] + [0, 1, SIZE[1], SIZE[1] + 1]
    cells = np.flatnonzero(inside).repeat(4).astype(np.int32), sources.ravel().astype(np.int32)
    return csr_array((weights.ravel(), cells), (len(u), len(u)), np.float32), ~inside


@cache
def _turned_rays() -> np.ndarray:
    return (np.linalg.inv(ROTATION) @ DEPTH_CAMERA.rays(SIZE).reshape(-1, 3).T).astype(np.float32)


def undistort_image(image: np.ndarray) -> np.ndarray:
    """480×640×3, white where the lens saw nothing."""
    resample, outside = _undistortion(KINECT, COLOUR_LENS)
    pixels = (resample @ image.reshape(-1, 3).astype(np.float32) + 0.5).astype(np.uint8)
    pixels[np.flatnonzero(outside)] = 255
    return pixels.reshape(image.shape)


def aligned_depth(disparity: np.ndarray) -> np.ndarray:
    """480×640 raw samples to metres as the colour camera sees them; 0 is missing."""
    resample, outside = _undistortion(DEPTH_CAMERA, DEPTH_LENS)
    raw = disparity.ravel().astype(np.float32)
    # The frame's largest sample means "no reading", and spoils every pixel that it touches.
    raw = resample @ np.where(raw == raw.max(), np.float32(np.nan), raw)
    valid = ~outside & (raw >= 600) & (raw < 1092.5)
    depth = np.minimum(351.3 / (1092.5 - np.where(valid, raw, np.float32(np.nan))), MAX_DEPTH)
    return project(_turned_rays() * depth - TRANSLATION, KINECT, SIZE, depth)
