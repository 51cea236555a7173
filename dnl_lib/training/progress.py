"""What goes on around the loop: the curve, checks for NaN, checkpoints and the deadline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from dnl_lib import ranks
from dnl_lib.errors import DnlError
from dnl_lib.models import Network
from dnl_lib.threads import use_free_cores
from dnl_lib.training.checkpoints import restore_checkpoint, save_checkpoint
from dnl_lib.training.trainer import BatchSource, Trainer

CURVE_POINTS = 50


@dataclass(frozen=True)
class Watch:
    """How to look after a run. Nothing here changes its weights."""

    name: str = "training"
    validate: Callable[[Network], dict[str, float]] | None = None
    validations: int = 4  # how many times
    checkpoint: Path | None = None  # resumed from if it exists
    checkpoint_seconds: float = 60
    on_checkpoint: Callable[[Network], object] = id
    deadline: float = math.inf  # by `time.time`; past it, save and raise `TimeoutError`


def run_steps(trainer: Trainer, batches: BatchSource, watch: Watch, started: float) -> None:
    """Train to the end, keeping `step`, `seconds` and `curve` in the network's record."""
    network, total = trainer.network, trainer.schedule.steps
    if watch.checkpoint and watch.checkpoint.exists():
        restore_checkpoint(watch.checkpoint, network, trainer.optimizer)
    record, losses, saved = network.record, [], time.time()
    first, started = record["step"], started - record["seconds"]
    # Reading a loss waits for the device, so that happens only every so many steps.
    interval = min(max(total // CURVE_POINTS, 1), 200)
    early = trainer.schedule.coarse_steps  # until then there is no final output to score
    validation_steps = {
        early + (total - early) * (k + 1) // watch.validations for k in range(watch.validations)
    }
    bar = tqdm(
        trainer.steps(batches, first),
        watch.name,
        total,
        initial=first,
        mininterval=2,
        disable=ranks.rank() > 0,
    )
    for step, loss in enumerate(bar, first + 1):
        losses.append(loss)
        use_free_cores()
        if step % interval and step < total and step not in validation_steps:
            continue
        point = {
            "step": step,
            "loss": _checked_mean(losses, network, f"{watch.name}, by step {step}"),
        }
        losses.clear()
        bar.set_postfix(loss=f"{point['loss']:.4f}", refresh=False)
        if watch.validate and step in validation_steps:
            point |= watch.validate(network)
        record |= {"step": step, "seconds": time.time() - started}
        record["curve"].append(point)
        late = time.time() > watch.deadline
        due = late or time.time() - saved >= watch.checkpoint_seconds
        if watch.checkpoint and due and step < total and not ranks.rank():
            save_checkpoint(watch.checkpoint, network, trainer.optimizer)
            watch.on_checkpoint(network)
            saved = time.time()
            if late:
                raise TimeoutError(
                    f"Out of time: {watch.name} is saved at step {step}, and will resume."
                )


def _checked_mean(losses: list[Tensor], network: Network, when: str) -> float:
    sums = [weights.detach().sum() for weights in network.parameters() if weights.requires_grad]
    mean, all_weights = torch.stack([torch.stack(losses).mean(), torch.stack(sums).sum()]).tolist()
    loss = sum(ranks.gather(mean)) / ranks.count()
    if not math.isfinite(loss + all_weights):
        raise DnlError(f"{when}: the loss or a weight became NaN or infinite. Try a lower `rate`.")
    return loss
