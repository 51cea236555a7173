"""Ray-cast rooms with exact depth, normals and labels, for the demo profile and for teaching."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dnl_lib.data.sample import Sample
from dnl_lib.geometry.camera import KINECT, KINECT_SIZE, Camera

KINDS = {  # each one's label among NYU's 40 classes, and its colour
    "wall": (0, (0.86, 0.82, 0.74)),
    "floor": (1, (0.58, 0.42, 0.28)),
    "ceiling": (21, (0.95, 0.95, 0.95)),
    "bed": (3, (0.36, 0.48, 0.78)),
    "pillow": (17, (0.92, 0.88, 0.8)),
    "sofa": (5, (0.68, 0.26, 0.24)),
    "table": (6, (0.8, 0.6, 0.32)),
    "chair": (4, (0.3, 0.52, 0.36)),
    "cabinet": (2, (0.45, 0.3, 0.22)),
    "books": (22, (0.72, 0.38, 0.62)),
    "picture": (10, (0.9, 0.6, 0.2)),
    "window": (8, (0.75, 0.95, 1.3)),
    "television": (24, (0.1, 0.1, 0.13)),
}
# Boxes of each piece, in metres: class; then from and to, across, up and away from the camera.
Part = tuple[str, float, float, float, float, float, float]


def _legs(kind: str, x: float, height: float, z: float) -> list[Part]:
    return [
        (kind, i - 0.03, i + 0.03, 0, height, j - 0.03, j + 0.03) for i in (-x, x) for j in (-z, z)
    ]


FURNITURE: list[list[Part]] = [
    [("bed", -0.7, 0.7, 0, 0.5, -0.9, 0.9), ("pillow", -0.5, 0.5, 0.5, 0.65, 0.45, 0.85)],
    [("sofa", -0.9, 0.9, 0, 0.42, -0.4, 0.4), ("sofa", -0.9, 0.9, 0.42, 0.85, 0.2, 0.4)],
    [
        ("table", -0.6, 0.6, 0.68, 0.75, -0.4, 0.4),
        ("books", -0.3, 0.05, 0.75, 0.92, -0.15, 0.1),
        *_legs("table", 0.52, 0.68, 0.32),
    ],
    [
        ("chair", -0.25, 0.25, 0.4, 0.47, -0.25, 0.25),
        ("chair", -0.25, 0.25, 0.47, 0.95, 0.19, 0.25),
        *_legs("chair", 0.21, 0.4, 0.21),
    ],
    [("cabinet", -0.6, 0.6, 0, 0.7, -0.25, 0.25), ("television", -0.45, 0.45, 0.7, 1.25, 0, 0.07)],
    [("cabinet", -0.45, 0.45, 0, 1.9, -0.25, 0.25)],
]


class Box(NamedTuple):
    kind: str
    low: np.ndarray
    high: np.ndarray


def _furnish(rng: np.random.Generator) -> Iterator[Box]:
    """A room around the origin: x right, y up, z away. Its shell is six slabs."""
    side, height, back = rng.uniform(1.8, 3), rng.uniform(2.4, 3), rng.uniform(3.5, 7)

    def box(part: Part, x: float = 0, z: float = 0) -> Box:
        low, high = np.reshape(part[1:], (3, 2)).T + np.array([x, 0, z])
        return Box(part[0], low.astype(np.float32), high.astype(np.float32))

    yield box(("floor", -9, 9, -1, 0, -9, 9))
    yield box(("ceiling", -9, 9, height, 9, -9, 9))
    yield box(("wall", -9, -side, -1, 9, -9, 9))
    yield box(("wall", side, 9, -1, 9, -9, 9))
    yield box(("wall", -9, 9, -1, 9, back, 9))
    yield box(("wall", -9, 9, -1, 9, -9, -2))
    yield box(("window", -0.6, 0.6, 1, 2.1, -0.02, 0), rng.uniform(0.7 - side, side - 0.7), back)
    for x in (-side, side):
        yield box(("picture", -0.04, 0.04, 1.3, 1.9, -0.4, 0.4), x, rng.uniform(1.5, back - 0.5))
    places = [(x, z) for x in (0.95 - side, side - 0.95) for z in np.arange(back - 0.95, 2, -1.9)]
    places.append((0, rng.uniform(2, back - 1.5)))
    for number, (x, z) in enumerate(places, 1):
        piece = FURNITURE[
            rng.integers(2, 4) if number == len(places) else rng.integers(len(FURNITURE))
        ]
        yield from (box(part, x, z) for part in piece)


def _cast(boxes: list[Box], origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For 3×N rays from one origin: how many ray lengths to the first box, and which it is."""
    inverse = 1 / np.where(rays == 0, 1e-12, rays)
    reach, hit = np.full(rays.shape[1], np.inf, np.float32), np.zeros(rays.shape[1], int)
    for number, (_, low, high) in enumerate(boxes):
        one, other = (low - origin)[:, None] * inverse, (high - origin)[:, None] * inverse
        enter, leave = np.minimum(one, other).max(0), np.maximum(one, other).min(0)
        nearer = (enter > 0) & (enter <= leave) & (enter < reach)
        reach[nearer], hit[nearer] = enter[nearer], number
    return reach, hit


