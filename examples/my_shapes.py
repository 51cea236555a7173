"""A data set in one file: `dataset: examples.my_shapes`. Its images are drawn, not read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dnl_lib.data.dataset import About
from dnl_lib.data.download import Files
from dnl_lib.data.sample import Parts, Sample

ABOUT = About("examples.my_shapes", tasks=("labels",), classes="ground, disc")


def obtain(folder: Path) -> Files:
    """Its files. With some to download: `fetch_all(folder, Remote(name, mirrors, sha256))`."""
    return {}


def read(folder: Path) -> Parts:
    yield "all", samples()


def samples() -> Iterator[Sample]:
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:48, :64]
    for number, split in enumerate(["train"] * 24 + ["val"] * 4 + ["test"] * 8):
        disc = np.hypot(y - rng.uniform(12, 36), x - rng.uniform(12, 52)) < rng.uniform(8, 16)
        image = rng.integers(80, size=(48, 64, 3)) + 150 * disc[..., None]
        name = f"disc_{number}"
        yield Sample(name, name, split, image.astype(np.uint8), labels=disc.astype(np.uint8))
