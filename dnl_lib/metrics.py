"""Every metric of both papers, in two steps.

A `*_statistics` function reduces one image to a few numbers that can be added up. `summarise`
turns such sums into metrics. Scores therefore never depend on batching, and a bootstrap only has
to add the images up differently. Shares run from 0 to 1; angles are in degrees.
"""

import numpy as np

from dnl_lib.data.sample import VOID

Statistics = dict[str, np.ndarray]
ANGLE_BINS = 3600  # medians are read from a histogram of 0.05° bins
ANGLE_LIMITS = {"within_11_25": 11.25, "within_22_5": 22.5, "within_30": 30.0}
EDGE_SPACING, EDGE_RATIO = 60, 1.05


def _statistics(**values: object) -> Statistics:
    return {key: np.asarray(value, np.float64) for key, value in values.items()}


def depth_statistics(depth: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Statistics:
    """Means over the valid pixels of H×W positive depths."""
    predicted, true = depth[mask], truth[mask]
    count = max(len(true), 1)
    error, log_error = predicted - true, np.log(predicted / true)
    relative, log_gap = error / true, np.abs(log_error)
    squared = np.square(error).sum() / count
    log_error -= (log_mean := log_error.sum() / count)
    log_variance = np.square(log_error).sum() / count
    return _statistics(
        images=len(true) > 0,
        **{
            f"delta{k}": np.count_nonzero(log_gap < np.float32(k * np.log(1.25))) / count
            for k in (1, 2, 3)
        },
        abs_rel=np.abs(relative).sum() / count,
        sqr_rel=(relative * error).sum() / count,
        rmse_per_image=np.sqrt(squared),
        squared=squared,
        log_squared=log_variance + log_mean**2,
        log_variance=log_variance,
    )


def fit_statistics(depth: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Statistics:
    """The squared error left by the best scale and shift of this image's depth, for LS_RMSE."""
    if not mask.any():
        return _statistics(fit_squared=0)
    predicted, true = (values - values.mean() for values in (depth[mask], truth[mask]))
    spread = np.square(predicted).sum()
    scale = (predicted * true).sum() / spread if spread > 0 else 0
    return _statistics(fit_squared=np.square(true - scale * predicted).mean())


def edge_statistics(depth: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Statistics:
    """Depth edges: neighbours on a 60-row lattice whose depths differ by over 5%.

    A predicted edge is found if the truth has one at the same place, in the same direction.
    """
    step = max(len(depth) // EDGE_SPACING, 1)
    lattice = np.s_[step // 2 :: step, step // 2 :: step]
    logs = np.log(np.where(mask[lattice], [depth[lattice], truth[lattice]], np.nan))
    jumps = np.hstack([np.diff(logs, axis=axis).reshape(2, -1) for axis in (1, 2)])
    predicted, true = (jumps > np.log(EDGE_RATIO)).astype(int) - (jumps < -np.log(EDGE_RATIO))
    found = np.count_nonzero(predicted * true > 0)
    return _statistics(edges_found=found, edges=np.abs(predicted).sum() + np.abs(true).sum())


def angles(normals: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Degrees between 3×… vectors of any length. A zero vector is 90° from everything."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("c...,c...->...", a, b)

    lengths = np.sqrt(dot(normals, normals) * dot(truth, truth))
    cosine = dot(normals, truth) / np.maximum(lengths, 1e-30)
    return np.arccos(cosine.clip(-1, 1)) * (180 / np.pi)


def normal_statistics(normals: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> Statistics:
    """Sums over the valid pixels of 3×H×W normals."""
    with np.errstate(invalid="ignore", over="ignore"):  # anything may lie under the mask
        errors = angles(normals, truth)[mask]
    bins = np.minimum((errors * (ANGLE_BINS / 180)).astype(np.intp), ANGLE_BINS - 1)
    histogram = np.bincount(bins, minlength=ANGLE_BINS)
    return _statistics(
        pixels=len(errors),
        mean_angle=errors.sum(),
        median_angle_per_image=len(errors) and len(errors) * _median(histogram),
        **{key: np.count_nonzero(errors < limit) for key, limit in ANGLE_LIMITS.items()},
        histogram=histogram,
    )


def _median(histogram: np.ndarray) -> np.ndarray:
    """Of …×bins counts over 0…180°; with an even count, halfway between the middle two."""
    below = histogram.cumsum(-1)
    half = below[..., -1:] / 2

    def crossing(bins_before: np.ndarray) -> np.ndarray:
        index = np.minimum(bins_before.sum(-1, keepdims=True), histogram.shape[-1] - 1)
        inside, reached = (np.take_along_axis(a, index, -1) for a in (histogram, below))
        return (index + 1 - (reached - half) / inside)[..., 0]

    return (crossing(below < half) + crossing(below <= half)) * 90 / histogram.shape[-1]


def label_statistics(labels: np.ndarray, truth: np.ndarray, classes: int) -> Statistics:
    """The confusion matrix of H×W labels: true classes by predicted ones, then "no prediction"."""
    cells = truth.astype(np.uint16) * (classes + 1) + np.minimum(labels, classes).astype(np.uint16)
    counts = np.bincount(cells.ravel(), minlength=(VOID + 1) * (classes + 1))
    return _statistics(confusion=counts.reshape(-1, classes + 1)[:classes])


def ordinal_statistics(
    depth: np.ndarray, pairs: np.ndarray, threshold: float | np.ndarray
) -> Statistics:
    """Disagreement with K×5 true pairs, when gaps up to `threshold` (or each of many) are level."""
    y_a, x_a, y_b, x_b, relation = pairs.T
    gap = depth[y_a, x_a] - depth[y_b, x_b]
    wrong = np.sign(gap) * (np.abs(gap) > np.asarray(threshold)[..., None]) != relation
    kinds = {
        "wkdr": np.ones(len(pairs), bool),
        "wkdr_equal": relation == 0,
        "wkdr_unequal": relation != 0,
    }
    rates = {key: wrong[..., kind].sum(-1) / max(kind.sum(), 1) for key, kind in kinds.items()}
    return _statistics(**rates, **{f"{key}_images": kind.any() for key, kind in kinds.items()})


def summarise(sums: Statistics, whole: Statistics | None = None) -> Statistics:
    """Metrics from summed statistics. Resamples of the sums `whole` may lie along a first axis."""
    metrics: Statistics = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for key in ("delta1", "delta2", "delta3", "abs_rel", "sqr_rel", "rmse_per_image"):
            if key in sums:
                metrics[key] = sums[key] / sums["images"]
        roots = {
            "rmse": "squared",
            "rmse_log": "log_squared",
            "scale_invariant": "log_variance",
            "ls_rmse": "fit_squared",
        }
        for key, mean_square in roots.items():
            if mean_square in sums:
                metrics[key] = np.sqrt(sums[mean_square] / sums["images"])
        if "edges" in sums:
            metrics["edge_f1"] = 2 * sums["edges_found"] / np.maximum(sums["edges"], 1)
        if "histogram" in sums:
            for key in ("mean_angle", "median_angle_per_image", *ANGLE_LIMITS):
                metrics[key] = sums[key] / sums["pixels"]
            metrics["median_angle"] = _median(sums["histogram"])
        for key in ("wkdr", "wkdr_equal", "wkdr_unequal"):
            if key in sums:
                metrics[key] = sums[key] / sums[f"{key}_images"]
        if "confusion" in sums:
            metrics |= _label_metrics(sums["confusion"], (whole or sums)["confusion"])
    return metrics


def _by_class(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's true pixels, recall and Jaccard index."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    true, predicted = confusion.sum(-1), confusion.sum(-2)[..., :-1]
    return true, hits / np.maximum(true, 1), hits / np.maximum(true + predicted - hits, 1)


def _label_metrics(confusion: np.ndarray, whole: np.ndarray) -> Statistics:
    """Class means run over the classes that the whole truth holds.

    A resample that misses one of them says nothing new of it, so it keeps its score in the whole.
    """
    true, recall, jaccard = _by_class(confusion)
    all_true, all_recall, all_jaccard = _by_class(whole)
    return {
        "pixel_accuracy": (recall * true).sum(-1) / true.sum(-1),
        "class_accuracy": np.where(true, recall, all_recall).sum(-1) / np.count_nonzero(all_true),
        "weighted_iou": (jaccard * true).sum(-1) / true.sum(-1),
        "mean_iou": np.where(true, jaccard, all_jaccard).sum(-1) / np.count_nonzero(all_true),
    }
