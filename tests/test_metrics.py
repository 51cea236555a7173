import numpy as np
import pytest
import torch
from torchmetrics.functional import classification

from dnl_lib import annotations, metrics
from dnl_lib.evaluation.bootstrap import point_estimates, resampled, stack_images, with_intervals
from dnl_lib.geometry.relative import normalise_depth


def score(*images):
    return point_estimates(stack_images(images))


def test_rmse_is_pooled_and_also_given_per_image():
    truth = np.full((2, 2), 5.0)
    scores = score(*(metrics.depth_statistics(truth + error, truth, truth > 0) for error in (1, 3)))
    assert (scores["rmse"], scores["rmse_per_image"]) == pytest.approx((5**0.5, 2))


@pytest.mark.parametrize("seed", range(5))
def test_depth_metrics_equal_their_definitions(seed):
    rng = np.random.default_rng(seed)
    depth, truth = rng.uniform(1, 3, (2, 3, 8, 9))
    mask = rng.random((8, 9)) < 0.7
    depth[:, ~mask] = np.nan
    scores = score(
        *(
            metrics.depth_statistics(d, t, mask) | metrics.fit_statistics(d, t, mask)
            for d, t in zip(depth, truth)
        )
    )
    p, g = depth[:, mask], truth[:, mask]
    fitted = np.array([np.polyval(np.polyfit(x, y, 1), x) for x, y in zip(p, g)])
    expected = {
        **{f"delta{k}": (np.maximum(p / g, g / p) < 1.25**k).mean() for k in (1, 2, 3)},
        "abs_rel": (abs(p - g) / g).mean(),
        "sqr_rel": ((p - g) ** 2 / g).mean(),
        "rmse_log": np.sqrt((np.log(p / g) ** 2).mean()),
        "scale_invariant": np.sqrt(np.log(p / g).var(1).mean()),
        "ls_rmse": np.sqrt(((fitted - g) ** 2).mean()),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_an_empty_image_adds_nothing():
    ones = np.ones((2, 2))
    full, empty = (metrics.depth_statistics(2 * ones, ones, ones == n) for n in (1, 0))
    assert score(full, empty) == score(full)


def test_normalising_gives_the_mean_and_sample_deviation_and_stays_positive():
    depth = np.array([[1.0, 2, 3]])
    assert normalise_depth(depth, depth > 0, 10, 2).tolist() == [[8, 10, 12]]
    assert normalise_depth(depth, depth > 0, 1, 2).tolist() == [[1.00001, 1, 3]]


def test_edges_must_agree_in_place_and_direction():
    step = np.array([[1.0, 1, 2, 2]])
    guesses = [3 * step, step[:, ::-1], np.array([[1.0, 1.4, 2, 2]])]
    scores = [score(metrics.edge_statistics(g, step, step > 0))["edge_f1"] for g in guesses]
    assert scores == pytest.approx([1, 0, 2 / 3])


@pytest.mark.parametrize("seed", range(5))
def test_angles_are_pooled_over_valid_pixels(seed):
    rng = np.random.default_rng(seed)
    degrees = rng.uniform(0, 100, (3, 20, 30))
    masks = rng.random(degrees.shape) < np.array([0.1, 0.5, 0.9])[:, None, None]
    normals = 3 * np.stack(
        [np.sin(np.radians(degrees)), 0 * degrees, -np.cos(np.radians(degrees))], 1
    )
    truth = np.where(masks[:, None], np.array([0, 0, -1.0])[:, None, None], np.nan)
    scores, valid = score(*map(metrics.normal_statistics, normals, truth, masks)), degrees[masks]
    assert scores["mean_angle"] == pytest.approx(valid.mean())
    assert scores["median_angle"] == pytest.approx(np.median(valid), abs=0.05)
    assert scores["within_22_5"] == pytest.approx((valid < 22.5).mean())


def test_opposite_normals_are_180_degrees_apart():
    assert metrics.angles(np.array([0, 0, 1.0]), np.array([0, 0, -1.0])) == pytest.approx(180)


@pytest.mark.parametrize("classes", [2, 3])
def test_mean_iou_comes_from_one_confusion_matrix(classes):
    images = [([0, 0, 0, 0], [0, 0, 0, 0]), ([1, 1, 1, 1], [0, 1, 1, 1]), ([0, 1], [255, 255])]
    scores = score(
        *(metrics.label_statistics(*np.array(pair, np.uint8), classes) for pair in images)
    )
    assert scores["mean_iou"] == pytest.approx(0.775)


@pytest.mark.parametrize("seed", range(3))
def test_label_metrics_agree_with_torchmetrics(seed):
    labels, truth = np.random.default_rng(seed).integers(5, size=(2, 30, 30), dtype=np.uint8)
    truth[:4] = 255
    scores = score(metrics.label_statistics(labels, truth, 5))
    accuracy, jaccard = classification.multiclass_accuracy, classification.multiclass_jaccard_index
    peers = {
        "pixel_accuracy": (accuracy, "micro"),
        "class_accuracy": (accuracy, "macro"),
        "weighted_iou": (jaccard, "weighted"),
        "mean_iou": (jaccard, "macro"),
    }
    for key, (peer, average) in peers.items():
        theirs = peer(
            torch.tensor(labels).long(), torch.tensor(truth).long(), 5, average, ignore_index=255
        )
        assert scores[key] == pytest.approx(theirs.item())


def test_wkdr_is_averaged_per_image():
    depth = np.array([[1.0, 3, 3.05]])
    wrong, right = [[0, 0, 0, 1, 1]], [[0, 0, 0, 1, -1], [0, 1, 0, 0, 1], [0, 1, 0, 2, 0]]
    scores = score(*(metrics.ordinal_statistics(depth, np.array(p), 0.1) for p in (wrong, right)))
    assert scores == {"wkdr": 0.5, "wkdr_equal": 0, "wkdr_unequal": 0.5}


def test_intervals_resample_scenes_not_frames():
    errors = np.random.default_rng(0).normal(1, 0.2, 200)
    per_image = {"images": np.ones(1000), "abs_rel": errors.repeat(5)}
    _, low, high = with_intervals(per_image, np.arange(200).repeat(5))["abs_rel"]
    assert high - low == pytest.approx(2 * 1.96 * errors.std() / 200**0.5, rel=0.1)


def test_annotation_disagreements_by_hand():
    sine, cosine = np.sin(np.radians(10)), np.cos(np.radians(10))
    clicks = np.array([[[sine, 0, -cosine], [-sine, 0, -cosine]]])
    assert annotations.human_human_disagreement(clicks) == pytest.approx(10)
    assert annotations.human_kinect_disagreement(clicks, np.array([[0, 1.0, 0]])) == pytest.approx(
        90
    )


def test_class_means_keep_one_class_set_across_resamples():
    """Class 0 is always right, and class 1, which one image in twenty has, always missed."""
    truths = [[0, 1]] + [[0, 0]] * 19
    images = [
        metrics.label_statistics(np.array([0, 255 * t[1]], "u1"), np.array(t, "u1"), 3)
        for t in truths
    ]
    samples = resampled(stack_images(images), list(range(20)))
    assert set(samples["class_accuracy"]) == set(samples["mean_iou"]) == {0.5}
