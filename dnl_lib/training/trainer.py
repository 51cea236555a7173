"""The training loop."""

import subprocess
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from dnl_lib import DnlError
from dnl_lib.config import Run
from dnl_lib.data.frames import cut
from dnl_lib.files import locked, reading, write_text
from dnl_lib.losses import median_frequency_weights, run_loss
from dnl_lib.models import Network, build
from dnl_lib.models.mean import Mean
from dnl_lib.models.multiscale import MultiScale
from dnl_lib.project import Project
from dnl_lib.training import checkpoints, devices
from dnl_lib.training.batches import Batch, Batches
from dnl_lib.training.optimizers import build_optimizer, optimizer_state, rate_at, restore_optimizer

CHECKPOINT_SECONDS = 60.0
CURVE_POINTS = 50


class Trainer:
    """A network with its optimiser, taking one step at a time."""

    scale3_crops = True

    def __init__(self, network: Network, class_weights: Tensor | None = None) -> None:
        device, self.settings = devices.pick_device(), network.settings
        devices.keep_freed_memory()
        if devices.world_size() > 1 and device.type == "cuda":
            nn.SyncBatchNorm.convert_sync_batchnorm(network)
        self.network = network.to(device).train()
        self.optimizer = build_optimizer(network)
        self.class_weights = None if class_weights is None else class_weights.to(device)
        self.model: Any = DistributedDataParallel(network) if devices.world_size() > 1 else network
        if self.settings.compile:
            self.model.compile()

    def step(self, number: int, pieces: list[Batch]) -> Tensor:
        """Update the weights from this process's pieces of a batch. Returns their mean loss."""
        settings = self.settings
        rng = np.random.default_rng([settings.seed, 2, number])
        torch.manual_seed(int(rng.integers(2**31)) + devices.rank())  # for dropout
        window = self._scale3_window(rng) if self.scale3_crops else None
        for group in self.optimizer.param_groups:
            group["lr"] = group["multiplier"] * rate_at(settings, number)

        losses = []
        for count, (inputs, truth) in enumerate(pieces, 1):
            more_to_come = count < len(pieces) and devices.world_size() > 1
            with self.model.no_sync() if more_to_come else nullcontext():
                with devices.autocast(settings.precision):
                    outputs = self.model(inputs, window) if window else self.model(inputs)
                if window:
                    truth = cut(truth, *window, next(iter(outputs.values())).shape[-2:])
                loss = run_loss(settings, outputs, truth, self.class_weights).mean() / len(pieces)
                loss.backward()
            losses.append(loss.detach())
        self.optimizer.step()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()

    def _scale3_window(self, rng: np.random.Generator) -> tuple[int, int] | None:
        """Section 5.1: scale 3 trains on a random crop the size of scale 2's output."""
        if not isinstance(self.network, MultiScale) or 3 not in self.settings.scales:
            return None
        rows, columns = self.network.size
        return int(rng.integers(rows)), int(rng.integers(columns))


def train(project: Project, run: Run, deadline: float = np.inf) -> Path:
    """Train a run, and first the one that it comes after. Returns the path of its weights.

    Finished work is not repeated, and unfinished work resumes, so long as config, data and code
    are the same. Past `deadline`, on the `time.time` clock, it saves and raises `TimeoutError`.
    """
    with devices.first_process_first():
        path, fingerprint = project.model_path(run), project.model_fingerprint(run)
    if checkpoints.is_current(path, fingerprint):
        return path
    if run.after:
        train(project, run.after, deadline)
    with nullcontext() if devices.rank() else locked(path.parent):
        started, settings = time.time(), run.settings
        with devices.first_process_first():
            network = _starting_network(project, run)
            batches = Batches(project, run, network.grid(settings.crop)) if settings.steps else None
        record: dict[str, Any] = {
            "fingerprint": fingerprint,
            "settings": settings.model_dump(),
            "frames": len(set(batches.examples)) if batches else 0,
            "hardware": devices.describe(settings.precision),
            "commit": _commit(project.root),
            "step": 0,
            "seconds": 0.0,
            "curve": [],
        }
        resume = path.with_name("resume.safetensors")
        if batches and isinstance(network, Mean):
            network.fit(map(batches.frame, batches.examples))
        elif batches:
            record = _optimise(run.name, network, batches, record, resume, started, deadline)
        if not devices.rank():
            record["seconds"] += time.time() - started
            write_curve(path.parent, record["curve"])
            checkpoints.write(path, checkpoints.weights_of(network), record)
            resume.unlink(missing_ok=True)
    devices.barrier()
    return path


