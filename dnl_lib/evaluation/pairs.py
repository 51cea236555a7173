"""The fixed point pairs on which ordinal error is scored."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from dnl_lib import DnlError
from dnl_lib.data.sparse import relate
from dnl_lib.data.store import Record, Store
from dnl_lib.files import code_fingerprint, fingerprint, list_lines, reading
from dnl_lib.training.caches import Split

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


def read_pair_file(path: Path) -> list[np.ndarray]:
    """The authors' CSV: a header, then per image a line ending in its count of 1-based pairs."""
    with reading(path):
        rows = (
            [field.strip() for field in row]
            for row in csv.reader(list_lines(path.read_bytes())[1:])
        )
        images = []
        for name, _, count, *_ in rows:
            pairs = [
                [int(n) - 1 for n in row[:4]] + [RELATIONS[row[4]]]
                for _, row in zip(range(int(count)), rows)
            ]
            if len(pairs) != int(count):
                raise DnlError(f"{path} ends within the pairs of {name}")
            images.append(np.array(pairs, int).reshape(-1, 5))
    return images


def pairs_of(split: Split) -> list[np.ndarray]:
    """Each frame's pairs: the profile's pair file for the test split if it has one, else ours."""
    project = split.project
    file = project.profile.pair_files.get(split.run.settings.dataset)
    if file and split.name == "test":
        images = read_pair_file(project.root / file)
        if len(images) != len(split):
            raise DnlError(f"{file} has pairs for {len(images)} images; the split has {len(split)}")
        for index, pairs in enumerate(images):
            size = np.tile(split.truth(index)["depth"].shape, 2)
            if ((pairs[:, :4] < 0) | (pairs[:, :4] >= size)).any():
                raise DnlError(f"{file}: a point of image {index + 1} lies outside it")
        return images

    def records() -> Iterator[Record]:
        for index, position in enumerate(split.positions):
            truth = {key: value.numpy() for key, value in split.truth(index).items()}
            image = truth["image"].transpose(1, 2, 0)
            yield (
                {},
                {"pairs": superpixel_pairs(image, truth["depth"], truth["depth_mask"], position)},
            )

    stamp = fingerprint(
        split.store.fingerprint, code_fingerprint("evaluation/pairs", "data/sparse")
    )
    folder = project.data / "caches" / f"{split.dataset}-{split.name}-pairs"
    store = Store(folder, stamp, lambda: [("all", records())])
    return [store[index]["pairs"].numpy() for index in range(len(store))]
