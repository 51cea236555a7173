"""Score files: `<run>.json` with metrics and their protocol, `<run>.npz` with per-image sums."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from dnl_lib import DnlError
from dnl_lib.files import atomic, read_json, reading, write_json
from dnl_lib.metrics import Statistics

FORMAT = 1
SAVED_ANGLE_BINS = 180

_REGION = (
    "NYU: filled depth in rows 44:471 and columns 40:601 of 480×640. KITTI: laser returns as "
    "camera z, in Eigen's crop. No cap; predictions upsampled bilinearly; RMSEs pooled over images."
)
_ANGLES = "Silberman's plane fit where the sensor saw depth (SNOW: the annotated point), pooled."
_LABELS = "One confusion matrix over whole frames, void ignored; means over the classes present."
PROTOCOLS = {
    "depth": f"No alignment. {_REGION}",
    "relative": f"Each image set to the authors' mean and deviation. {_REGION}",
    "garg_depth": "As `depth`, in Garg's crop.",
    "garg_relative": "As `relative`, in Garg's crop.",
    "normals": f"Predicted normals against {_ANGLES}",
    "normals_from_depth": f"Central differences of predicted depth against {_ANGLES}",
    "ladicky": "Predicted normals against the profile's folder of normal maps, pooled.",
    "ordinal": "Rates per image, then averaged; threshold chosen on validation scenes.",
} | {f"labels{classes}": _LABELS for classes in (4, 13, 21, 33, 40)}


def save_scores(
    path: Path, record: dict[str, Any], statistics: dict[str, Statistics], scenes: list[str]
) -> None:
    arrays: dict[str, Any] = {"scenes": np.array(scenes)}
    for protocol, values in statistics.items():
        for key, array in values.items():
            if key == "histogram":  # 1° bins are plenty for comparing runs, and far smaller
                array = array.reshape(len(array), SAVED_ANGLE_BINS, -1).sum(2)
            arrays[f"{protocol}/{key}"] = array.astype(np.float32)
    path.unlink(missing_ok=True)  # an old record must never vouch for new statistics
    with atomic(path.with_suffix(".npz")) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **arrays)
    write_json(path, record | {"format": FORMAT})


def load_scores(path: Path) -> dict[str, Any]:
    record: dict[str, Any] = read_json(path)
    if record.get("format", FORMAT) > FORMAT:
        raise DnlError(f"{path} has format {record['format']}, from a later version. Upgrade dnl.")
    return record


def load_statistics(path: Path) -> tuple[dict[str, Statistics], list[str]]:
    """Per-image statistics by protocol, and each image's scene."""
    statistics: dict[str, Statistics] = defaultdict(dict)
    with reading(path.with_suffix(".npz")), np.load(path.with_suffix(".npz")) as arrays:
        for name in set(arrays.files) - {"scenes"}:
            protocol, key = name.split("/")
            statistics[protocol][key] = arrays[name].astype(np.float64)
        return dict(statistics), arrays["scenes"].tolist()
