"""Tar archives, read and written in memory. Nothing is ever extracted to disk."""

import tarfile
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath

from dnl_lib.errors import reading
from dnl_lib.files import atomic


def tar_members(path: Path, *folders: str) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Stream an archive's files: all of them, or those directly in folders of these names."""
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            wanted = member.isfile() and (not folders or name.parent.name in folders)
            if wanted and (file := archive.extractfile(member)):
                yield name, file.read()


def write_tar(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Compressed unless the name ends in .tar."""
    with (
        atomic(path) as scratch,
        tarfile.open(scratch, "w")
        if path.suffix == ".tar"
        else tarfile.open(scratch, "w:gz") as archive,
    ):
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, BytesIO(data))
