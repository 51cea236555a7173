"""From 3-D points to a depth map."""

import numpy as np

from dnl_lib.geometry.camera import Camera


def project(
    points: np.ndarray, camera: Camera, size: tuple[int, ...], depths: np.ndarray | None = None
) -> np.ndarray:
    """3×N camera-frame points to H×W depth, 0 where none lands. The nearest on a pixel wins.

    The value kept is the point's z, or its entry of `depths`. Points behind the camera vanish.
    """
    x, y, z = points
    with np.errstate(divide="ignore", invalid="ignore"):
        column, row = np.rint(x / z * camera.fx + camera.cx), np.rint(y / z * camera.fy + camera.cy)
        seen = (z > 0) & (column >= 0) & (column < size[1]) & (row >= 0) & (row < size[0])
        pixels = (row * size[1] + column)[seen].astype(np.intp)
    depth = np.full(size[0] * size[1], np.inf, np.float32)
    np.minimum.at(depth, pixels, (z if depths is None else depths)[seen].astype(np.float32))
    return np.where(depth < np.inf, depth, 0).reshape(size[:2])
