"""Fetch files with mirrors, resumption and checksums, and tell official files from copies."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from dnl_lib.errors import DnlError
from dnl_lib.files import locked, sha256, write_text

CHUNK = 1 << 16
GITHUB = "https://raw.githubusercontent.com/"
OFFICIAL = "official files"


@dataclass(frozen=True)
class Remote:
    name: str
    mirrors: tuple[str, ...]  # folders that hold `name`
    sha256: str | None = None
    size: int | None = None


Files = dict[Path, Remote | None]  # a data set's files, each with where it comes from if known


def describe_origin(files: Files, hashes: list[str]) -> str:
    """A file is official by its published checksum, or else size, or else if we fetched it."""
    verdicts = []
    for (path, remote), found in zip(files.items(), hashes):
        if remote and remote.sha256:
            verdicts.append(found == remote.sha256)
        elif remote and remote.size:
            verdicts.append(path.stat().st_size == remote.size)
        elif _receipt(path).exists():
            verdicts.append(found == _receipt(path).read_text())
    if not all(verdicts):
        return "a copy whose checksum differs from the official file's"
    return OFFICIAL if len(verdicts) == len(files) else "files with no official checksum"


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.fetched")


def fetch_all(folder: Path, *remotes: Remote) -> Files:
    return {fetch(remote, folder): remote for remote in remotes}


def fetch(remote: Remote, folder: Path) -> Path:
    """Return `folder/name`, downloading it if it is absent. A file there is never touched."""
    path, partial, failures = folder / remote.name, folder / f"{remote.name}.partial", []
    for mirror in remote.mirrors if not path.exists() else ():
        try:
            with locked(path):
                if not path.exists():  # another process may have fetched it meanwhile
                    _download(mirror + remote.name, partial, remote.size)
                    if (found := sha256(partial)) != (remote.sha256 or found):
                        partial.unlink()
                        raise OSError("wrong checksum")
                    write_text(_receipt(path), found)
                    partial.replace(path)
            break
        except OSError as error:
            failures.append(f"\n  {mirror}{remote.name}: {error}")
    if not path.exists():
        raise DnlError(f"Could not fetch {remote.name}. Put it in {folder}{''.join(failures)}")
    return path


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
