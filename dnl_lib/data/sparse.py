"""Sparse annotations sampled from dense depth: ordinal pairs and scattered normals.

A pair is (y_A, x_A, y_B, x_B, relation). The relation is +1 if A is farther, −1 if it is nearer
and 0 if the two are level.
"""

import numpy as np

EQUAL_RATIO = 1.02
NO_PAIR = 2  # the relation of a padding row


def relate(depth: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """K×5 pairs from two K×2 arrays of (y, x) in an H×W depth map."""
    a, b = depth[tuple(first.T)], depth[tuple(second.T)]
    relation = (a > b * EQUAL_RATIO).astype(int) - (b > a * EQUAL_RATIO)
    return np.column_stack([first, second, relation])


def random_pairs(
    depth: np.ndarray, mask: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` training pairs of valid pixels. Like test pairs, most are near one another."""
    points = np.argwhere(mask)
    if len(points) < 2:
        return np.tile([0, 0, 0, 0, NO_PAIR], (count, 1))
    first, second = points[rng.integers(len(points), size=(2, count))]
    near = np.rint(first + rng.normal(0, min(mask.shape) / 12, first.shape)).astype(int)
    near = near.clip(0, np.array(mask.shape) - 1)
    use_near = mask[tuple(near.T)] & (near != first).any(1) & (rng.random(count) < 0.5)
    return relate(depth, first, np.where(use_near[:, None], near, second))


def thin(mask: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Keep at most `count` random pixels of an H×W mask."""
    kept = np.zeros(mask.size, bool)
    kept[rng.permutation(np.flatnonzero(mask))[:count]] = True
    return kept.reshape(mask.shape)
