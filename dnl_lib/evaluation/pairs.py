"""The fixed point pairs on which ordinal error is scored."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from dnl_lib.data.dataset import Split
from dnl_lib.data.sparse import relate
from dnl_lib.data.store import Record
from dnl_lib.errors import DnlError, reading
from dnl_lib.fingerprints import code_fingerprint
from dnl_lib.inference.caches import cached

SUPERPIXELS = 750  # about 3,000 pairs an image
RELATIONS = {">": 1, "<": -1, "=": 0}


def superpixel_pairs(
    image: np.ndarray, depth: np.ndarray, mask: np.ndarray, seed: int
) -> np.ndarray:
    """K×5 pairs after Zoran et al. 2015: neighbouring superpixels, and one far partner for each.

    A superpixel's point is its valid pixel nearest to its centre. `image` is H×W×3.
    """
    from skimage.segmentation import slic

    shrink = max(round(np.sqrt(mask.size / 20_000)), 1)
    small = slic(np.asarray(Image.fromarray(image).reduce(shrink)), SUPERPIXELS, start_label=0)
    valid = np.argwhere(mask)
    owner = small[tuple((valid // shrink).T)]
    sizes = np.bincount(owner, minlength=small.max() + 1)
    centres = np.array([np.bincount(owner, axis, len(sizes)) for axis in valid.T]).T
    centres = centres / np.maximum(sizes, 1)[:, None]
    order = np.argsort(owner * 1e7 + np.square(valid - centres[owner]).sum(1), kind="stable")
    seen, firsts = np.unique(owner[order], return_index=True)
    points = np.zeros((len(sizes), 2), int)
    points[seen] = valid[order[firsts]]

    touching = [np.c_[a[:-1].ravel(), a[1:].ravel()] for a in (small, small.T)]
    far = np.c_[seen, np.random.default_rng(seed).permutation(seen)]
    links = np.sort(np.vstack([*touching, far]))
    links = np.unique(links[(links[:, 0] != links[:, 1]) & (sizes[links] > 0).all(1)], axis=0)
    return relate(depth, points[links[:, 0]], points[links[:, 1]])


def own_pairs(split: Split) -> list[np.ndarray]:
    def records(indices: range) -> Iterator[Record]:
        for index in indices:
            image, depth, mask = (split[index][k].numpy() for k in ("image", "depth", "depth_mask"))
            pairs = superpixel_pairs(image.transpose(1, 2, 0), depth, mask, split.positions[index])
            yield {}, {"pairs": pairs}

    store = cached(split, "pairs", code_fingerprint(f"{__name__}.own_pairs"), records)
    return [store[index]["pairs"].numpy() for index in range(len(store))]


def read_pair_file(path: Path, sizes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """The authors' CSV: a header, then for each H×W image a line with its count of pairs, and them.

    Points count from 1. A spreadsheet may have padded the lines, or used semicolons or tabs.
    """
    with reading(path):
        lines = path.read_text("utf-8-sig").replace(";", ",").replace("\t", ",").splitlines()
    rows = [[field.strip() for field in row] for row in csv.reader(lines)]
    filled = iter([(number, row) for number, row in enumerate(rows, 1) if any(row)][1:])
    images: list[np.ndarray] = []
    for number, row in filled:
        if len(images) == len(sizes) or len(row) < 3 or not row[2].isdecimal() or any(row[4:]):
            raise DnlError(
                f"{path}, line {number}: expected `image, anything, count of pairs`, "
                f"once for each of {len(sizes)} images"
            )
        size, count = sizes[len(images)], int(row[2])
        pairs = [_pair(f"{path}, line {n}", fields, size) for n, fields in islice(filled, count)]
        if len(pairs) < count:
            raise DnlError(f"{path}, line {number}: the file ends within these {count} pairs")
        images.append(np.array(pairs, int).reshape(-1, 5))
    if len(images) < len(sizes):
        raise DnlError(f"{path} has pairs for {len(images)} images; the split has {len(sizes)}")
    return images


def _pair(place: str, fields: list[str], size: tuple[int, ...]) -> list[int]:
    if len(fields) < 5 or fields[4] not in RELATIONS or not all(map(str.isdecimal, fields[:4])):
        raise DnlError(f"{place}: expected y, x, y, x and one of < = >, not {','.join(fields)}")
    points = [int(field) - 1 for field in fields[:4]]
    if not all(0 <= point < side for point, side in zip(points, (*size, *size))):
        raise DnlError(f"{place}: a point lies outside the {size[0]}×{size[1]} image; count from 1")
    return [*points, RELATIONS[fields[4]]]
