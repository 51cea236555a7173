"""Does this device, in its fast precision, compute what a CPU does in float32?"""

import torch

from dnl_lib import DnlError
from dnl_lib.bench.networks import KINDS, batch_for, frames_for, full_size
from dnl_lib.losses import run_loss
from dnl_lib.models import build
from dnl_lib.training import devices

TOLERANCE = 0.03


def check_device() -> str:
    """Compare each network's loss on one batch, data path included. Returns a Markdown table."""
    lines = [f"| Network | Loss, CPU in float32 | Loss, {devices.describe()} |", "|---|--:|--:|"]
    for kind in KINDS:
        settings = full_size(kind, batch=2, dropout=0, hidden=256, optimizer="adamw")
        network, losses = build(settings), []
        for device, precision in [
            (torch.device("cpu"), "float32"),
            (devices.pick_device(), "auto"),
        ]:
            frames = {key: value.to(device) for key, value in frames_for(settings).items()}
            inputs, truth = batch_for(network.to(device), frames)
            with torch.no_grad():
                with devices.autocast(precision):
                    outputs = network(inputs)
                losses.append(run_loss(settings, outputs, truth, None).mean().item())
        if not abs(losses[0] - losses[1]) < TOLERANCE * max(abs(losses[0]), 1):
            raise DnlError(f"{kind} gives a loss of {losses[1]} here, but {losses[0]} in float32")
        lines.append(f"| {kind} | {losses[0]:.4f} | {losses[1]:.4f} |")
    return "\n".join(lines) + "\n"
