"""Score a run by every protocol that applies to it, and keep per-image statistics."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dnl_lib import DnlError, metrics
from dnl_lib.config import Run
from dnl_lib.data.classes import label_lookup
from dnl_lib.evaluation.bootstrap import stack_images, with_intervals
from dnl_lib.evaluation.inference import DEPTH_NORMS, predict_split
from dnl_lib.evaluation.normal_maps import numbered_files, read_normal_map
from dnl_lib.evaluation.pairs import pairs_of
from dnl_lib.evaluation.placement import Placed
from dnl_lib.evaluation.scores import PROTOCOLS, save_scores
from dnl_lib.metrics import Statistics
from dnl_lib.models import Network
from dnl_lib.project import Project, datasets_of
from dnl_lib.training import checkpoints, devices
from dnl_lib.training.caches import Split

THRESHOLDS = np.geomspace(1e-4, 100, 301)  # ordinal losses leave the scale of depth free
KITTI_CROPS = {  # shares of the height, then of the width
    "": (0.3324324, 0.91351351, 0.0359477, 0.96405229),
    "garg_": (0.40810811, 0.99189189, 0.03594771, 0.96405229),
}


def evaluate(project: Project, run: Run) -> None:
    """Write the run's scores, with intervals and protocols, and its per-image statistics."""
    settings, path = run.settings, project.model_path(run)
    with devices.first_process_first():
        fingerprints = {
            "fingerprint": project.scores_fingerprint(run),
            "recipe": project.recipe_fingerprint(run),
        }
        if not checkpoints.is_current(path, project.model_fingerprint(run)):
            raise DnlError(f"{run.name} has no current weights. Run `dnl train {run.name}` first.")
        network = checkpoints.load_model(path)
        split = Split(project, run, settings.score_on)
        threshold = None
        if (
            settings.ordinal_scores
            and "depth" in settings.tasks
            and settings.dataset in DEPTH_NORMS
        ):
            threshold = choose_threshold(network, Split(project, run, "val"))
    statistics = split_statistics(network, split, threshold)
    scenes = [row["scene"] for row in split.rows]
    scores = {name: with_intervals(values, scenes) for name, values in statistics.items()}
    if settings.training_scores:
        seen = Split(project, run, "train")
        for name, values in split_statistics(network, seen, None).items():
            scores[f"training_{name}"] = with_intervals(values, [row["scene"] for row in seen.rows])

    header = checkpoints.read_header(path)
    record: dict[str, Any] = fingerprints | {
        "settings": settings.model_dump(),
        "training": {key: header[key] for key in ("frames", "seconds", "hardware", "commit")},
        "data": {dataset: project.provenance(dataset) for dataset in datasets_of(settings)},
        "split": split.name,
        "images": len(split),
        "threshold": threshold,
        "own_pairs": settings.dataset not in project.profile.pair_files,
        "protocols": {name: PROTOCOLS[name] for name in statistics},
        "scores": scores,
    }
    if not devices.rank():
        save_scores(project.scores_path(run.name), record, statistics, scenes)
    devices.barrier()


def choose_threshold(network: Network, validation: Split) -> float:
    """The gap below which two depths count as level: the one with the least max(WKDR=, WKDR≠)."""
    if not len(validation):
        raise DnlError(f"{validation.dataset} has no validation frames to choose a threshold on")
    pairs, images = pairs_of(validation), []
    for index, placed in predict_split(network, validation, range(len(validation))):
        depth = placed.at("depth", validation.truth(index)["depth"].shape).numpy()
        images.append(metrics.ordinal_statistics(depth, pairs[index], THRESHOLDS))
    rates = metrics.summarise({key: value.sum(0) for key, value in stack_images(images).items()})
    return float(THRESHOLDS[np.fmax(rates["wkdr_equal"], rates["wkdr_unequal"]).argmin()])


