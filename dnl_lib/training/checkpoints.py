"""A checkpoint is a model file that also holds the optimiser's state, as `index/name`."""

from collections import defaultdict
from pathlib import Path

import torch
from torch.optim import Optimizer

from dnl_lib.models import Network
from dnl_lib.models.files import read_header, read_tensors, write


def save_checkpoint(path: Path, network: Network, optimizer: Optimizer) -> None:
    state = optimizer.state_dict()["state"]
    write(path, network, {f"{i}/{name}": value for i in state for name, value in state[i].items()})


def restore_checkpoint(path: Path, network: Network, optimizer: Optimizer) -> None:
    """Every tensor is copied: Windows will not replace a file that is still mapped."""
    weights, flat = read_tensors(path)
    network.load_state_dict(network.state_dict() | weights)
    network.record = read_header(path)["record"]
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in flat.items():
        index, name = key.split("/")
        # Fused kernels walk memory in order, so state must be laid out like its parameter.
        like = value if name == "step" else parameters[int(index)]
        state[int(index)][name] = torch.empty_like(like).copy_(value)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
