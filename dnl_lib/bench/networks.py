"""Benchmarks of the full-size networks, with random weights and generated frames."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from dnl_lib.bench.everyday import room
from dnl_lib.bench.timing import Case, Work
from dnl_lib.data.augment import View, warp
from dnl_lib.data.frames import Maps, stack
from dnl_lib.data.sparse import random_pairs
from dnl_lib.losses import run_loss
from dnl_lib.models import Network, build
from dnl_lib.settings import Settings
from dnl_lib.training import devices
from dnl_lib.training.batches import Batch
from dnl_lib.training.trainer import Trainer

KINDS: dict[str, dict[str, Any]] = {
    "VGG": {"trunk": "vgg", "batch": 16},
    "AlexNet": {"trunk": "alexnet", "batch": 32},
    "hourglass": {
        "network": "hourglass",
        "tasks": ["depth"],
        "crop": (240, 320),
        "views": 1,
        "depth_loss": "ordinal",
        "normals_loss": "angle_based",
        "optimizer": "rmsprop",
        "batch": 4,
    },
    "DINOv2": {
        "network": "modern",
        "trunk": "dinov2",
        "tasks": ["depth", "normals", "labels"],
        "classes": 40,
        "frame": (294, 392),
        "crop": (294, 392),
        "optimizer": "adamw",
        "batch": 4,
    },
}


def full_size(kind: str, **changes: Any) -> Settings:
    common = {"dataset": "nyu", "tasks": ["depth", "normals"], "pretrained": False, "rate": 1e-4}
    return Settings.model_validate(common | KINDS[kind] | changes)


def frames_for(settings: Settings) -> Maps:
    assert isinstance(settings.frame, tuple)
    frame = room(0, settings.frame)
    pairs = random_pairs(
        frame["depth"].numpy(), frame["depth_mask"].numpy(), 800, np.random.default_rng(0)
    )
    return stack([frame | {"pairs": torch.from_numpy(pairs)}] * settings.batch)


def batch_for(network: Network, frames: Maps, seed: int = 0) -> Batch:
    rng, crop = np.random.default_rng(seed), network.settings.crop
    views = [View() if network.settings.views else View.random(rng) for _ in frames["image"]]
    truth = {key: value for key, value in frames.items() if key != "image"}
    return Batch(
        warp({"image": frames["image"]}, views, crop), warp(truth, views, crop, network.grid(crop))
    )


def our_step(settings: Settings, crops: bool = True) -> Work:
    """The trainer's step, with its data resident and augmented on the device."""
    trainer, numbers = Trainer(build(settings)), itertools.count()
    trainer.scale3_crops = crops
    frames = {key: value.to(devices.pick_device()) for key, value in frames_for(settings).items()}
    return lambda: trainer.step(
        number := next(numbers), [batch_for(trainer.network, frames, number)]
    )


def plain_step(settings: Settings) -> Work:
    """As public replications train: eager float32, default layout, one sample at a time."""
    device, frame = devices.pick_device(), frames_for(settings.model_copy(update={"batch": 1}))
    network = build(settings).to(device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):  # undo the network's own choice of layout
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    optimizer = torch.optim.SGD(network.parameters(), 1e-6, 0.9)

    def collate(seeds: list[int]) -> list[Maps]:
        samples = [batch_for(network, frame, seed) for seed in seeds]
        return [
            {key: torch.cat([m[key] for m in maps]) for key in maps[0]} for maps in zip(*samples)
        ]

    seeds: Any = range(10**6)
    workers = 8 if device.type == "cuda" else 0
    loader = iter(
        DataLoader(
            seeds,
            settings.batch,
            collate_fn=collate,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
    )

    def step() -> float:
        inputs, truth = ({k: v.to(device) for k, v in maps.items()} for maps in next(loader))
        loss = run_loss(settings, network(inputs), truth, None).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def matrix_products(settings: Settings) -> Work:
    """As much arithmetic as a training step, done as square matrix products."""
    network = build(one := settings.model_copy(update={"batch": 1}))
    inputs, truth = batch_for(network, frames_for(one))
    with FlopCounterMode(display=False) as counter:
        run_loss(one, network(inputs), truth, None).sum().backward()
    count = round(counter.get_total_flops() * settings.batch / (2 * 2048**3))
    dtype = devices.compute_dtype(settings.precision)
    matrix = torch.randn(2048, 2048, dtype=dtype, device=devices.pick_device())
    return lambda: sum((matrix @ matrix).numel() for _ in range(count))


def training() -> Iterator[Case]:
    on_gpu = devices.pick_device().type == "cuda"
    for kind, speed_up in {"VGG": "3×", "AlexNet": "5×", "hourglass": "3×"}.items():
        settings = full_size(kind)
        work, ours = f"Training {kind}, per image", our_step(settings)
        yield Case(
            work,
            ours,
            "the plain loop",
            plain_step(settings),
            speed_up if on_gpu else "1×",
            settings.batch,
        )
        if kind == "VGG":
            yield Case(
                work,
                ours,
                "its arithmetic as matrix products",
                matrix_products(settings),
                "" if on_gpu else "0.75×",
                settings.batch,
            )
    for kind in ("AlexNet", "VGG"):
        settings = full_size(kind, scales=(1, 2, 3), batch=8)
        work = f"Training scale 3 on crops, {kind}, per image"
        yield Case(
            work,
            our_step(settings),
            "on whole images",
            our_step(settings, crops=False),
            "paper: 3×",
            8,
        )


def inference() -> Iterator[Case]:
    def forward(*all_settings: Settings) -> Work:
        networks = [build(settings).eval().to(devices.pick_device()) for settings in all_settings]
        image = torch.rand(
            all_settings[0].batch, 3, *all_settings[0].crop, device=devices.pick_device()
        )

        def run() -> object:
            with torch.no_grad(), devices.autocast():
                return [network({"image": image}) for network in networks]

        return run

    for kind in ("AlexNet", "VGG"):
        full = partial(full_size, kind, scales=(1, 2, 3), batch=8)
        apart = forward(full(tasks=["depth"]), full(tasks=["normals"]))
        yield Case(
            f"Depth and normals from one {kind} model, per image",
            forward(full()),
            "two models",
            apart,
            "paper: 1.6×",
            8,
        )
    on_gpu = devices.pick_device().type == "cuda"
    for batch, target in {1: "4 ms", 64 if on_gpu else 8: "1 ms"}.items():
        ours = forward(full_size("DINOv2", scales=(1, 2, 3), batch=batch))
        yield Case(
            f"DINOv2 network, three outputs, batch {batch}, per image",
            ours,
            target=target * on_gpu,
            items=batch,
        )