def render_room(
    seed: int, size: tuple[int, int] = (240, 320), camera: Camera | None = None
) -> Sample:
    """One furnished room with NYU's 40-class labels, through NYU's camera unless given another."""
    rng = np.random.default_rng(seed)
    camera = camera or KINECT.resized(KINECT_SIZE, size)
    boxes = list(_furnish(rng))
    eye = rng.uniform([-0.6, 1.2, -0.3], [0.6, 1.6, 0.3]).astype(np.float32)
    lamp = rng.uniform([-1, 2.1, 0.5], [1, 2.3, 2.5]).astype(np.float32)
    yaw, pitch = rng.uniform([-0.5, 0], [0.5, 0.3])
    right = np.array([np.cos(yaw), 0, -np.sin(yaw)])
    ahead = np.array([np.sin(yaw) * np.cos(pitch), -np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
    to_room = np.stack([right, np.cross(right, ahead), ahead], 1).astype(np.float32)

    rays = to_room @ camera.rays(size).reshape(-1, 3).T
    depth, hit = _cast(boxes, eye, rays)
    points = eye[:, None] + rays * depth
    low, high = (np.stack([box[end] for box in boxes], 1)[:, hit] for end in (1, 2))
    face = np.abs(points - np.where(rays > 0, low, high)).argmin(0)
    normals = -np.sign(rays) * (np.arange(3)[:, None] == face)

    from_lamp = points - lamp[:, None]
    distance = np.linalg.norm(from_lamp, axis=0)
    lit = _cast(boxes[6:], lamp, from_lamp)[0] > 0.999
    facing = np.maximum(-(normals * from_lamp).sum(0) / distance, 0)
    light = (0.5 + 0.08 * normals[1] + 0.75 * facing * lit) / (1 + 0.025 * distance**2)
    tints = {
        kind: np.multiply(colour, rng.uniform(0.88, 1.12, 3)) for kind, (_, colour) in KINDS.items()
    }
    contrast = np.array([0.02 if box.kind in ("wall", "ceiling") else 0.14 for box in boxes])
    tiles = np.floor(points * 3 + 0.123).sum(0) % 2
    shade = light * (1 - contrast[hit] * tiles) + rng.normal(0, 0.008, len(hit))
    image = np.array([tints[box.kind] for box in boxes])[hit] * shade[:, None]

    everywhere = np.ones(size, bool)
    return Sample(
        f"room_{seed}",
        f"room_{seed}",
        "test",
        image=(255 * image.clip(0, 1) ** 0.8).astype(np.uint8).reshape(*size, 3),
        depth=depth.reshape(size),
        depth_mask=everywhere,
        normals=(normals.T @ to_room).reshape(*size, 3),
        normals_mask=everywhere,
        labels=np.array([KINDS[box.kind][0] for box in boxes], "u1")[hit].reshape(size),
        camera=camera,
    )


def room_maps(
    seed: int, size: tuple[int, int], camera: Camera | None = None
) -> dict[str, np.ndarray]:
    """A room's maps, by default through a centred camera as wide as the Kinect."""
    return render_room(seed, size, camera or Camera.from_fov(63, size)).maps()
