"""Maps as H×W×3 uint8 pictures."""

from collections.abc import Callable

import numpy as np
from matplotlib import colormaps

from dnl_lib.data.sample import VOID


def scalar_colours(values: np.ndarray, low: float, high: float, name: str) -> np.ndarray:
    return colormaps[name]((values - low) / max(high - low, 1e-9), bytes=True)[..., :3]


def depth_colours(depth: np.ndarray, limits: tuple[float, float] | None = None) -> np.ndarray:
    """Near is bright. Without `limits`, the range is this map's own."""
    low, high = limits or np.percentile(depth, [1, 99])
    return scalar_colours(depth, low, high, "magma_r")


def normal_colours(normals: np.ndarray) -> np.ndarray:
    """Red faces right, green faces up and blue faces the camera."""
    return (127.5 * (normals.clip(-1, 1) * [1, -1, -1] + 1)).astype(np.uint8)


def label_colours(labels: np.ndarray) -> np.ndarray:
    """Of labels from 0. Void is black."""
    table = np.zeros((VOID + 1, 3), np.uint8)
    table[:40] = np.vstack(
        [colormaps[name](range(20), bytes=True) for name in ("tab20", "tab20b")]
    )[:, :3]
    return table[labels]


PAINTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "depth": depth_colours,
    "normals": normal_colours,
    "labels": label_colours,
}
