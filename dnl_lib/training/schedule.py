"""The optimiser, and how its rate changes."""

import math
from collections import defaultdict
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch.optim import SGD, AdamW, Optimizer, RMSprop

from dnl_lib.errors import DnlError
from dnl_lib.models import Network
from dnl_lib.settings import Strict


class Schedule(Strict):
    optimizer: Literal["sgd", "adamw", "rmsprop"] = "sgd"
    schedule: Literal["step", "cosine", "constant"] = "step"
    rate: PositiveFloat = 1
    decay: NonNegativeFloat = 0.05
    steps: NonNegativeInt = 2_500_000
    coarse_steps: NonNegativeInt = 0  # the first so many train scale 1 alone
    batch: PositiveInt = 16
    accumulate: PositiveInt = 1
    seed: NonNegativeInt = 0
    compile: bool = False
    train: tuple[str, ...] | None = None  # the parts that train; None leaves it to the network

    def rate_at(self, step: int) -> float:
        """The coarse steps go through the whole schedule, and then the others do."""
        step, steps = (
            (step, self.coarse_steps)
            if step < self.coarse_steps
            else (step - self.coarse_steps, self.steps - self.coarse_steps)
        )
        done = step / steps
        if self.schedule == "step":  # a tenth for the last 0.5 of 2.5 million steps
            return self.rate * (1 if done < 0.8 else 0.1)
        if self.schedule == "cosine":
            warm_up = min((step + 1) / (0.05 * steps), 1)
            return self.rate * warm_up * (1 + math.cos(math.pi * done)) / 2
        return self.rate

    def build_optimizer(self, network: Network) -> Optimizer:
        """Each group's `initial_lr` is its multiple of the rate, for a scheduler to scale."""
        members = defaultdict(list)
        for name, parameter in network.named_parameters():
            multiple, sgd_decay = network.rate_and_decay(name, self.optimizer)
            decay = {"sgd": sgd_decay, "adamw": self.decay, "rmsprop": 0}[self.optimizer]
            is_matrix = name.endswith("weight") and parameter.ndim > 1
            if parameter.requires_grad:
                members[multiple, decay if is_matrix else 0].append(parameter)
        if not members:
            raise DnlError("train: no part of the network is left to train")
        groups = [
            {"params": parameters, "initial_lr": multiple, "weight_decay": decay}
            for (multiple, decay), parameters in members.items()
        ]
        if self.optimizer == "sgd":
            return SGD(groups, momentum=0.9, fused=True)
        if self.optimizer == "adamw":
            return AdamW(groups, betas=(0.9, 0.99), fused=True)
        return RMSprop(groups, foreach=True)
