"""Score files: `<run>.json` with metrics and their protocol, `<run>.npz` with per-image sums.

The latter also holds the run's example predictions, as `examples/<photo>/<output>`.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from dnl_lib.errors import DnlError, reading
from dnl_lib.files import atomic, read_json, write_json
from dnl_lib.metrics import Statistics

FORMAT = 2
SAVED_ANGLE_BINS = 180
EXAMPLES = "examples/"


def save_scores(
    path: Path,
    record: dict[str, Any],
    statistics: dict[str, Statistics],
    scenes: list[str],
    examples: dict[str, bytes] | None = None,
) -> None:
    arrays: dict[str, Any] = {"scenes": np.array(scenes)}
    arrays |= {EXAMPLES + k: np.frombuffer(data, np.uint8) for k, data in (examples or {}).items()}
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
    with reading(path):
        if record.get("format", FORMAT) > FORMAT:
            raise LaterFormat(
                f"{path} has format {record['format']}, from a later version. Upgrade dnl."
            )
        if record.get("format") == 1:  # it had one fingerprint, and no date
            record |= {
                "identity": f"{path.stem}-scores",
                "scoring": record["fingerprint"],
                "date": "",
                "weights": "",
            }
    return record


class LaterFormat(DnlError):
    """The file is whole, but cannot be read here, and so must not be replaced."""


def are_whole(path: Path) -> bool:
    """Whether a record and its statistics both exist, open, and describe the same images."""
    # From Python 3.12, an error caught through `reading` keeps every caller's tensors in a cycle.
    if not path.exists():
        return False
    try:
        record, (statistics, scenes) = load_scores(path), load_statistics(path)
        needed = "identity weights scoring recipe date settings data training scores"
        same = record["images"] == len(scenes) and record["protocols"].keys() == statistics.keys()
        return same and record.keys() >= set(needed.split())
    except LaterFormat:
        raise
    except (DnlError, KeyError):
        return False


def load_statistics(path: Path) -> tuple[dict[str, Statistics], list[str]]:
    """Per-image statistics by protocol, and each image's scene."""
    statistics: dict[str, Statistics] = defaultdict(dict)
    with reading(path.with_suffix(".npz")), np.load(path.with_suffix(".npz")) as arrays:
        for name in (name for name in arrays.files if name.count("/") == 1):
            protocol, key = name.split("/")
            statistics[protocol][key] = arrays[name].astype(np.float64)
        return dict(statistics), arrays["scenes"].tolist()


def load_examples(path: Path) -> dict[str, bytes]:
    with reading(path.with_suffix(".npz")), np.load(path.with_suffix(".npz")) as arrays:
        names = [name for name in arrays.files if name.startswith(EXAMPLES)]
        return {name.removeprefix(EXAMPLES): arrays[name].tobytes() for name in names}
