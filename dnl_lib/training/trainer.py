"""The training loop."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.lr_scheduler import LambdaLR

from dnl_lib import devices, ranks
from dnl_lib.data.frames import Batch, Maps, cut
from dnl_lib.errors import DnlError
from dnl_lib.models import Network
from dnl_lib.training.schedule import Schedule

Loss = Callable[[Maps, Maps], Tensor]  # outputs and truth, to a value for each image
BatchSource = Callable[[int, list[int]], Batch]  # a step and slots of its batch, to those images
READ_AHEAD = 8


class Trainer:
    def __init__(self, network: Network, loss: Loss, schedule: Schedule) -> None:
        devices.keep_freed_memory()
        if ranks.count() > 1 and devices.pick_device().type == "cuda":
            nn.SyncBatchNorm.convert_sync_batchnorm(network)
        devices.place(network, devices.pick_device())
        self.network, self.loss, self.schedule = network, loss, schedule
        self.optimizer = schedule.build_optimizer(network)
        self.model: Any = network
        if ranks.count() > 1:
            some_unused = schedule.coarse_steps > 0 or "." in network.name  # a user's may have some
            self.model = DistributedDataParallel(network, find_unused_parameters=some_unused)
        if schedule.compile:
            self.model.compile()

    def steps(self, batches: BatchSource, start: int = 0) -> Iterator[Tensor]:
        """Train from step `start` on. Yields each step's loss, once the weights are updated."""
        network, optimizer, schedule = self.network, self.optimizer, self.schedule
        scheduler = LambdaLR(optimizer, schedule.rate_at, last_epoch=start - 1)
        for step, pieces in enumerate(self._shares(batches, start), start):
            if step == start or not network.training:
                training_mode(network)
            rng = np.random.default_rng([schedule.seed, 2, step])
            torch.manual_seed(int(rng.integers(2**31)) + ranks.rank())  # for dropout
            window, losses = network.training_window(rng), []
            for count, piece in enumerate(pieces, 1):
                more_to_come = count < len(pieces) and ranks.count() > 1
                with self.model.no_sync() if more_to_come else nullcontext():
                    loss = self._loss(piece, window, step < schedule.coarse_steps) / len(pieces)
                    loss.backward()
                losses.append(loss.detach())
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            yield torch.stack(losses).sum()

    def _loss(self, batch: Batch, window: tuple[int, int] | None, coarse_only: bool) -> Tensor:
        (inputs, truth), options = batch, {"window": window, "coarse_only": coarse_only}
        with devices.autocast(self.network.spec.precision):
            outputs = self.model(inputs, **{key: value for key, value in options.items() if value})
        if window:
            truth = cut(truth, *window, next(iter(outputs.values())).shape[-2:])
        loss = self.loss(outputs, truth)
        if self.network.settings.predicts_coarsely and not coarse_only:
            coarse: Maps = {task: outputs[f"coarse_{task}"] for task in self.network.spec.tasks}
            loss = loss + self.network.settings.coarse_weight * self.loss(coarse, truth)
        return loss.mean()

    def _shares(self, batches: BatchSource, start: int) -> Iterator[list[Batch]]:
        """For each step, this process's share of the batch, in accumulation pieces."""
        schedule, steps = self.schedule, range(start, self.schedule.steps)
        if schedule.batch % (ranks.count() * schedule.accumulate):
            raise DnlError(f"batch {schedule.batch} does not divide into processes × accumulate")
        slots = np.arange(schedule.batch).reshape(ranks.count(), schedule.accumulate, -1)

        def share(step: int) -> list[Batch]:
            return [batches(step, piece) for piece in slots[ranks.rank()].tolist()]

        if (device := devices.pick_device()).type != "cuda":  # MPS may abort if threads share it
            yield from map(share, steps)
            return
        with ThreadPoolExecutor(READ_AHEAD, "", torch.cuda.set_device, (device,)) as pool:
            ahead = [pool.submit(share, step) for step in steps[:READ_AHEAD]]
            for step in steps:
                if step + READ_AHEAD in steps:
                    ahead.append(pool.submit(share, step + READ_AHEAD))
                yield ahead.pop(0).result()


def training_mode(network: Network) -> None:
    """Frozen parts keep their batch statistics, and a frozen trunk is as it is at test time.

    Dropout stays on in the other frozen parts, as in the authors' second phase.
    """
    network.train()
    for part in network.modules():
        if (weights := list(part.parameters())) and not any(w.requires_grad for w in weights):
            for layer in part.modules():
                if part is network.trunk or hasattr(layer, "running_mean"):
                    layer.eval()
