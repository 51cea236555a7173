"""Depth that is known only up to a scale and a shift."""

import numpy as np


def normalise_depth(
    depth: np.ndarray, mask: np.ndarray, mean: float, deviation: float
) -> np.ndarray:
    """Give relative depth this mean and deviation over the mask, and keep it positive."""
    values = depth[mask]
    if len(values) < 2 or values.min() == values.max():
        return np.full_like(depth, mean)
    scaled = (depth - values.mean()) * (deviation / values.std(ddof=1)) + mean
    return np.where(scaled > 0, scaled, scaled[mask & (scaled > 0)].min() + 1e-5)
