"""What runs share: a frozen trunk's features, and predicted depth and normals as inputs."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from dnl_lib.data.augment import View, warp
from dnl_lib.data.frames import Maps, resize, stack
from dnl_lib.data.store import Record, RecordParts, Store, prepare
from dnl_lib.files import code_fingerprint, fingerprint
from dnl_lib.models.trunks import build_trunk
from dnl_lib.project import INFERENCE_CODE, INPUT_CODE
from dnl_lib.training import devices
from dnl_lib.training.checkpoints import load_model

if TYPE_CHECKING:
    from dnl_lib.config import Run
    from dnl_lib.project import Project

TRUNK_BATCH = 4
TRUNK_KEYS = {"trunk", "trunk_width", "pretrained", "frame", "crop", "precision"}


class Split:
    """One split of a data set, as a run's network gets to see it."""

    def __init__(self, project: "Project", run: "Run", name: str, dataset: str = "") -> None:
        self.project, self.run, self.name = project, run, name
        self.dataset = dataset or run.settings.dataset
        self.store = prepare(project, self.dataset)
        self.positions = self.store.positions(name)
        self.rows = [self.store.index[position] for position in self.positions]
        self._view_features = cache(self._cache_view)

    def __len__(self) -> int:
        return len(self.positions)

    def truth(self, index: int) -> Maps:
        return self.store[self.positions[index]]

    def frame(self, index: int, keys: set[str]) -> Maps:
        """The image and those other maps in `keys` that exist, at the run's frame size."""
        wanted = {key: value for key, value in self.truth(index).items() if key in keys | {"image"}}
        frame = resize(wanted, self.run.settings.frame)
        if self.run.settings.inputs == "predicted":
            predicted = resize(self._predicted[index], self.run.settings.frame)
            frame |= {key: predicted[key].float() for key in keys & {"depth", "normals"}}
        return frame

    def view(self, index: int, number: int) -> View:
        return View.fixed(self.positions[index], number)

    def features(self, index: int, number: int) -> Tensor:
        """The frozen trunk's output for one fixed view."""
        return self._view_features(number)[index]["features"]

    def build_caches(self, views: int) -> None:
        if self.run.settings.inputs == "predicted":
            len(self._predicted)
        for number in range(views if self.run.settings.caches_features else 0):
            self._view_features(number)

    def _cache_view(self, number: int) -> Store:
        settings = self.run.settings

        def records(trunk: torch.nn.Module, indices: range) -> Iterator[Record]:
            for start in range(0, len(indices), TRUNK_BATCH):
                batch = indices[start : start + TRUNK_BATCH]
                images = stack(
                    [resize({"image": self.truth(i)["image"]}, settings.frame) for i in batch]
                )
                images["image"] = images["image"].to(devices.pick_device())
                seen = warp(images, [self.view(index, number) for index in batch], settings.crop)
                with torch.no_grad(), devices.autocast(settings.precision):
                    features = trunk(seen["image"]).half().cpu().numpy()
                yield from (({}, {"features": one}) for one in features)

        def parts() -> RecordParts:
            assert settings.trunk
            trunk = build_trunk(settings.trunk, settings.trunk_width, settings.pretrained)
            trunk.to(devices.pick_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
            for start in range(0, len(self), 512):
                yield str(start), records(trunk, range(len(self))[start : start + 512])

        kind = fingerprint(settings.model_dump(include=TRUNK_KEYS))[:6]
        name = f"{self.dataset}-{self.name}-{settings.trunk}-{kind}-view{number}"
        stamp = fingerprint(self.store.fingerprint, code_fingerprint(*INPUT_CODE))
        return Store(self.project.data / "caches" / name, stamp, parts)

    @cached_property
    def _predicted(self) -> Store:
        source = self.run.after
        assert source

        def records() -> Iterator[Record]:
            from dnl_lib.evaluation.inference import predict_split

            split = Split(self.project, source, self.name)
            network = load_model(self.project.model_path(source))
            for index, placed in predict_split(network, split, range(len(split))):
                image = split.frame(index, set())["image"]
                maps = {
                    key: placed.at(key, image.shape[-2:]).half() for key in ("depth", "normals")
                }
                yield {}, {key: value.numpy() for key, value in (maps | {"image": image}).items()}

        folder = self.project.data / "caches" / f"{self.dataset}-{self.name}-{source.name}"
        stamp = fingerprint(
            self.project.model_fingerprint(source), code_fingerprint(*INFERENCE_CODE)
        )
        return Store(folder, stamp, lambda: [("all", records())])
