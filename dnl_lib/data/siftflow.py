"""SIFT Flow: 2,688 outdoor images with 33 classes."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import ZipFile

from scipy.io import loadmat

from dnl_lib import DnlError
from dnl_lib.data.sample import Parts, Sample, decode_image, import_labels, validation_scenes
from dnl_lib.files import list_lines, reading


def read(folder: Path) -> Parts:
    yield "all", _samples(folder / "SiftFlowDataset.zip")


def _samples(path: Path) -> Iterator[Sample]:
    with reading(path), ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist() if "/._" not in name]
        images = {m.stem: m for m in members if "Images" in m.parts and m.suffix == ".jpg"}
        masks = {m.stem: m for m in members if "SemanticLabels" in m.parts and m.suffix == ".mat"}
        lists = [member for member in members if member.name == "TestSet1.txt"]
        if not lists:
            raise DnlError(f"{path} has no TestSet1.txt")
        test = {PureWindowsPath(line).stem for line in list_lines(archive.read(str(lists[0])))}
        if missing := sorted(test - images.keys()):
            raise DnlError(f"{path} has no image {missing[0]}.jpg, which TestSet1.txt lists")
        if missing := sorted(images.keys() - masks.keys()):
            raise DnlError(f"{path} has no mask {missing[0]}.mat")
        held_out = validation_scenes(images.keys() - test)
        for name in sorted(images):
            with reading(f"{name} in {path}"):
                image = decode_image(archive.read(str(images[name])))
                published = loadmat(BytesIO(archive.read(str(masks[name]))))["S"]
            split = "test" if name in test else "val" if name in held_out else "train"
            labels = import_labels(published, 33, 1, f"{masks[name]} in {path}")
            yield Sample(name, name, split, image, labels=labels)
