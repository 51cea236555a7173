"""Adapt a trained model to a data folder."""

import os
from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np

from dnl_lib.api import Model, fit
from dnl_lib.data.dataset import Split
from dnl_lib.data.frames import Maps
from dnl_lib.datasets import load_dataset
from dnl_lib.errors import DnlError
from dnl_lib.evaluation.evaluator import Scores, score
from dnl_lib.geometry.camera import DEFAULT_FOV
from dnl_lib.losses.total import Losses, Term
from dnl_lib.models import Network
from dnl_lib.models.files import load
from dnl_lib.prediction.predictor import model_file, predict

STEPS, BATCH, RATE = 300, 4, 5e-4
MOST_VIEWS, VIEW_BUDGET = 8, 200  # of each frame; of all frames, unless that leaves under two each


class Finetuned(NamedTuple):
    model: Network
    before: Scores | None  # on the frames held out; None if the model could do none of the tasks
    after: Scores

    def __repr__(self) -> str:
        lines = [self.after.data.replace("test images", "held-out images")]
        for protocol, text in self.after.protocols.items():
            earlier = self.before.values.get(protocol, {}) if self.before else {}
            lines += [f"{protocol}. {text}", f"  {'':24}{'before':>9}{'after':>9}"]
            for key, (value, _, _) in self.after[protocol].items():
                before = f"{earlier[key][0]:9.4f}" if key in earlier else f"{'-':>9}"
                lines.append(f"  {key:24}{before}{value:9.4f}")
        return "\n".join(lines)


class Unlabelled(Split):
    """For a model that has yet to learn the folder's classes."""

    def __getitem__(self, index: int) -> Maps:
        return {key: maps for key, maps in super().__getitem__(index).items() if key != "labels"}


def _usual_size(network: Network, split: Split) -> tuple[int, ...] | None:
    """The folder's one shape at the network's area, if it has one and the network takes any."""
    shapes = np.array([split[index]["image"].shape[1:] for index in range(len(split))])
    ratios, multiple = shapes[:, 0] / shapes[:, 1], network.any_multiple_of
    if not multiple or ratios.max() > 1.1 * ratios.min():
        return None
    sides = shapes[0] * np.sqrt(np.prod(network.spec.frame_sides) / shapes[0].prod())
    return tuple(max(round(side / multiple), 1) * multiple for side in sides)


def _usual_fov(split: Split) -> float | None:
    """Degrees across the frames' longer side, unless that is only what a photo is taken to see."""
    frames = (split[index] for index in range(len(split)))
    tangents = [max(f["image"].shape) / 2 / f["camera"][:2].prod().sqrt().item() for f in frames]
    degrees = round(float(np.degrees(2 * np.arctan(np.median(tangents)))), 2)
    return degrees if abs(degrees - DEFAULT_FOV) > 0.1 else None


def finetune(
    folder: str | PathLike[str],
    run: Model | None = None,
    *,
    profile: str | None = None,
    steps: int = STEPS,
) -> Finetuned:
    """Train every layer after the trunk on four fifths of a data folder, and score on the rest.

    The result predicts the folder's tasks and classes, and takes a photo that gives no camera to
    be from the folder's. `run` is as for `predict`.
    """
    start = run if isinstance(run, Network) else load(model_file(run, profile))
    data = load_dataset(os.path.join(".", folder))  # noqa: PTH118, since "./nyu" is not our NYU
    data = replace(data, origin=f"the folder {folder}")
    held_out, names = data.split("test"), data.about.class_names()
    if not len(held_out):
        raise DnlError(f"{folder} needs at least 3 frames, so that one can be held out")
    tasks, before = data.about.tasks, None
    if start.spec.inputs != "rgb":
        raise DnlError("Only a model that takes photos alone can be fine-tuned")
    if start.spec.class_names == names and {*tasks} & {*start.spec.tasks}:
        before = score(start, held_out)
    elif {*tasks} & {*start.spec.tasks} - {"labels"}:
        bare = replace(data, about=replace(data.about, classes=""))
        before = score(start, Unlabelled(bare, "test", held_out.positions))

    trained = start.record.get("settings", {})
    losses = {key: trained[key] for key in Losses.model_fields if key in trained}
    losses = {key: value for key, value in losses.items() if not str(value).startswith("<")}
    if (
        "depth" not in tasks
        and Term("normals", losses.get("normals_loss", "dot")).output == "depth"
    ):
        losses = {key: losses[key] for key in losses if not key.startswith("normals")}
    parts = {name.split(".")[0] for name, _ in start.named_parameters()} - {"trunk", "depth_offset"}
    parts |= {"heads"} if start.head_layers() else set()
    frames = len(data.split("train")) + len(data.split("val"))
    keys = losses | {"tasks": tasks, "train": sorted(parts), "steps": steps, "batch": BATCH}
    # The first two views are the middle of a frame, and must be all of it or have others beside.
    size = _usual_size(start, data.split("train"))
    keys |= {"frame": size, "crop": size} if size else {}
    keys |= {"rate": RATE, "views": min(max(VIEW_BUDGET // frames, 2 if size else 4), MOST_VIEWS)}
    model = fit(None, data, start=start, holdout=False, validations=0, **keys)
    some = [held_out[index]["image"] for index in range(0, len(held_out), len(held_out) // 8 + 1)]
    indoor = start.spec.indoor and not any(each.outdoors for each in predict(some, model))
    model.spec = model.spec.model_copy(update={"indoor": indoor})
    model.record["fov"] = _usual_fov(data.split("train"))
    return Finetuned(model, before, score(model, held_out))
