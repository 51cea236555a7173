"""95% intervals by resampling scenes, since frames of one room are not independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnl_lib.metrics import Statistics, summarise

SAMPLES = 1000
FEWEST_SCENES = 10  # resampling fewer gives intervals that are far too narrow


def stack_images(images: Sequence[Statistics]) -> Statistics:
    return {key: np.stack([image[key] for image in images]) for key in images[0]}


def point_estimates(per_image: Statistics) -> Statistics:
    return summarise({key: values.sum(0, np.float64) for key, values in per_image.items()})


def resampled(per_image: Statistics, scenes: Sequence[str]) -> Statistics:
    """Each metric on 1,000 resamples. Equal scene lists get equal resamples, which pairs runs."""
    names, scene_of = np.unique(scenes, return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    weights = np.random.default_rng(0).multinomial(len(names), chances, SAMPLES)[:, scene_of]
    sums = {
        key: np.tensordot(weights.astype(float), values, 1) for key, values in per_image.items()
    }
    return summarise(sums, {key: values.sum(0) for key, values in per_image.items()})


def interval(samples: np.ndarray) -> tuple[float, float]:
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return float(low), float(high)


def has_intervals(scenes: Sequence[str]) -> bool:
    return len(set(scenes)) >= FEWEST_SCENES


def with_intervals(per_image: Statistics, scenes: Sequence[str]) -> dict[str, list[Any]]:
    """Value, low and high for each metric that the data define. With too few scenes, None twice."""
    samples, found = resampled(per_image, scenes) if has_intervals(scenes) else {}, {}
    for key, value in point_estimates(per_image).items():
        if np.isfinite(value):
            ends = [round(end, 6) for end in interval(samples[key])] if samples else [None, None]
            found[key] = [round(float(value), 6), *ends]
    return found


def metric_line(key: str, value: float, low: float | None, high: float | None) -> str:
    ends = "too few scenes for an interval" if low is None else f"95%: {low:.4f} to {high:.4f}"
    return f"{key:24}{value:9.4f}   {ends}"
