"""From a network's name and settings to the network."""

import inspect
from functools import cache
from typing import Any

import torch
from pydantic import create_model
from torch import nn

from dnl_lib import devices
from dnl_lib.components import find
from dnl_lib.errors import DnlError
from dnl_lib.models import Network, NetworkSettings
from dnl_lib.models.plain import Plain
from dnl_lib.settings import Spec


def network_class(name: str) -> Any:
    kind = find("models", name, "network")
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise DnlError(f"network: {name} is not a subclass of nn.Module")
    return kind


@cache
def settings_class(kind: type[nn.Module]) -> type[NetworkSettings]:
    """A plain module's settings are the arguments of its constructor."""
    if issubclass(kind, Network):
        return kind.Settings
    fields: dict[str, Any] = {
        name: (Any, ... if argument.default is argument.empty else argument.default)
        for name, argument in inspect.signature(kind).parameters.items()
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
    }
    return create_model("Settings", __base__=NetworkSettings, **fields)


def build(name: str, spec: Spec, settings: NetworkSettings, seed: int = 0) -> Network:
    """The network on the CPU, with seeded initial weights and its trunk loaded."""
    kind = network_class(name)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        ours = issubclass(kind, Network)
        network = kind(spec, settings) if ours else Plain(spec, settings, kind(**dict(settings)))
    network.name = name
    for key, parameter in network.named_parameters():
        parameter.requires_grad_(parameter.requires_grad and settings.trains(key))
    devices.place(network, torch.get_default_device())
    return network
