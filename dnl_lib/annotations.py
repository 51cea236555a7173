"""How well people annotate normals: Table 1 of the poster."""

import numpy as np

from dnl_lib.metrics import angles


def human_human_disagreement(annotations: np.ndarray) -> float:
    """Mean degrees between each of points × repeats × 3 unit normals and its point's mean."""
    return human_kinect_disagreement(annotations, annotations.mean(1))


def human_kinect_disagreement(annotations: np.ndarray, measured: np.ndarray) -> float:
    """Mean degrees between each of points × repeats × 3 normals and points × 3 measured ones."""
    return float(angles(annotations.T, measured.T[:, None]).mean())


def simulate(
    points: int = 113, repeats: int = 5, faults: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Made-up annotations and sensor normals. A share `faults` of the latter point anywhere."""
    rng = np.random.default_rng(0)

    def scattered(centres: np.ndarray, spread: float) -> np.ndarray:
        vectors = centres + rng.normal(0, spread, centres.shape)
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    true = scattered(np.tile([0.0, 0, -1], (points, 1)), 0.6)
    annotations = scattered(true[:, None].repeat(repeats, 1), 0.15)
    faulty = np.arange(points)[:, None] < faults * points
    return annotations, np.where(faulty, scattered(true, 10), scattered(true, 0.1))
