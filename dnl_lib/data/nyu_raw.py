"""NYU Depth v2's raw video clips, read straight from the zip or its parts."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from PIL import Image
from tqdm import tqdm

from dnl_lib import DnlError
from dnl_lib.data import kinect, nyu
from dnl_lib.data.sample import Parts, Sample, decode_image
from dnl_lib.files import reading

SIZE = (240, 320)
READ_AHEAD = 16
# Clips such as basement_0001a and basement_0001b are recordings of one scene.
FRAME = re.compile(
    r"(?:^|/)(?P<clip>[a-z_]+_\d+[a-z]?)/(?P<kind>[dr])-(?P<time>\d+\.\d+)-\d+\.p[gp]m$"
)


def read(folder: Path) -> Parts:
    """One part per clip. Only scenes of the official training split are let in."""
    splits = dict(nyu.catalogue(folder.parent / "nyu"))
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
                scene = re.sub(r"[a-z]$", "", clip)
                if splits.get(scene, "test") != "test":
                    done.add(clip)
                    pairs = synchronise(clips[clip]["d"], clips[clip]["r"])
                    yield clip, _samples(archive, pairs, clip, scene, splits[scene])
    if not done:
        raise DnlError(f"The archives in {folder} hold no clip of a training scene")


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
        image = decode_image(archive.read(pair[1])).reshape(*nyu.SIZE, 3)
    except (BadZipFile, OSError, ValueError, EOFError, zlib.error):
        return None
    small = Image.fromarray(kinect.undistort_image(image)).resize(SIZE[::-1])
    return np.asarray(small), kinect.aligned_depth(disparity)


def _samples(
    archive: ZipFile, pairs: list[tuple[str, str]], clip: str, scene: str, split: str
) -> Iterator[Sample]:
    corrupt, camera, halved = 0, nyu.CAMERA.resized(nyu.SIZE, SIZE), np.s_[1::2, 1::2]
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(pairs), READ_AHEAD):
            chunk = pairs[start : start + READ_AHEAD]
            for (name, _), frame in zip(chunk, list(pool.map(partial(_aligned, archive), chunk))):
                if frame is None:
                    corrupt += 1
                    continue
                image, depth = frame
                # Each frame's extremes are the sensor's limits, not measurements.
                depth[
                    (depth == depth.max()) | (depth == depth.min(initial=np.inf, where=depth > 0))
                ] = 0
                normals, found = (maps[halved] for maps in nyu.fit_normals(depth))
                depth = depth[halved].astype(np.float16)
                yield Sample(
                    name, scene, split, image, depth, depth > 0, normals, found, camera=camera
                )
    if corrupt:
        tqdm.write(f"{clip}: skipped {corrupt} corrupt of {len(pairs)} frames")
