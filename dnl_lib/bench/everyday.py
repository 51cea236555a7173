"""Benchmarks of everything but training. Inputs are generated, so no download is needed."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

from dnl_lib import devices, metrics
from dnl_lib.bench.timing import Case
from dnl_lib.data.augment import View, warp
from dnl_lib.data.frames import stack
from dnl_lib.data.scenes import render_room
from dnl_lib.data.store import Store, to_record
from dnl_lib.data.writers import write_zip
from dnl_lib.datasets import nyu, nyu_raw
from dnl_lib.evaluation.bootstrap import point_estimates, stack_images
from dnl_lib.geometry.camera import KINECT, KINECT_SIZE
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.plane_fit import normals_from_depth
from dnl_lib.geometry.viewer import import_open3d
from dnl_lib.prediction import predictor


def room(seed: int, size: tuple[int, int]) -> dict[str, torch.Tensor]:
    return {
        key: torch.tensor(value).contiguous()
        for key, value in to_record(render_room(seed, size))[1].items()
    }


def normals() -> Iterator[Case]:
    open3d = import_open3d()

    def theirs(points: np.ndarray) -> None:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(81))

    for size in [(480, 640), (1080, 1920)]:
        camera = KINECT.resized(KINECT_SIZE, size)
        noise = np.random.default_rng(0).normal(1, 0.002, size).astype(np.float32)
        depth = render_room(0, size).maps()["depth"] * noise
        points = (camera.rays(size) * depth[..., None]).reshape(-1, 3).astype(float)
        ours = partial(normals_from_depth, depth, camera)
        yield Case(
            f"Normals, {size[1]}×{size[0]}",
            ours,
            "Open3D, 81 neighbours",
            partial(theirs, points),
            "50×",
        )


def predict() -> Iterator[Case]:
    def ours(photo: Image.Image) -> object:
        prediction = predictor.predict(photo)
        return prediction.depth, prediction.normals, prediction.labels

    photo = Image.fromarray(render_room(0, (480, 640)).image)
    small, work = partial(ours, photo), "`predict`, three outputs, 640×480"
    yield Case(work, small)
    yield Case("`predict`, three outputs, 4032×3024", partial(ours, photo.resize((4032, 3024))))

    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    peer: torch.nn.Module = DepthAnythingForDepthEstimation(DepthAnythingConfig())  # V2 Small
    peer.eval().to(devices.pick_device())

    def theirs(size: tuple[int, int], precision: str) -> object:
        with torch.no_grad(), devices.autocast(precision):
            return peer(torch.ones(1, 3, *size, device=devices.pick_device()))

    cases = [((518, 686), "auto"), ((294, 392), "float32")]
    cases += [((294, 392), "auto")] * (devices.compute_dtype() != torch.float32)
    for size, precision in cases:
        dtype = str(devices.compute_dtype(precision)).removeprefix("torch.")
        name = f"Depth Anything V2 Small, depth only, {size[1]}×{size[0]}, {dtype}"
        yield Case(work, small, name, partial(theirs, size, precision), "2×")


def scoring() -> Iterator[Case]:
    """Depth, normals and 40 classes of 480×640 frames, from arrays to metrics."""
    truth, guess = (
        {
            k: (v.float() if v.is_floating_point() else v).numpy()
            for k, v in room(seed, KINECT_SIZE).items()
        }
        for seed in (0, 1)
    )
    mask = np.zeros(KINECT_SIZE, bool)
    mask[nyu.rectangle(KINECT_SIZE)] = True

    def ours(frames: int) -> object:
        images = [
            metrics.depth_statistics(guess["depth"], truth["depth"], mask)
            | metrics.normal_statistics(guess["normals"], truth["normals"], mask)
            | metrics.label_statistics(guess["labels"], truth["labels"], 40)
            for _ in range(frames)
        ]
        return point_estimates(stack_images(images))

    def theirs(frames: int) -> object:
        from torchmetrics.classification import MulticlassConfusionMatrix

        confusion = MulticlassConfusionMatrix(40, ignore_index=255, validate_args=False)
        rows, angles = [], []
        for _ in range(frames):
            p, g = guess["depth"][mask], truth["depth"][mask]
            ratio, d = np.maximum(p / g, g / p), np.log(p) - np.log(g)
            errors = [abs(p - g) / g, (p - g) ** 2 / g, (p - g) ** 2, d**2, d]
            rows.append([e.mean() for e in (*errors, *(ratio < 1.25**k for k in (1, 2, 3)))])
            a, b = (n / np.linalg.norm(n, axis=0) for n in (guess["normals"], truth["normals"]))
            angles.append(np.degrees(np.arccos((a * b).sum(0)[mask].clip(-1, 1))))
            confusion.update(*(torch.from_numpy(m["labels"]).long() for m in (guess, truth)))
        pooled = np.concatenate(angles)
        within = [(pooled < limit).mean() for limit in (11.25, 22.5, 30)]
        return np.mean(rows, 0), pooled.mean(), np.median(pooled), within, confusion.compute()

    for frames in (65, 654):
        yield Case(
            f"Scoring {frames} frames, all metrics",
            partial(ours, frames),
            "torchmetrics and NumPy",
            partial(theirs, frames),
            "2×",
        )


def augmentation() -> Iterator[Case]:
    """Image, depth, normals, their masks and labels: 240×320 frames to 228×304, as in training."""
    from kornia import augmentation as k

    rng, crop, device = np.random.default_rng(0), (228, 304), devices.pick_device()
    geometry = k.AugmentationSequential(
        k.RandomAffine(5, translate=(0.02, 0.02), scale=(1, 1.5), p=1),
        k.RandomHorizontalFlip(),
        k.CenterCrop(crop),
        data_keys=["input", "mask"],
    )
    colour = torch.nn.Sequential(k.RandomRGBShift(0.2, 0.2, 0.2, p=1), k.RandomContrast((0.8, 1.2)))

    def ours(frames: dict[str, torch.Tensor], grid: Grid | None) -> object:
        views = [View.random(rng) for _ in frames["image"]]
        truth = {key: value for key, value in frames.items() if key != "image"}
        return warp({"image": frames["image"]}, views, crop), warp(truth, views, crop, grid)

    def theirs(frames: dict[str, torch.Tensor]) -> object:
        maps = [frames[key][:, None] for key in ("depth", "depth_mask", "normals_mask", "labels")]
        image, truth = geometry(
            frames["image"] / 255, torch.cat([frames["normals"].float(), *maps], 1)
        )
        normals = torch.einsum("bij,bjhw->bihw", geometry.transform_matrix, truth[:, :3])
        return colour(image), truth[:, 3] / 1.25, torch.nn.functional.normalize(normals)

    for batch, grid in [(16, Grid(55, 74, 4, 5, 5)), (128, Grid(55, 74, 4, 5, 5)), (16, None)]:
        frames = {
            key: value.to(device) for key, value in stack([room(0, (240, 320))] * batch).items()
        }
        where = "the output grid" if grid else "every pixel"
        yield Case(
            f"Augmenting {batch} frames, truth at {where}",
            partial(ours, frames, grid),
            "kornia",
            partial(theirs, frames),
            "2×",
        )


def raw() -> Iterator[Case]:
    """From zipped Kinect frames to the store, normals included."""
    with TemporaryDirectory() as name:
        folder, (depth, image) = Path(name), nyu_raw.raw_pair(0)
        nyu.generate(folder / "nyu", 2, (24, 32))

        def ours() -> None:
            shutil.rmtree(folder / "store", ignore_errors=True)
            parts = (
                (clip, map(to_record, samples))
                for clip, samples in nyu_raw.read(folder / "nyu_raw")
            )
            Store(folder / "store", lambda: parts)

        for frames in (32, 320):
            files = {f"room_0001/d-{time}.0-0.pgm": depth for time in range(frames)}
            files |= {f"room_0001/r-{time}.0-0.ppm": image for time in range(frames)}
            write_zip(folder / "nyu_raw" / "raw.zip", files)
            yield Case(
                f"Preparing {frames} raw frames, per frame",
                partial(ours),
                target="40 ms",
                items=frames,
            )


def commands() -> Iterator[Case]:
    def dnl(*arguments: object) -> None:
        subprocess.run(
            [sys.executable, "-m", "dnl_lib", *map(str, arguments)], check=True, capture_output=True
        )

    yield Case("`dnl --help`", partial(dnl, "--help"), target="500 ms")
    with TemporaryDirectory() as name:
        Image.fromarray(render_room(0, (480, 640)).image).save(photo := Path(name, "room.jpg"))
        yield Case(
            "`dnl predict`, one photo, start-up included",
            partial(dnl, "predict", photo, "--out", name),
        )
