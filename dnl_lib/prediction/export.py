"""`dnl predict`: many photos in, a folder of results out."""

import sys
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dnl_lib.errors import DnlError, require
from dnl_lib.files import atomic, read_json, write_json, write_text
from dnl_lib.models import Network
from dnl_lib.prediction.predictor import Prediction, check_takes_photos, predict_photo

SUFFIXES = {
    "depth": ".npy",
    "normals": ".npy",
    "labels": ".png",
    "clouds": ".ply",
    "previews": ".png",
}
PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif"}
PHOTO_SUFFIXES |= {".avif", ".bmp", ".gif", ".ppm"}
RELATIVE_NOTE = "Depth here is relative: larger is farther, but the numbers are not metres.\n"


def find_photos(sources: list[Path]) -> list[Path]:
    """Files as named, and the photos directly inside folders. Each appears once."""
    photos = []
    for source in sources:
        if not source.is_dir():
            photos.append(source)
        elif inside := [
            p
            for p in sorted(source.iterdir())
            if p.suffix.lower() in PHOTO_SUFFIXES and not p.name.startswith(".")
        ]:
            photos += inside
        else:
            raise DnlError(f"{source} holds no photos")
    return list({photo.resolve(): photo for photo in photos}.values())


def output_stems(photos: list[Path], earlier: dict[str, str]) -> list[str]:
    """Distinct names, even on a disk that ignores case: a.jpg and a.png become a_jpg and a_png.

    `earlier` maps the photos of earlier calls to their stems, which they keep.
    """

    def folded(stem: str) -> str:
        return unicodedata.normalize("NFC", stem).casefold()

    new = [photo for photo in photos if str(photo.resolve()) not in earlier]
    counts = Counter(map(folded, [*earlier.values(), *(photo.stem for photo in new)]))
    taken, stems = set(counts), dict(earlier)
    for photo in new:
        stem, number = photo.stem, 1
        while counts[folded(photo.stem)] > 1 and folded(stem) in taken:
            stem = f"{photo.stem}_{photo.suffix[1:]}" + (f"_{number}" if number > 1 else "")
            number += 1
        taken.add(folded(stem))
        stems[str(photo.resolve())] = stem
    return [stems[str(photo.resolve())] for photo in photos]


def export_all(
    network: Network, sources: list[Path], out: Path, only: str | None, colour: str, **camera: Any
) -> int:
    """Write each photo's results. A bad photo is named and skipped; returns how many were."""
    asked = [kind.strip() for kind in (only or "").split(",") if kind.strip()]
    for kind in asked:
        require(kind, SUFFIXES, "output in --only")
    check_takes_photos(network)
    photos, spec = find_photos(sources), network.spec
    possible = [*spec.tasks, "previews", *(["clouds"] if "depth" in spec.tasks else [])]
    if impossible := [kind for kind in asked if kind not in possible]:
        raise DnlError(f"This model gives no {impossible[0]}, only {', '.join(possible)}")
    kinds, originals, failures = asked or possible, {photo.resolve() for photo in photos}, 0
    if spec.relative:
        print(RELATIVE_NOTE, end="")
        for kind in {"depth", "clouds"} & set(kinds):
            write_text(out / kind / "RELATIVE.txt", RELATIVE_NOTE)

    index = out / ".sources.json"  # so that a later call cannot overwrite another photo's results
    earlier = read_json(index) if index.exists() else {}
    stems = output_stems(photos, earlier)
    write_json(
        index, earlier | {str(p.resolve()): stem for p, stem in zip(photos, stems) if p.exists()}
    )
    for photo, stem in zip(photos, stems):
        paths = {kind: out / kind / f"{stem}{SUFFIXES[kind]}" for kind in kinds}
        try:
            if clashes := originals & {path.resolve() for path in paths.values()}:
                raise DnlError(f"its results would overwrite the input {clashes.pop()}")
            prediction = predict_photo(network, photo, **camera)
            for kind, path in paths.items():
                _write(prediction, kind, path, colour)
            print(f"{photo} → {out / '*' / stem}.* (camera: {prediction.camera_source})")
        except DnlError as error:
            failures += 1
            print(f"dnl: skipped {photo}: {error}", file=sys.stderr)
    return failures


def _write(prediction: Prediction, kind: str, path: Path, colour: str) -> None:
    if kind == "clouds":
        prediction.cloud(colour).save(path)
        return
    with atomic(path) as scratch, scratch.open("wb") as file:
        if path.suffix == ".npy":
            np.save(file, getattr(prediction, kind))
        else:
            picture = (
                prediction.preview()
                if kind == "previews"
                else Image.fromarray(getattr(prediction, kind))
            )
            picture.save(file, "PNG", compress_level=1)
