"""Does this device, in its fast precision, compute what a CPU does in float32?"""

import torch

from dnl_lib import devices
from dnl_lib.bench.networks import KINDS, Rig
from dnl_lib.errors import DnlError

TOLERANCE = 0.03


def check_device() -> str:
    """Compare each network's loss on one batch, data path included. Returns a Markdown table."""
    lines = [f"| Network | Loss, CPU in float32 | Loss, {devices.describe()} |", "|---|--:|--:|"]
    for kind in KINDS:
        small = {"hidden": 256, "optimizer": "adamw"} if KINDS[kind][0] == "multiscale" else {}
        rig, losses = Rig(kind, **small), []
        for device, precision in [
            (torch.device("cpu"), "float32"),
            (devices.pick_device(), "auto"),
        ]:
            inputs, truth = rig.batches(device)(0, [0, 1])
            with torch.no_grad():
                with devices.autocast(precision):
                    outputs = devices.place(rig.network, device).eval()(inputs)
                losses.append(rig.loss(outputs, truth).mean().item())
        if not abs(losses[0] - losses[1]) < TOLERANCE * max(abs(losses[0]), 1):
            raise DnlError(f"{kind} gives a loss of {losses[1]} here, but {losses[0]} in float32")
        lines.append(f"| {kind} | {losses[0]:.4f} | {losses[1]:.4f} |")
    return "\n".join(lines) + "\n"
