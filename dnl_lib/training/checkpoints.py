"""Saved weights. Files are safetensors, so loading them executes nothing."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from dnl_lib import DnlError
from dnl_lib.files import atomic, reading
from dnl_lib.models import Network, build
from dnl_lib.settings import Settings

FORMAT = 1


def write(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    packed = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(packed, {"dnl": json.dumps(header | {"format": FORMAT})}))


def read_header(path: Path) -> dict[str, Any]:
    with reading(path), safe_open(path, "pt") as file:
        header: dict[str, Any] = json.loads(file.metadata()["dnl"])
    if header["format"] > FORMAT:
        raise DnlError(f"{path} has format {header['format']}, from a later version. Upgrade dnl.")
    return header


def is_current(path: Path, fingerprint: str) -> bool:
    """Whether the file exists and came from this config, data and code. Damage is an error."""
    try:
        return path.exists() and read_header(path)["fingerprint"] == fingerprint
    except DnlError as error:
        raise DnlError(f"{error}\nRestore that file, or delete it to train again.") from error


def weights_of(network: Network) -> dict[str, Tensor]:
    """All weights but those of a frozen pretrained trunk, which has a home of its own."""
    borrowed = network.settings.pretrained and network.settings.frozen
    state = network.state_dict()
    return {key: state[key] for key in state if not (borrowed and key.startswith("trunk."))}


def load_weights(network: Network, weights: dict[str, Tensor], new: tuple[str, ...] = ()) -> None:
    """Load strictly, except that parameters whose names start with `new` may be absent."""
    expected = {key for key in weights_of(network) if key in weights or not key.startswith(new)}
    if wrong := sorted(expected ^ weights.keys()):
        raise ValueError(f"its weights do not fit this network, starting with {wrong[0]}")
    network.load_state_dict(weights, strict=False)


def load_model(path: Path) -> Network:
    """A trained network on the CPU, ready to predict."""
    header = read_header(path)
    with reading(path):
        network = build(Settings(**header["settings"]))
        load_weights(network, load_file(path))
    return network.eval().requires_grad_(False)