def _starting_network(project: Project, run: Run) -> Network:
    network = build(run.settings)
    if run.after and run.settings.inputs != "predicted":
        with reading(f"{run.after.name} as the start of {run.name}"):
            weights = load_file(project.model_path(run.after))
            checkpoints.load_weights(network, weights, new=("scale3.", "trunk."))
    return network


def _optimise(
    name: str,
    network: Network,
    batches: Batches,
    record: dict[str, Any],
    resume: Path,
    started: float,
    deadline: float,
) -> dict[str, Any]:
    settings, weights = network.settings, None
    if settings.balance and "labels" in settings.tasks:
        weights = median_frequency_weights(batches.class_counts()) ** settings.balance
    trainer = Trainer(network, weights)
    if checkpoints.is_current(resume, record["fingerprint"]):
        record, tensors = checkpoints.read_header(resume), load_file(resume)
        checkpoints.load_weights(network, {k: v for k, v in tensors.items() if "/" not in k})
        restore_optimizer(trainer.optimizer, {k: v for k, v in tensors.items() if "/" in k})

    # Reading a loss waits for the device, so that happens only every so many steps.
    interval, losses, saved = int(np.clip(settings.steps // CURVE_POINTS, 1, 200)), [], time.time()
    progress = tqdm(
        batches.steps(record["step"]),
        name,
        settings.steps,
        initial=record["step"],
        mininterval=2,
        disable=devices.rank() > 0,
    )
    for step, pieces in enumerate(progress, record["step"] + 1):
        losses.append(trainer.step(step - 1, pieces))
        if step % interval and step < settings.steps:
            continue
        loss, losses = _checked_mean(losses, network, f"{name}, by step {step}"), []
        progress.set_postfix(loss=f"{loss:.4f}", refresh=False)
        record["step"] = step
        record["curve"].append((step, loss))
        out_of_time = time.time() > deadline and step < settings.steps
        if not devices.rank() and (out_of_time or time.time() - saved >= CHECKPOINT_SECONDS):
            tensors = checkpoints.weights_of(network) | optimizer_state(trainer.optimizer)
            seconds = record["seconds"] + time.time() - started
            checkpoints.write(resume, tensors, record | {"seconds": seconds})
            write_curve(resume.parent, record["curve"])
            saved = time.time()
            if out_of_time:
                raise TimeoutError(f"Out of time: {name} is saved at step {step}, and will resume.")
    return record


def _checked_mean(losses: list[Tensor], network: Network, when: str) -> float:
    loss = torch.stack(losses).mean()
    if devices.world_size() > 1:
        torch.distributed.all_reduce(loss)
    sums = [p.detach().sum() for p in network.parameters() if p.requires_grad]
    if not torch.stack([loss, *sums]).isfinite().all():
        raise DnlError(f"{when}: the loss or a weight became NaN or infinite. Try a lower `rate`.")
    return float(loss) / devices.world_size()


def write_curve(folder: Path, curve: list[tuple[int, float]]) -> None:
    rows = "".join(f"{step},{loss:.5f}\n" for step, loss in curve)
    write_text(folder / "curve.csv", f"step,loss\n{rows}")


def _commit(root: Path) -> str:
    try:
        command = ["git", "-C", str(root), "rev-parse", "--short", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
