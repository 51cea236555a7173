"""A resumable, memory-mapped sequence of records: data sets and caches alike.

A store is a folder of safetensors shards. Each part has a JSON index, written after its shards;
`store.json` lists the parts, and is written last.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save
from tqdm import tqdm

from dnl_lib.data.sample import Sample
from dnl_lib.files import atomic, locked, read_json, write_json

if TYPE_CHECKING:
    from torch import Tensor

    from dnl_lib.project import Project

Record = tuple[dict[str, Any], dict[str, np.ndarray]]  # what goes in the index; the arrays
RecordParts = Iterable[tuple[str, Iterable[Record]]]
SHARD_RECORDS = 32


class Store:
    def __init__(self, folder: Path, fingerprint: str, parts: Callable[[], RecordParts]) -> None:
        """Open the store, first writing from `parts()` whatever is missing, damaged or stale."""
        self.folder, self.fingerprint = folder, fingerprint
        if not self._is_whole():
            with locked(folder):
                self._write(parts())
        names = read_json(folder / "store.json")["parts"]
        self.index = [row for name in names for row in read_json(folder / f"{name}.json")["rows"]]
        self._shard = lru_cache(256)(lambda name: safe_open(folder / name, "pt"))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> dict[str, "Tensor"]:
        """A record's arrays, mapped from disk. Maps are H×W or C×H×W."""
        row = self.index[position]
        shard = self._shard(row["shard"])
        record = {key: shard.get_tensor(f"{row['slot']}/{key}") for key in row["keys"]}
        if "normal" in record:
            mask = record["normals_mask"]
            record["normals"] = record.pop("normal")[:, None, None] * mask
        return record

    def positions(self, *splits: str) -> list[int]:
        return [position for position, row in enumerate(self.index) if row["split"] in splits]

    def _has(self, part: str) -> bool:
        try:
            index = read_json(self.folder / f"{part}.json")
            sizes = {name: (self.folder / name).stat().st_size for name in index["sizes"]}
        except (OSError, ValueError):
            return False
        return bool(index["fingerprint"] == self.fingerprint and sizes == index["sizes"])

    def _is_whole(self) -> bool:
        return self._has("store") and all(
            map(self._has, read_json(self.folder / "store.json")["parts"])
        )

    def _write(self, parts: RecordParts) -> None:
        stamp = {"fingerprint": self.fingerprint, "sizes": {}}
        if self.folder.exists() and not self._has("started"):
            shutil.rmtree(self.folder)
        write_json(self.folder / "started.json", stamp)
        names = []
        with tqdm(desc=self.folder.name, unit=" frames", mininterval=2) as progress:
            for name, records in parts:
                names.append(name)
                if not self._has(name):
                    index = self._write_shards(name, iter(records), progress)
                    write_json(self.folder / f"{name}.json", stamp | index)
        write_json(self.folder / "store.json", stamp | {"parts": names})

    def _write_shards(self, part: str, records: Iterator[Record], progress: tqdm) -> dict[str, Any]:
        rows: list[dict[str, Any]] = []
        sizes: dict[str, int] = {}
        while chunk := list(islice(records, SHARD_RECORDS)):
            shard = f"{part}.{len(sizes)}.safetensors"
            arrays: dict[str, np.ndarray] = {}
            for slot, (row, record) in enumerate(chunk):
                rows.append(row | {"shard": shard, "slot": slot, "keys": list(record)})
                arrays |= {f"{slot}/{k}": np.ascontiguousarray(v) for k, v in record.items()}
            with atomic(self.folder / shard) as scratch:
                sizes[shard] = scratch.write_bytes(save(arrays))
            progress.update(len(chunk))
        return {"rows": rows, "sizes": sizes}


def to_record(sample: Sample) -> Record:
    arrays = {
        key: array.transpose(2, 0, 1) if array.ndim == 3 else array
        for key, array in sample.maps().items()
    }
    if "normals" in arrays:
        arrays["normals"] = arrays["normals"].astype(np.float16)
        if arrays["normals_mask"].sum() == 1:  # SNOW: 60,000 maps of one normal each
            arrays["normal"] = arrays.pop("normals")[:, arrays["normals_mask"]][:, 0]
    if sample.camera:
        arrays["camera"] = np.array(sample.camera, np.float32)
    return {"name": sample.name, "scene": sample.scene, "split": sample.split}, arrays


def prepare(project: "Project", dataset: str) -> Store:
    """The data set's store, downloaded and prepared if need be."""

    def parts() -> RecordParts:
        reader = import_module(f"dnl_lib.data.{dataset}")
        for name, samples in reader.read(project.downloads(dataset)):
            yield name, map(to_record, samples)

    return Store(project.data / "stores" / dataset, project.store_fingerprint(dataset), parts)
