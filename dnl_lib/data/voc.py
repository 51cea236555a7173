"""Pascal VOC with SBD's extra masks. The test split is the paper's 736 validation images."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from dnl_lib import DnlError
from dnl_lib.data.archives import tar_members
from dnl_lib.data.sample import Parts, Sample, decode_image, import_labels, validation_scenes
from dnl_lib.files import list_lines, reading

VOC, SBD, VALID = "VOCtrainval_11-May-2012.tar", "benchmark.tgz", "seg11valid.txt"


def read(folder: Path) -> Parts:
    with reading(folder / VALID):
        test = set(list_lines((folder / VALID).read_bytes()))
    voc_train, voc_masks = _annotations(folder / VOC, "Segmentation", "SegmentationClass")
    sbd_train, sbd_masks = _annotations(folder / SBD, "dataset", "cls")
    splits = dict.fromkeys(voc_train | sbd_train, "train")
    splits |= dict.fromkeys(validation_scenes(splits), "val") | dict.fromkeys(test, "test")
    from_voc = voc_train | test  # where both have a mask, VOC's is the finer
    yield "voc", _samples(folder / VOC, {name: splits[name] for name in from_voc}, voc_masks)
    yield "sbd", _samples(folder / SBD, {n: splits[n] for n in sbd_train - from_voc}, sbd_masks)


def _annotations(path: Path, lists: str, masks: str) -> tuple[set[str], dict[str, bytes]]:
    """An archive's training list and its undecoded masks, from the folders of those names."""
    train, found = None, {}
    for name, data in tar_members(path, lists, masks):
        if name.parent.name == masks:
            found[name.stem] = data
        elif name.name == "train.txt":
            train = set(list_lines(data))
    if train is None:
        raise DnlError(f"{path} has no {lists}/train.txt")
    return train, found


def _samples(path: Path, splits: dict[str, str], masks: dict[str, bytes]) -> Iterator[Sample]:
    if missing := sorted(splits.keys() - masks.keys()):
        raise DnlError(f"{path} has no mask for {missing[0]}. Is the archive truncated?")
    waiting = dict(splits)
    for member, data in tar_members(path, "JPEGImages", "img"):
        if split := waiting.pop(member.stem, None):
            where = f"the mask of {member.stem} in {path}"
            with reading(f"{member.stem} in {path}"):
                image, published = decode_image(data), _decode_mask(masks[member.stem], path)
            labels = import_labels(published, 21, 0, where)
            yield Sample(member.stem, member.stem, split, image, labels=labels)
    if waiting:
        raise DnlError(f"{path} has no image {min(waiting)}.jpg. Is the archive truncated?")


def _decode_mask(data: bytes, path: Path) -> np.ndarray:
    if path.name == SBD:
        return np.asarray(loadmat(BytesIO(data), simplify_cells=True)["GTcls"]["Segmentation"])
    image = Image.open(BytesIO(data))
    if image.mode not in "PL":
        raise ValueError("its mask holds colours, not palette indices")
    return np.asarray(image)


def palette() -> np.ndarray:
    """VOC's 256×3 colour table: an index's bits are dealt in turn to red, green and blue."""
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
    return (bits << np.array([[7], [6], [5]])).sum(1).astype(np.uint8)


def mask_png(labels: np.ndarray) -> bytes:
    image, file = Image.fromarray(labels), BytesIO()
    image.putpalette(palette().tobytes())
    image.save(file, "PNG")
    return file.getvalue()
