"""NYU Depth v2's raw video clips, read straight from the zip or its parts."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from PIL import Image
from tqdm import tqdm

from dnl_lib.data import kinect
from dnl_lib.data.dataset import About
from dnl_lib.data.download import Files, Remote, fetch_all
from dnl_lib.data.sample import Parts, Sample, decode_image, in_threads
from dnl_lib.data.scenes import render_room, room_maps
from dnl_lib.data.writers import encode, write_zip
from dnl_lib.datasets import nyu
from dnl_lib.errors import DnlError, reading
from dnl_lib.geometry.camera import KINECT, KINECT_SIZE

ABOUT = About("nyu_raw", tasks=("depth", "normals"), reads=("nyu",))
SIZE = (240, 320)
FRAME = re.compile(
    r"(?:^|/)(?P<clip>[a-z_]+_\d+[a-z]?)/(?P<kind>[dr])-(?P<time>\d+\.\d+)-\d+\.p[gp]m$"
)
# Most clips are named after their scene, with a letter if it has several. These training clips are
# not. They are matched to the four training scenes that are left over, so far as names allow.
RENAMED = {"bedroom_0010": ["living_room_0000"]}
RENAMED |= {f"nyu_office_{number}": ["office_0000"] for number in "01"}
RENAMED |= {f"bookstore_0001{part}": ["bookstore_0000", "bookstore_0002"] for part in "defghij"}
# The letters of a scene's training clips, where it has a series.
SERIES = {
    "a": "bathroom_0014 bathroom_0045 bedroom_0076",
    "b": "dining_room_0001",
    "ab": "basement_0001 bedroom_0056 bedroom_0067 bedroom_0125 kitchen_0011 kitchen_0019 "
    "kitchen_0028 kitchen_0035 kitchen_0045 living_room_0042 living_room_0046 living_room_0047 "
    "living_room_0069 living_room_0086 office_kitchen_0001 reception_room_0001 study_room_0005",
    "abc": "cafe_0001 kitchen_0029",
    "abcd": "furniture_store_0002",
    "abcdef": "furniture_store_0001",
}


def obtain(folder: Path) -> Files:
    whole = Remote("nyu_depth_v2_raw.zip", nyu.official_site("nyu_depth_v2"), size=428_798_889_146)
    parts = {
        path: whole if path.name == whole.name else None for path in sorted(folder.glob("*.zip"))
    }
    return parts or fetch_all(folder, whole)


def scenes_of(clip: str) -> list[str]:
    """The labelled scene that a clip records, or both candidates; none if it must not train."""
    scene, part = (clip[:-1], clip[-1]) if clip[-1].isalpha() else (clip, "")
    letters = next((key for key in SERIES if scene in SERIES[key].split()), part)
    return RENAMED.get(clip, [scene] if part in letters else [])


def read(folder: Path) -> Parts:
    """One part per training clip. A clip that may show a validation scene is for validation."""
    splits = {s: split for s, split in nyu.catalogue(folder.parent / "nyu") if split != "test"}
    done: set[str] = set()
    for path in sorted(folder.glob("*.zip")):
        with reading(path):
            archive = ZipFile(path)
        with archive:
            clips: dict[str, dict[str, dict[float, str]]] = defaultdict(lambda: {"d": {}, "r": {}})
            for name in archive.namelist():
                if match := FRAME.search(name):
                    clips[match["clip"]][match["kind"]][float(match["time"])] = name
            for clip in sorted(clips.keys() - done):
                if (scenes := scenes_of(clip)) and all(scene in splits for scene in scenes):
                    done.add(clip)
                    split = "val" if "val" in map(splits.get, scenes) else "train"
                    pairs = synchronise(clips[clip]["d"], clips[clip]["r"])
                    yield clip, _samples(archive, pairs, clip, scenes[0], split)
    if not done:
        raise DnlError(f"The archives in {folder} hold no clip of a training scene")
    if bare := sorted(splits.keys() - {scene for clip in done for scene in scenes_of(clip)}):
        tqdm.write(f"{len(bare)} training scenes have no clip in {folder}: {', '.join(bare)}")


def synchronise(depths: dict[float, str], images: dict[float, str]) -> list[tuple[str, str]]:
    """Pair each depth frame with the image nearest in time, the later one on a tie.

    As in Eigen et al. 2014, an image that several depth frames claim is dropped.
    """
    if not depths or not images:
        return []
    depth_times, image_times = np.sort(list(depths)), np.sort(list(images))
    midpoints = (image_times[1:] + image_times[:-1]) / 2
    nearest = np.searchsorted(midpoints, depth_times, side="right")
    alone = np.bincount(nearest)[nearest] == 1
    return [(depths[d], images[i]) for d, i in zip(depth_times[alone], image_times[nearest[alone]])]


def _aligned(archive: ZipFile, pair: tuple[str, str]) -> tuple[np.ndarray, np.ndarray] | None:
    try:
        disparity = kinect.decode_disparity(archive.read(pair[0]))
        image = decode_image(archive.read(pair[1])).reshape(*KINECT_SIZE, 3)
    except (BadZipFile, OSError, ValueError, EOFError, zlib.error):
        return None
    small = Image.fromarray(kinect.undistort_image(image)).resize(SIZE[::-1])
    return np.asarray(small), kinect.aligned_depth(disparity)


def _samples(
    archive: ZipFile, pairs: list[tuple[str, str]], clip: str, scene: str, split: str
) -> Iterator[Sample]:
    corrupt, camera, halved = 0, KINECT.resized(KINECT_SIZE, SIZE), np.s_[1::2, 1::2]
    for (name, _), frame in zip(pairs, in_threads(partial(_aligned, archive), pairs)):
        if frame is None:
            corrupt += 1
            continue
        image, depth = frame
        # Each frame's extremes are the sensor's limits, not measurements.
        nearest = depth.min(initial=np.inf, where=depth > 0)
        depth[(depth == depth.max()) | (depth == nearest)] = 0
        normals, found = (maps[halved] for maps in nyu.fit_normals(depth))
        depth = depth[halved].astype(np.float16)
        yield Sample(name, scene, split, image, depth, depth > 0, normals, found, camera=camera)
    if corrupt:
        tqdm.write(f"{clip}: skipped {corrupt} corrupt of {len(pairs)} frames")


def raw_pair(seed: int) -> tuple[bytes, bytes]:
    """A room as the Kinect's PGM and PPM, leaving out lens distortion and the cameras' offset."""
    half = (240, 320)
    depth = room_maps(seed, half, kinect.DEPTH_CAMERA.resized(KINECT_SIZE, half))["depth"]
    image = render_room(seed, half).image
    disparity = np.rint(1092.5 - 351.3 / depth).astype("<u2").repeat(2, 0).repeat(2, 1)
    disparity[:, -8:] = 2047
    return b"P5 640 480 65535\n" + disparity.tobytes(), encode(
        image.repeat(2, 0).repeat(2, 1), "PPM"
    )


def generate(folder: Path) -> None:
    """Clips of two training scenes, a validation scene and a test scene, which must stay out."""
    files = {}
    for seed, clip in enumerate(["0001a", "0001b", "0002", "0004", "0005"], 1000):
        depth, image = raw_pair(seed)
        for frame in range(2):
            files[f"room_{clip}/d-{1300000000 + frame / 30:.6f}-{frame}.pgm"] = depth
            files[f"room_{clip}/r-{1300000000.01 + frame / 30:.6f}-{frame}.ppm"] = image
    write_zip(folder / "nyu_depth_v2_raw.zip", files)
