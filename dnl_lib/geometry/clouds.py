"""Coloured point clouds, in metres and in the camera's frame."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from dnl_lib.files import atomic
from dnl_lib.geometry.camera import Camera

MAX_POINTS = 1_000_000  # larger images give every n-th row and column
STEEPEST = 8  # tan 83°: a surface any more edge-on than this is a smear across a depth edge
LARGEST_JUMP = 0.2


def on_surface(depth: np.ndarray, focal: float) -> np.ndarray:
    """Which pixels of H×W depth are not flying between a near surface and a far one."""
    jump = maximum_filter(depth, 3) - minimum_filter(depth, 3)  # across two pixels
    return (depth > 0) & (jump <= depth * min(2 * STEEPEST / focal, LARGEST_JUMP))


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # N×3
    normals: np.ndarray  # N×3
    colours: np.ndarray  # N×3 uint8

    @classmethod
    def from_maps(
        cls,
        depth: np.ndarray,
        normals: np.ndarray,
        colours: np.ndarray,
        camera: Camera,
        mask: np.ndarray | None = None,
    ) -> "Cloud":
        """From H×W depth and H×W×3 normals and colours, less the flying points."""
        step = int(np.ceil(np.sqrt(depth.size / MAX_POINTS)))
        depth, normals, colours = (maps[::step, ::step] for maps in (depth, normals, colours))
        camera = Camera(*(value / step for value in camera))
        keep = on_surface(depth, camera.fx)
        if mask is not None:
            keep &= mask[::step, ::step]
        return cls(camera.rays(depth.shape)[keep] * depth[keep, None], normals[keep], colours[keep])

    def save(self, path: Path | str) -> None:
        """Write a binary PLY file, which Open3D and MeshLab open."""
        layout = [("points", "<f4", 3), ("normals", "<f4", 3), ("colours", "u1", 3)]
        vertices = np.rec.fromarrays([self.points, self.normals, self.colours], layout)
        header = [
            "ply",
            "format binary_little_endian 1.0",
            f"element vertex {len(vertices)}",
            *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")),
            *(f"property uchar {name}" for name in ("red", "green", "blue")),
            "end_header\n",
        ]
        with atomic(Path(path)) as scratch:
            scratch.write_bytes("\n".join(header).encode() + vertices.tobytes())
