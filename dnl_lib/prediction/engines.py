"""What runs a model on canvases: ONNX Runtime for the shipped one on a CPU, and else torch.

Nothing here imports torch until it is needed, since that alone takes longer than a photo.
"""

import os
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dnl_lib.errors import DnlError, reading
from dnl_lib.files import locked, remembered_sha256
from dnl_lib.fingerprints import fingerprint
from dnl_lib.geometry.grid import Grid
from dnl_lib.inference.placement import Placed
from dnl_lib.settings import Spec

if TYPE_CHECKING:
    from dnl_lib.models import Network

SHIPPED = Path(__file__).with_name("modern.safetensors")
SKY = Path(__file__).with_name("sky.safetensors")
GRAPH = Path(__file__).with_name("graph.onnx")
ONE_AT_A_TIME = Lock()  # a network uses every core, and MPS may abort if threads share it


class Outputs(NamedTuple):
    placed: Placed
    scenery: Placed | None  # the sky model's, where it comes for nothing


class Torch:
    def __init__(self, network: "Network") -> None:
        if network.spec.inputs != "rgb":
            raise DnlError(
                "This model needs depth and normals as input, which a photo does not have"
            )
        self.network, self.spec, self.multiple = network, network.spec, network.any_multiple_of
        self.fov: float | None = network.record.get("fov")  # of the folder that it was tuned on

    def __call__(self, pixels: np.ndarray) -> list[Outputs]:
        """For B×h×w×3 pixels."""
        from dnl_lib.inference.frames import predict_canvases, ready

        with ONE_AT_A_TIME:
            return [Outputs(one, None) for one in predict_canvases(ready(self.network), pixels)]


class Compiled:
    """The shipped model and the sky model on their common trunk, with 8-bit matrix products."""

    fov = None

    def __init__(self, graph: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(
            os.environ.get("OMP_NUM_THREADS", "0").split(",")[0] or 0
        )
        options.add_session_config_entry("session.force_spinning_stop", "1")
        with reading(graph):
            self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        described = self.session.get_modelmeta().custom_metadata_map
        self.spec = Spec.model_validate_json(described["spec"])
        self.multiple = int(described["multiple"])

    def __call__(self, pixels: np.ndarray) -> list[Outputs]:
        """Each canvas alone: a batch would share its 8-bit ranges, and is no faster on a CPU."""
        return [self._one(canvas) for canvas in pixels]

    def _one(self, canvas: np.ndarray) -> Outputs:
        def placed(maps: dict[str, np.ndarray]) -> Placed:
            rows, columns = next(iter(maps.values())).shape[1:]
            stride = len(canvas) / rows
            grid = Grid(rows, columns, stride, (stride - 1) / 2, (stride - 1) / 2)
            return Placed(maps, grid, canvas.shape[:2])

        with ONE_AT_A_TIME:
            *maps, scenery = self.session.run(None, {"pixels": canvas})
        return Outputs(placed(dict(zip(self.spec.tasks, maps))), placed({"labels": scenery}))


Engine = Torch | Compiled


def open_model(path: Path) -> Engine:
    if not path.exists():
        raise DnlError(f"There is no model at {path}")
    device = os.environ.get("DNL_DEVICE", "").strip().lower() or "cpu"
    return _open(path.absolute(), device, path.stat().st_mtime_ns, path.stat().st_ino)


@lru_cache(4)
def _open(path: Path, device: str, *_version: int) -> Engine:
    if device != "cpu" or not path.samefile(SHIPPED):
        from dnl_lib.models.files import load

        return Torch(load(path))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dnl"
    sources = [path, SKY, GRAPH, Path(__file__).with_name("compiling.py")]
    key = remembered_sha256(sources, cache / "hashes.json"), version("onnxruntime")
    with locked(graph := cache / "compiled" / f"{fingerprint(key)}.onnx"):
        if not graph.exists():
            from dnl_lib.prediction.compiling import Both, fill

            fill(Both(path, SKY), GRAPH, graph)
    return Compiled(graph)
