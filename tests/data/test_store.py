import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dnl_lib import DnlError
from dnl_lib.data.store import Store
from dnl_lib.errors import DiskFull
from dnl_lib.files import atomic


class Source:
    """Three parts of 40 records, which notes the parts that were read."""

    def __init__(self, dies_in=None):
        self.read, self.dies_in = [], dies_in

    def __call__(self):
        return ((str(part), self.records(part)) for part in range(3))

    def records(self, part):
        self.read.append(part)
        for number in range(40):
            if (part, number) == (self.dies_in, 35):
                raise KeyboardInterrupt
            yield {}, {"value": np.array([40 * part + number])}


def values(store):
    return [store[position]["value"].item() for position in range(len(store))]


def test_an_interrupted_store_resumes_part_by_part(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Store(tmp_path / "s", Source(dies_in=1))
    assert values(Store(tmp_path / "s", source := Source())) == list(range(120))
    assert source.read == [1, 2]


@pytest.mark.parametrize(
    ("damaged", "again"), [("1.0.safetensors", [1]), ("2.json", [2]), ("store.json", [])]
)
def test_a_truncated_file_is_written_again(tmp_path, damaged, again):
    Store(tmp_path / "s", Source())
    (path := tmp_path / "s" / damaged).write_bytes(path.read_bytes()[:20])
    assert values(Store(tmp_path / "s", source := Source())) == list(range(120))
    assert source.read == again


def test_a_full_disk_is_named_and_leaves_nothing_half_written(tmp_path, monkeypatch):
    def full(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with (
        monkeypatch.context() as patch,
        pytest.raises(DnlError, match=r"0\.0\.safetensors: No space"),
    ):
        patch.setattr(Path, "write_bytes", full)
        Store(tmp_path / "s", Source())
    assert not list(tmp_path.rglob("*.partial"))
    assert len(Store(tmp_path / "s", Source())) == 120


@pytest.mark.parametrize(
    "error",
    [
        OSError("57600 requested and 54240 written"),
        RuntimeError("message = 'No space left on device'"),
    ],
)
def test_numpys_and_hdf5s_words_for_a_full_disk_are_understood(tmp_path, error):
    with pytest.raises(DiskFull, match="dnl clean"), atomic(tmp_path / "a"):
        raise error


def test_a_second_writer_waits_and_finds_the_work_done(tmp_path):
    source = Source()
    with ThreadPoolExecutor(2) as pool:
        stores = list(pool.map(lambda _: Store(tmp_path / "s", source), range(2)))
    assert source.read == [0, 1, 2] and list(map(len, stores)) == [120, 120]


def test_preparing_never_writes_to_the_downloads(dataset, downloads):
    def listing():
        return {path: path.stat().st_mtime_ns for path in [downloads, *downloads.rglob("*")]}

    before = listing()
    assert [len(dataset(name).store) for name in ("nyu", "voc", "snow")] == [15, 12, 17]
    assert listing() == before
