"""Optimisers and learning-rate schedules."""

import math
from collections import defaultdict

import torch
from torch.optim import SGD, AdamW, Optimizer, RMSprop

from dnl_lib.models import Network
from dnl_lib.settings import Settings

# Adam moves every weight at the same pace, too fast for pretrained or very wide layers.
ADAMW_MULTIPLIERS = {"trunk.": 0.03, ".full": 0.3}


def build_optimizer(network: Network) -> Optimizer:
    """Each parameter group carries `multiplier`, its rate relative to the run's."""
    settings, members = network.settings, defaultdict(list)
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        if settings.optimizer == "sgd":
            multiplier, decay = network.sgd_recipe(name)
        elif settings.optimizer == "adamw":
            multiplier = next((m for part, m in ADAMW_MULTIPLIERS.items() if part in name), 1)
            decay = settings.decay
        else:
            multiplier, decay = 1, 0
        members[multiplier, decay if name.endswith("weight") and parameter.ndim > 1 else 0].append(
            parameter
        )
    groups = [
        {"params": parameters, "multiplier": multiplier, "weight_decay": decay}
        for (multiplier, decay), parameters in members.items()
    ]
    if settings.optimizer == "sgd":
        return SGD(groups, momentum=0.9, fused=True)
    if settings.optimizer == "adamw":
        return AdamW(groups, betas=(0.9, 0.99), fused=True)
    return RMSprop(groups, foreach=True)


def rate_at(settings: Settings, step: int) -> float:
    done = step / settings.steps
    if settings.schedule == "step":  # a tenth for the last 0.5 of 2.5 million steps
        return settings.rate * (1 if done < 0.8 else 0.1)
    if settings.schedule == "cosine":
        warm_up = min((step + 1) / (0.05 * settings.steps), 1)
        return settings.rate * warm_up * (1 + math.cos(math.pi * done)) / 2
    return settings.rate


def optimizer_state(optimizer: Optimizer) -> dict[str, torch.Tensor]:
    state = optimizer.state_dict()["state"]
    return {f"{index}/{key}": value for index in state for key, value in state[index].items()}


def restore_optimizer(optimizer: Optimizer, flat: dict[str, torch.Tensor]) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for name, value in flat.items():
        index, key = name.split("/")
        # Fused kernels walk memory in order, so state must be laid out like its parameter.
        like = parameters[int(index)]
        state[int(index)][key] = value if key == "step" else torch.empty_like(like).copy_(value)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
