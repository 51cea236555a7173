"""`dnl score`: anyone's saved predictions for NYUv2, by the evaluator's own metrics."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from tqdm import tqdm

from dnl_lib import metrics
from dnl_lib.data.sample import Sample, import_labels
from dnl_lib.datasets import nyu, obtain, user_cache
from dnl_lib.errors import DnlError, reading
from dnl_lib.evaluation.bootstrap import stack_images, with_intervals
from dnl_lib.evaluation.normal_maps import axes_matrix, numbered_files, read_normal_map
from dnl_lib.evaluation.protocols import describe
from dnl_lib.metrics import Statistics

METRES = {"m": 1, "cm": 0.01, "mm": 0.001}
MAX_PIXELS = 50_000_000


def score_folder(
    task: str,
    folder: Path,
    downloads: Path,
    classes: int | None = None,
    unit: str | None = None,
    axes: str = "right,down,forward",
) -> dict[str, Any]:
    """Metrics with 95% intervals over scenes, the protocol, and which copy of the data was used."""
    files = numbered_files(folder, (".npy", ".png"))
    _, data, _, origin = obtain("nyu", downloads, user_cache())
    frames = nyu.catalogue(data)
    test = [index for index, (_, split) in enumerate(frames) if split == "test"]
    _check_numbers(folder, set(files), {index + 1 for index in test})

    images = []
    samples = nyu.samples(data, test, normals=task == "normals")
    for sample in tqdm(samples, "scoring", len(test), disable=None):
        path = files[int(sample.name)]
        if task == "depth":
            images.append(_depth(path, sample, unit))
        elif task == "normals":
            images.append(_normals(path, sample, axes))
        else:
            images.append(_labels(path, sample, classes or 40))
    statistics = stack_images(images)
    if task == "depth":
        _check_scale(folder, float(np.median(statistics["ratio"])), 3.1)
    elif task == "labels":
        _check_numbering(folder, statistics["confusion"].sum((0, 1)), classes)

    scores = with_intervals(statistics, [frames[index][0] for index in test])
    return {key: value for key, (value, _, _) in scores.items()} | {
        "intervals": {key: [low, high] for key, (_, low, high) in scores.items()},
        "images": len(test),
        "protocol": describe(task, nyu.ABOUT),
        "data": origin,
    }


def _check_numbers(folder: Path, found: set[int], wanted: set[int]) -> None:
    def some(numbers: set[int]) -> str:
        return ", ".join(f"{number:04d}" for number in sorted(numbers)[:5]) + (
            ", …" if len(numbers) > 5 else ""
        )

    problems = []
    if missing := wanted - found:
        problems.append(
            f"{len(missing)} of {len(wanted)} test frames are missing ({some(missing)})"
        )
    if extra := found - wanted:
        problems.append(f"{len(extra)} files are not test frames ({some(extra)})")
    if problems:
        advice = f"Name each file by its frame's official number, counting from 1: {some(wanted)}"
        raise DnlError(f"{folder}: {', and '.join(problems)}. {advice}")


def _read_map(path: Path) -> np.ndarray:
    with reading(path):
        values = (
            np.load(path, "r") if path.suffix.lower() == ".npy" else np.asarray(Image.open(path))
        )
    if values.ndim > 2:
        values = values.squeeze()
    if values.ndim != 2 or not 0 < values.size <= MAX_PIXELS or values.dtype.kind not in "fiu":
        raise DnlError(f"{path} holds {values.dtype} of shape {values.shape}, not H×W numbers")
    return values


def _check_landscape(path: Path, values: np.ndarray) -> None:
    if values.shape[-2] > values.shape[-1]:
        raise DnlError(f"{path} is taller than it is wide. Is it transposed?")


def _to_frame(path: Path, values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Resize C×h×w bilinearly."""
    _check_landscape(path, values)
    if values.shape[1:] == size:
        return values
    return F.interpolate(torch.from_numpy(values)[None], size, mode="bilinear")[0].numpy()


def _depth(path: Path, truth: Sample, unit: str | None) -> Statistics:
    assert truth.depth is not None and truth.depth_mask is not None
    stored = _read_map(path)
    if stored.itemsize == 1:
        raise DnlError(f"{path} has 8 bits a pixel, too few for depth. Save metres as .npy")
    if stored.dtype.kind != "f" and not unit:
        raise DnlError(f"{path} holds whole numbers, so its unit is unclear. Declare it: --unit mm")
    metres = stored.astype(np.float32) * np.float32(METRES[unit or "m"])
    depth = _to_frame(path, metres[None], truth.depth.shape)[0]
    scored = depth[truth.depth_mask]
    if not 0 < scored.min() <= scored.max() < np.inf:
        raise DnlError(f"{path} holds NaN, infinite, zero or negative depth in the scored region")
    ratio = scored.mean() / truth.depth[truth.depth_mask].mean()
    _check_scale(path, float(ratio), 25)
    return metrics.depth_statistics(depth, truth.depth, truth.depth_mask) | {"ratio": ratio}


def _check_scale(where: Path, ratio: float, limit: float) -> None:
    if not 1 / limit < ratio < limit:
        raise DnlError(f"{where}: depth is {ratio:.3g} times the true one. Give metres, or --unit")


def _normals(path: Path, truth: Sample, axes: str) -> Statistics:
    assert truth.normals is not None and truth.normals_mask is not None
    stored, known = read_normal_map(path, axes)
    channels = axes_matrix(axes).T @ stored[:, known]
    if (
        known.any()
        and channels.min() >= 0
        and np.abs(np.linalg.norm(channels, axis=0) - 1).max() > 0.1
    ):
        raise DnlError(f"{path} has no negative number. Save unit vectors, not colours, as .npy")
    normals = _to_frame(path, stored, truth.normals_mask.shape)
    if not np.isfinite(normals).all(where=truth.normals_mask):
        raise DnlError(f"{path} holds NaN or infinite normals in the scored region")
    true = np.ascontiguousarray(truth.normals.transpose(2, 0, 1))
    return metrics.normal_statistics(normals, true, truth.normals_mask)


def _labels(path: Path, truth: Sample, classes: int) -> Statistics:
    assert truth.labels is not None
    stored = _read_map(path)
    _check_landscape(path, stored)
    if stored.dtype.kind == "f" and (stored % 1 != 0).any():
        raise DnlError(f"{path} holds NaN or fractions, not class numbers")
    labels = Image.fromarray(import_labels(stored, classes, 1, path))
    resized = np.asarray(labels.resize(truth.labels.shape[::-1], Image.Resampling.NEAREST))
    return metrics.label_statistics(resized, nyu.ABOUT.label_lookup(classes)[truth.labels], classes)


def _check_numbering(folder: Path, predicted: np.ndarray, classes: int | None) -> None:
    """`predicted` counts the scored pixels given each class, and then those given 0."""
    if not classes and not predicted[13:40].any():
        raise DnlError(
            f"{folder} holds no class above 13. Say which set it is: --classes 4, 13 or 40"
        )
    if predicted[-1] and not predicted[-2]:
        last = len(predicted) - 1
        raise DnlError(
            f"{folder} holds the label 0 but never {last}. Number classes from 1 to {last}"
        )
