"""Fetch files with mirrors, resumption and checksums, and remember their hashes."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from dnl_lib import DnlError
from dnl_lib.files import locked, read_json, reading, write_json

CHUNK = 1 << 16


@dataclass(frozen=True)
class Remote:
    name: str
    mirrors: tuple[str, ...]  # folders that hold `name`
    sha256: str | None = None
    size: int | None = None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Hashes:
    """SHA-256 of files, remembered by size and modification time."""

    def __init__(self, memory: Path) -> None:
        self.memory = memory
        self.known = read_json(memory) if memory.exists() else {}

    def __getitem__(self, path: Path) -> str:
        return self.of_all([path])[0]

    def of_all(self, paths: list[Path]) -> list[str]:
        before = dict(self.known)
        for path in paths:
            with reading(path):
                stamp = [path.stat().st_size, path.stat().st_mtime_ns]
                if self.known.get(str(path), [])[:2] != stamp:
                    self.known[str(path)] = [*stamp, sha256(path)]
        if self.known != before:
            write_json(self.memory, self.known)
        return [self.known[str(path)][2] for path in paths]


def fetch(remote: Remote, folder: Path) -> Path:
    """Return `folder/name`, downloading it if it is absent. A file there is never touched."""
    path = folder / remote.name
    if path.exists():
        return path
    partial, failures = folder / f"{remote.name}.partial", []
    for mirror in remote.mirrors:
        try:
            with locked(path):
                _download(mirror + remote.name, partial, remote.size)
                if remote.sha256 and sha256(partial) != remote.sha256:
                    partial.unlink()
                    raise OSError("wrong checksum")
                return partial.replace(path)
        except OSError as error:
            failures.append(f"\n  {mirror}{remote.name}: {error}")
    raise DnlError(f"Could not fetch {remote.name}. Put it in {folder}{''.join(failures)}")


def _download(url: str, partial: Path, size: int | None) -> None:
    import requests
    from tqdm import tqdm

    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == 416:  # nothing lies beyond what we have
            if response.headers.get("Content-Range") == f"bytes */{have}":
                return
            partial.unlink()
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise OSError("the server sent a web page, not the file")
        if response.status_code != 206:
            have = 0
        total = size or have + int(response.headers.get("Content-Length", 0))
        if total - have > (free := shutil.disk_usage(partial.parent).free):
            raise OSError(f"needs {(total - have) / 1e9:.1f} GB; {free / 1e9:.1f} GB is free")
        progress = tqdm(desc=partial.stem, total=total, initial=have, unit="B", unit_scale=True)
        with progress, partial.open("ab" if have else "wb") as file:
            for chunk in response.iter_content(CHUNK):
                progress.update(file.write(chunk))
    if size and (received := partial.stat().st_size) != size:
        raise OSError(f"received {received} of {size} bytes")
