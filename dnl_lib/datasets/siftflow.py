"""SIFT Flow: 2,688 outdoor images with 33 classes."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from zipfile import ZipFile

from scipy.io import loadmat

from dnl_lib.data.dataset import About
from dnl_lib.data.download import Files, Remote, fetch_all
from dnl_lib.data.sample import Parts, Sample, decode_image, import_labels, validation_scenes
from dnl_lib.data.scenes import room_maps
from dnl_lib.data.writers import encode, lines, matlab, write_zip
from dnl_lib.errors import DnlError, reading
from dnl_lib.files import list_lines

ABOUT = About(
    "siftflow",
    tasks=("labels",),
    classes="awning, balcony, bird, boat, bridge, building, bus, car, cow, crosswalk, desert, "
    "door, fence, field, grass, moon, mountain, person, plant, pole, river, road, rock, sand, sea, "
    "sidewalk, sign, sky, staircase, streetlight, sun, tree, window",
)


def obtain(folder: Path) -> Files:
    page = "http://www.cs.unc.edu/~jtighe/Papers/ECCV10/siftflow/"
    return fetch_all(folder, Remote("SiftFlowDataset.zip", (page,)))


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


def generate(folder: Path, frames: int = 60) -> None:
    """The rooms' classes take SIFT Flow's numbers, so the class names mean nothing here."""
    files, inner = {}, "spatial_envelope_256x256_static_8outdoorcategories"
    for seed in range(frames):
        room = room_maps(2000 + seed, (96, 96))
        files[f"Images/{inner}/room_{seed}.jpg"] = encode(room["image"], "JPEG")
        files[f"SemanticLabels/{inner}/room_{seed}.mat"] = matlab(S=room["labels"] % 33 + 1)
    files["TestSet1.txt"] = lines(f"{inner}\\room_{s}.jpg" for s in range(0, frames, 5)).encode()
    write_zip(folder / "SiftFlowDataset.zip", files)
