"""A resumable, memory-mapped sequence of records: data sets and caches alike.

A store is a folder of safetensors shards, named by a hash of all that goes into it. Each part has a
JSON index, written after its shards; `store.json` lists the parts, and is written last.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save
from torch import Tensor
from tqdm import tqdm

from dnl_lib.data.sample import Sample
from dnl_lib.files import atomic, locked, read_json, write_json

Record = tuple[dict[str, Any], dict[str, np.ndarray]]  # what goes in the index; the arrays
RecordParts = Iterable[tuple[str, Iterable[Record]]]
SHARD_RECORDS = 32


class Store:
    def __init__(self, folder: Path, parts: Callable[[], RecordParts]) -> None:
        """Open the store, first writing from `parts()` whatever is missing or damaged."""
        self.folder = folder
        with locked(folder):
            if not self._is_whole():
                self._write(parts())
        names = read_json(folder / "store.json")["parts"]
        self.index = [row for name in names for row in read_json(folder / f"{name}.json")["rows"]]
        self._shard = lru_cache(256)(lambda name: safe_open(folder / name, "pt"))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> dict[str, Tensor]:
        """A record's arrays, mapped from disk. Maps are H×W or C×H×W."""
        row = self.index[position]
        shard = self._shard(row["shard"])
        record = {key: shard.get_tensor(f"{row['slot']}/{key}") for key in row["keys"]}
        if "normal" in record:
            mask = record["normals_mask"]
            record["normals"] = record.pop("normal")[:, None, None] * mask
        return record

    def _has(self, part: str) -> bool:
        try:
            index = read_json(self.folder / f"{part}.json")
            sizes = {name: (self.folder / name).stat().st_size for name in index["sizes"]}
        except (OSError, ValueError):
            return False
        return bool(sizes == index["sizes"])

    def _is_whole(self) -> bool:
        return self._has("store") and all(
            map(self._has, read_json(self.folder / "store.json")["parts"])
        )

    def _write(self, parts: RecordParts) -> None:
        names = []
        with tqdm(desc=self.folder.name[:-17], unit=" frames", mininterval=2, delay=2) as progress:
            for name, records in parts:
                names.append(name)
                if not self._has(name):
                    index = self._write_shards(name, iter(records), progress)
                    write_json(self.folder / f"{name}.json", index)
        write_json(self.folder / "store.json", {"parts": names, "sizes": {}})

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