def split_statistics(
    network: Network, split: Split, threshold: float | None
) -> dict[str, Statistics]:
    """Per-image statistics by protocol. Processes share the images, and each is scored once."""
    if not len(split):
        raise DnlError(f"{split.dataset} has no {split.name} images")
    with devices.first_process_first():
        split.build_caches(views=1)
        pairs = [] if threshold is None else pairs_of(split)
    mine, images = range(len(split))[devices.rank() :: devices.world_size()], {}
    predictions = predict_split(network, split, mine)
    for index, placed in tqdm(
        predictions,
        f"scoring {split.run.name}",
        len(mine),
        mininterval=2,
        disable=devices.rank() > 0,
    ):
        images[index] = image_statistics(split, index, placed)
        if threshold is not None:
            depth = placed.at("depth", split.truth(index)["depth"].shape).numpy()
            images[index]["ordinal"] = metrics.ordinal_statistics(depth, pairs[index], threshold)
    if devices.world_size() > 1:
        shares: list[Any] = [None] * devices.world_size()
        torch.distributed.all_gather_object(shares, images)
        images = {index: image for share in shares for index, image in share.items()}
    return {name: stack_images([images[i][name] for i in range(len(split))]) for name in images[0]}


def image_statistics(split: Split, index: int, placed: Placed) -> dict[str, Statistics]:
    """Predictions are brought to the ground truth's size; the ground truth is never resized."""
    settings, stored = split.run.settings, split.truth(index)
    truth = {k: (v.float() if v.is_floating_point() else v).numpy() for k, v in stored.items()}
    size = truth["image"].shape[1:]
    found: dict[str, Statistics] = defaultdict(dict)

    if "depth" in placed.maps and "depth" in truth:
        depth = placed.at("depth", size).numpy()
        for prefix, mask in _depth_regions(settings.dataset, truth["depth_mask"]).items():
            against = truth["depth"], mask
            fit = metrics.fit_statistics(depth, *against)
            if not settings.relative:
                edges = metrics.edge_statistics(depth, *against)
                found[f"{prefix}depth"] = metrics.depth_statistics(depth, *against) | fit | edges
            if settings.relative or settings.ordinal_scores:
                normalised = metrics.normalise_depth(depth, mask, *DEPTH_NORMS[settings.dataset])
                found[f"{prefix}relative"] = metrics.depth_statistics(normalised, *against) | fit

    for kind in ("normals", "normals_from_depth") if settings.ordinal_scores else ("normals",):
        if kind in placed.maps and "normals" in truth:
            normals = placed.at(kind, size).numpy()
            found[kind] = metrics.normal_statistics(
                normals, truth["normals"], truth["normals_mask"]
            )
    if (
        (maps := split.project.profile.ladicky)
        and "normals" in placed.maps
        and split.dataset == "nyu"
        and split.name == "test"
    ):
        folder, number = (
            split.project.root / maps.folder,
            int(split.rows[index]["name"]) - 1 + maps.first,
        )
        files = numbered_files(folder, (".png", ".npy"))
        if number not in files:
            raise DnlError(f"{folder} has no normal map numbered {number}")
        vectors, mask = read_normal_map(files[number], maps.axes)
        if mask.shape == size:
            mask = mask & truth["normals_mask"]
        found["ladicky"] = metrics.normal_statistics(
            placed.at("normals", mask.shape).numpy(), vectors, mask
        )

    if "labels" in placed.maps and settings.classes:
        labels = placed.at("labels", size).numpy()
        true = label_lookup(settings.classes)[truth["labels"]]
        found[f"labels{settings.classes}"] = metrics.label_statistics(
            labels, true, settings.classes
        )
        for classes in (4, 13) if settings.classes == 40 else ():
            found[f"labels{classes}"] = _regrouped(found["labels40"]["confusion"], classes)
    return found


def _regrouped(confusion: np.ndarray, classes: int) -> Statistics:
    """The confusion that mapping 40-class predictions and truth to fewer classes would give."""
    groups = np.eye(classes + 1)[[*label_lookup(classes)[:40], classes]]
    return {"confusion": groups[:40, :classes].T @ confusion @ groups}


def _depth_regions(dataset: str, mask: np.ndarray) -> dict[str, np.ndarray]:
    if dataset != "kitti":
        return {"": mask}
    regions = {}
    for prefix, shares in KITTI_CROPS.items():
        top, bottom, left, right = (np.repeat(mask.shape, 2) * shares).astype(int)
        regions[prefix] = np.zeros_like(mask)
        regions[prefix][top:bottom, left:right] = mask[top:bottom, left:right]
    return regions
