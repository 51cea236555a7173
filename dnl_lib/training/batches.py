"""Training batches. Each is a pure function of the seed and the step, so resuming is exact."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dnl_lib import DnlError
from dnl_lib.config import Run
from dnl_lib.data.augment import View, warp
from dnl_lib.data.classes import label_lookup
from dnl_lib.data.frames import Maps, cut, send, stack
from dnl_lib.data.sparse import NO_PAIR, random_pairs, thin
from dnl_lib.geometry.grid import Grid
from dnl_lib.project import Project
from dnl_lib.settings import Settings
from dnl_lib.training import devices
from dnl_lib.training.caches import Split

HOST_BUDGET = 4e9  # bytes of frames kept in memory; a GPU keeps up to half of what it has free


class Example(NamedTuple):
    split: Split
    position: int  # within the split


class Batch(NamedTuple):
    inputs: Maps
    truth: Maps


def input_keys(settings: Settings) -> set[str]:
    return {"image"} if settings.inputs == "rgb" else {"image", "depth", "normals"}


def truth_keys(settings: Settings) -> set[str]:
    keys: set[str] = set(settings.tasks)
    if settings.normals_loss.endswith("_based"):
        keys |= {"normals", "camera"}
    return keys | {f"{key}_mask" for key in keys & {"depth", "normals"}} | {"pairs"}


def balanced(split: Split, per_scene: int) -> list[Example]:
    """The same number of frames from every scene: spread evenly, and repeated where few."""
    scenes = defaultdict(list)
    for index, row in enumerate(split.rows):
        scenes[row["scene"]].append(index)
    return [
        Example(split, frames[k * len(frames) // per_scene])
        for frames in scenes.values()
        for k in range(per_scene)
    ]


class Batches:
    def __init__(self, project: Project, run: Run, grid: Grid) -> None:
        self.settings = settings = run.settings
        self.grid, self.device = grid, devices.pick_device()
        self.examples: list[Example] = []
        for name in settings.training_splits:
            split = Split(project, run, name)
            self.examples += [Example(split, index) for index in range(len(split))]
            if settings.raw_per_scene:
                raw = Split(project, run, name, "nyu_raw")
                self.examples += balanced(raw, settings.raw_per_scene)
        if not self.examples:
            raise DnlError(f"{project.downloads(settings.dataset)} holds no training images")
        for split in dict.fromkeys(example.split for example in self.examples):
            split.build_caches(settings.views or 0)

        self.lookup = torch.from_numpy(label_lookup(settings.classes or 0))
        self._order = lru_cache(2)(self._shuffled)
        budget = torch.cuda.mem_get_info()[0] / 2 if self.device.type == "cuda" else HOST_BUDGET
        one = self._load(self.examples[0], 0)
        size = sum(value.nbytes for maps in one for value in maps.values())
        self.resident = size * len(set(self.examples)) * (settings.views or 1) < budget
        self.load = lru_cache(None if self.resident else 0)(self._load)

    def frame(self, example: Example) -> Maps:
        """A whole frame with the run's labels and sparse annotations."""
        settings, (split, index) = self.settings, example
        frame = split.frame(index, input_keys(settings) | truth_keys(settings))
        if "labels" in frame:
            frame["labels"] = self.lookup[frame["labels"].int()]
        rng = np.random.default_rng(split.positions[index])  # the same annotations for every run
        if settings.relative and "depth" in frame:
            depth, mask = frame["depth"].float().numpy(), frame["depth_mask"].numpy()
            frame["pairs"] = torch.from_numpy(
                random_pairs(depth, mask, settings.pairs, rng)
            ).short()
        if settings.sparse_normals and "normals" in frame:
            kept = thin(frame["normals_mask"].numpy(), settings.sparse_normals, rng)
            frame["normals_mask"] = torch.from_numpy(kept)
        if "depth" in frame:
            frame["depth"] = frame["depth"].float()
        return frame

    def class_counts(self) -> Tensor:
        """Images × classes: how many pixels of each class every training image has."""
        labels = (split.truth(index)["labels"].flatten() for split, index in self.examples)
        stored = torch.stack([image.bincount(minlength=256) for image in labels])
        grouped = torch.zeros_like(stored).index_add_(1, self.lookup.long(), stored)
        return grouped[:, : self.settings.classes]

    def steps(self, start: int) -> Iterator[list[Batch]]:
        """From step `start` on, this process's share of each batch, in accumulation pieces."""
        settings = self.settings
        pieces = devices.world_size() * settings.accumulate
        if settings.batch % pieces:
            raise DnlError(f"batch {settings.batch} does not divide into processes × accumulate")
        mine = np.arange(settings.batch).reshape(devices.world_size(), settings.accumulate, -1)

        def share(step: int) -> list[Batch]:
            return [self._batch(step, slots) for slots in mine[devices.rank()].tolist()]

        if self.resident or self.device.type == "cpu":
            yield from map(share, range(start, settings.steps))
            return
        with ThreadPoolExecutor(8) as pool:  # read ahead while the GPU works
            ahead = [pool.submit(share, step) for step in range(start, start + 8)]
            for step in range(start, settings.steps):
                ahead.append(pool.submit(share, step + 8))
                yield ahead.pop(0).result()

    def _shuffled(self, epoch: int) -> np.ndarray:
        count = len(self.examples) * (self.settings.views or 1)
        return np.random.default_rng([self.settings.seed, 0, epoch]).permutation(count)

    def _batch(self, step: int, slots: list[int]) -> Batch:
        settings, count = self.settings, len(self.examples)
        picks = []
        for slot in slots:
            epoch, place = divmod(step * settings.batch + slot, count * (settings.views or 1))
            number, index = divmod(int(self._order(epoch)[place]), count)
            picks.append((self.examples[index], number))
        loaded = [self.load(*pick) for pick in picks]

        rng = np.random.default_rng([settings.seed, 1, step])
        if settings.views:
            batch = Batch(*(stack(list(maps)) for maps in zip(*loaded)))
        else:
            drawn = [View.random(rng) for _ in range(settings.batch)]
            batch = self._look([frame for frame, _ in loaded], [drawn[slot] for slot in slots])
        if settings.caches_features:
            features = torch.stack([split.features(i, number) for (split, i), number in picks])
            dtype = devices.compute_dtype(settings.precision)
            batch.inputs["features"] = send(features, self.device).to(dtype)
        if settings.one_loss_per_image and {"pairs", "normals"} <= batch.truth.keys():
            with_pairs = torch.tensor(slots) < int(rng.integers(settings.batch + 1))
            with_pairs = send(with_pairs, self.device)
            batch.truth["pairs"][..., 4].masked_fill_(~with_pairs[:, None], NO_PAIR)
            batch.truth["normals_mask"] &= ~with_pairs[:, None, None]
        return batch

    def _load(self, example: Example, number: int) -> tuple[Maps, Maps]:
        """What can be kept between steps: a fixed view's inputs and truth, or else the frame."""
        frame = {key: value.to(self.device) for key, value in self.frame(example).items()}
        if not self.settings.views:
            return frame, {}
        batch = self._look([frame], [example.split.view(example.position, number)])
        inputs, truth = ({key: value[0] for key, value in maps.items()} for maps in batch)
        inputs = {k: v.round().byte() if k == "image" else v.half() for k, v in inputs.items()}
        return inputs, truth

    def _look(self, frames: list[Maps], views: list[View]) -> Batch:
        settings = self.settings
        if isinstance(settings.frame, int):  # frames of many shapes: pan to a square first
            frames = [_square(frame, view) for frame, view in zip(frames, views)]
        batch = stack(frames)
        inputs, truth = (
            {key: batch[key] for key in keys & batch.keys()}
            for keys in (input_keys(settings), truth_keys(settings))
        )
        return Batch(
            warp(inputs, views, settings.crop), warp(truth, views, settings.crop, self.grid)
        )


def _square(frame: Maps, view: View) -> Maps:
    height, width = frame["image"].shape[-2:]
    side = min(height, width)
    top, left = (height - side) * (1 + view.pan_y) / 2, (width - side) * (1 + view.pan_x) / 2
    return cut(frame, round(top), round(left), (side, side))
