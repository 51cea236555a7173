"""95% intervals by resampling scenes, since frames of one room are not independent."""

from collections.abc import Sequence

import numpy as np

from dnl_lib.metrics import Statistics, summarise

SAMPLES = 1000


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


def with_intervals(per_image: Statistics, scenes: Sequence[str]) -> dict[str, list[float]]:
    """Value, low and high for each metric that the data define."""
    samples = resampled(per_image, scenes)
    return {
        key: [round(float(number), 6) for number in (value, *interval(samples[key]))]
        for key, value in point_estimates(per_image).items()
        if np.isfinite(value)
    }
