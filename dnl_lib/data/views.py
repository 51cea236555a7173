"""From a stored frame to what one training step shows the network, and asks of it."""

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from dnl_lib.data.augment import View, warp
from dnl_lib.data.dataset import Example
from dnl_lib.data.frames import Batch, Maps, cut, stack, widen_lone_normal
from dnl_lib.data.sparse import random_pairs, thin
from dnl_lib.geometry.grid import Grid
from dnl_lib.settings import Spec, Strict


class Sampling(Strict):
    views: PositiveInt | None = None  # fixed views of each image; None: a new one every time
    pairs: PositiveInt = 800
    sparse_normals: PositiveInt | None = None
    one_loss_per_image: bool = False


class Viewer:
    """Inputs come at every pixel of the crop; truth, sparse or dense, on the output grid."""

    def __init__(self, spec: Spec, grid: Grid, truth_keys: set[str], sampling: Sampling) -> None:
        self.spec, self.grid, self.truth_keys, self.sampling = spec, grid, truth_keys, sampling
        self.is_sparse = "pairs" in truth_keys or bool(sampling.sparse_normals)

    def frame(self, example: Example) -> Maps:
        keys = self.spec.input_keys | self.truth_keys
        frame = example.split.frame(example.number, self.spec.frame, keys)
        if "depth" in frame:
            frame["depth"] = frame["depth"].float()
        return widen_lone_normal(frame, int(self.grid.stride // 2))

    def look(self, frames: list[Maps], views: list[View], seeds: list[list[int]]) -> Batch:
        """Each frame through its view. Its seed chooses its sparse annotations."""
        if isinstance(self.spec.frame, int):  # frames of many shapes: pan to a square first
            frames = [_square(frame, view) for frame, view in zip(frames, views)]
        batch, crop = stack(frames), self.spec.crop
        inputs = warp({key: batch[key] for key in self.spec.input_keys}, views, crop)
        truth = warp({k: batch[k] for k in self.truth_keys & batch.keys()}, views, crop, self.grid)
        if self.is_sparse:
            truth |= stack([self._sparse(truth, index, seed) for index, seed in enumerate(seeds)])
        return Batch(inputs, truth)

    def fixed(self, example: Example, view: int) -> Batch:
        """One fixed view in few bytes, and without a batch axis. Every run sees the same one."""
        position = example.split.positions[example.number]
        seed = [position, view] if view else [position]
        inputs, truth = self.look([self.frame(example)], [View.fixed(position, view)], [seed])
        small = {k: v[0].round().byte() if k == "image" else v[0].half() for k, v in inputs.items()}
        return Batch(small, {key: maps[0] for key, maps in truth.items()})

    def _sparse(self, truth: Maps, index: int, seed: list[int]) -> dict[str, Tensor]:
        rng, sparse = np.random.default_rng(seed), {}
        one = {key: maps[index].numpy() for key, maps in truth.items()}
        if "pairs" in self.truth_keys and "depth" in one:
            pairs = random_pairs(one["depth"], one["depth_mask"], self.sampling.pairs, rng)
            sparse["pairs"] = torch.from_numpy(pairs).short()
        if self.sampling.sparse_normals and "normals" in one:
            kept = thin(one["normals_mask"], self.sampling.sparse_normals, rng)
            sparse["normals_mask"] = torch.from_numpy(kept)
        return sparse


def _square(frame: Maps, view: View) -> Maps:
    height, width = frame["image"].shape[-2:]
    side = min(height, width)
    top, left = (height - side) * (1 + view.pan_y) / 2, (width - side) * (1 + view.pan_x) / 2
    return cut(frame, round(top), round(left), (side, side))
