"""File formats that the data sets' generated stand-ins are written in."""

from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from PIL import Image
from scipy.io import savemat

from dnl_lib.files import atomic


def encode(image: np.ndarray, kind: str) -> bytes:
    Image.fromarray(image).save(file := BytesIO(), kind)
    return file.getvalue()


def matlab(**variables: Any) -> bytes:
    savemat(file := BytesIO(), variables)
    return file.getvalue()


def write_zip(path: Path, files: dict[str, bytes]) -> None:
    with atomic(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)


def lines(entries: Any) -> str:
    return "".join(f"{entry}\n" for entry in entries)
