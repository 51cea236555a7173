"""Any `nn.Module` that maps a batch to maps, as a `Network`."""

import torch
from torch import nn

from dnl_lib.data.frames import Maps
from dnl_lib.errors import DnlError
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.normals import unit
from dnl_lib.models import Network, NetworkSettings
from dnl_lib.settings import Spec


class Plain(Network):
    """The module's outputs, of whatever size, are taken to cover its input evenly."""

    def __init__(self, spec: Spec, settings: NetworkSettings, module: nn.Module) -> None:
        super().__init__(spec, settings)
        self.module, self.name = module, f"{type(module).__module__}.{type(module).__name__}"
        shapes = {task: tuple(maps.shape[1:]) for task, maps in trial_outputs(module, spec).items()}
        self.size = rows, columns = next(iter(shapes.values()))[-2:]
        for task, channels in spec.channels.items():
            allowed = [(channels, rows, columns)] + [(rows, columns)] * (task == "depth")
            if shapes.get(task) not in allowed:
                raise DnlError(f"{self.name} must give {task} as {allowed[-1]} an image: {shapes}")
        if abs(spec.crop[0] / (spec.crop[1] / columns) - rows) > 1:
            raise DnlError(f"{self.name} gives {rows}×{columns}, not the shape of its input")

    def grid(self, size: tuple[int, int]) -> Grid:
        rows, columns = self.size
        stride = size[1] / columns
        return Grid(
            rows, columns, stride, (size[0] - 1 - (rows - 1) * stride) / 2, (stride - 1) / 2
        )

    def forward(self, inputs: Maps) -> Maps:
        given = self.module({key: inputs[key].float() for key in self.spec.input_keys})
        outputs: Maps = {task: given[task].float() for task in self.spec.tasks}
        if "depth" in outputs:
            outputs["depth"] = outputs["depth"].reshape(-1, *self.size)
        if "normals" in outputs:
            outputs["normals"] = unit(outputs["normals"], 1e-8)
        return outputs


def trial_outputs(module: nn.Module, spec: Spec) -> Maps:
    """What the module makes of one blank crop."""
    blank = {"image": torch.ones(1, 3, *spec.crop), "depth": torch.ones(1, *spec.crop)}
    blank["normals"] = blank["image"]
    with torch.no_grad():
        outputs = module.cpu().eval()({key: blank[key] for key in spec.input_keys})
    if not (isinstance(outputs, dict) and outputs):
        raise DnlError('A module must return its maps in a dict, such as {"depth": metres}')
    return outputs
