"""Section 5.2's augmentation: one batched warp that moves image, truth and camera together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dnl_lib.data.frames import Maps
from dnl_lib.data.sample import VOID
from dnl_lib.devices import send
from dnl_lib.geometry.grid import Grid
from dnl_lib.geometry.normals import unit

ZOOMS = (1, 1.5)


class View(NamedTuple):
    """One way to look at a frame. The default is its centre, unchanged."""

    zoom: float = 1
    angle: float = 0  # radians
    mirror: float = 1  # −1 flips left and right
    pan_x: float = 0  # −1…1, across the room that the crop has in the frame
    pan_y: float = 0
    contrast: float = 1
    red: float = 1
    green: float = 1
    blue: float = 1

    @classmethod
    def random(cls, rng: np.random.Generator, zooms: Sequence[float] = ZOOMS) -> "View":
        """The ranges of Eigen et al. 2014. Neither paper gives one for contrast.

        Each span between two neighbouring `zooms` is as likely as any other.
        """
        return cls(
            np.interp(rng.random(), np.linspace(0, 1, len(zooms)), zooms),
            np.radians(rng.uniform(-5, 5)),
            rng.choice([-1, 1]),  # type: ignore[arg-type]
            *rng.uniform(-1, 1, 2),
            *rng.uniform(0.8, 1.2, 4),
        )

    @classmethod
    def fixed(cls, position: int, number: int, zooms: Sequence[float] = ZOOMS) -> "View":
        """View `number` of a stored frame: the image, its mirror, then seeded random ones."""
        if number < 2:
            return cls(mirror=(-1) ** number)
        return cls.random(np.random.default_rng([position, number]), zooms)


def warp(frames: Maps, views: list[View], crop: tuple[int, int], grid: Grid | None = None) -> Maps:
    """Look at a batch of frames through a `crop`-sized window each, sampled on `grid`.

    The image comes back as floats in 0…255. Zooming stands for moving the scene `nearer`. What
    falls outside the frame is masked. `grid` defaults to every pixel of the window.
    """
    grid = grid or Grid(*crop)
    truth = {key: value for key, value in frames.items() if key not in ("image", "camera")}
    some_map = frames["image"] if "image" in frames else next(iter(truth.values()))
    size, device = some_map.shape[-2:], some_map.device
    zoom, angle, mirror, pan_x, pan_y, *colour = np.array(views, np.float64).T

    # Cell (x, y) of the grid shows the frame at origin + step · (x, y).
    cos, sin = np.cos(angle), np.sin(angle)
    turn = np.array([[cos * mirror, -sin], [sin * mirror, cos]]).transpose(2, 0, 1)
    frame_xy, crop_xy = np.array(size[::-1]), np.array(crop[::-1])
    centre = (frame_xy - 1) / 2 + np.c_[pan_x, pan_y] * (frame_xy - crop_xy / zoom[:, None]) / 2
    origin = centre + turn @ ([grid.left, grid.top] - (crop_xy - 1) / 2) / zoom[:, None]
    step = turn * grid.stride / zoom[:, None, None]

    def tensor(array: np.ndarray) -> Tensor:
        return send(torch.from_numpy(array.astype(np.float32)), device)

    def positions(origin: np.ndarray, step: np.ndarray) -> Tensor:
        """B×2×rows×columns of x and y."""
        start, delta = tensor(origin)[..., None, None], tensor(step)[..., None, None]
        columns = torch.arange(grid.columns, device=device)
        rows = torch.arange(grid.rows, device=device)[:, None]
        return (start + delta[:, :, 0] * columns) + delta[:, :, 1] * rows

    warped = {}
    if "image" in frames:
        where = positions((2 * origin + 1) / frame_xy - 1, 2 * step / frame_xy[:, None])
        padding = "reflection" if device.type == "mps" else "border"  # which MPS may lack
        image = F.grid_sample(
            frames["image"].float(), where.permute(0, 2, 3, 1), "bilinear", padding, False
        )
        warped["image"] = _recolour(image, tensor(np.array(colour).T))
    if truth:
        warped |= _nearest(truth, positions(origin + 0.5, step).floor_(), size)
    if "normals" in warped:
        change = np.zeros((len(views), 3, 3))
        change[:, :2, :2], change[:, 2, 2] = turn.transpose(0, 2, 1), 1
        normals = warped["normals"].float()
        warped["normals"] = (tensor(change) @ normals.flatten(2)).view_as(normals)
    if "camera" in frames:
        focal, principal = frames["camera"].split(2, 1)
        principal = tensor(np.linalg.inv(step)) @ (principal - tensor(origin))[..., None]
        focal = focal * tensor(zoom)[:, None] / grid.stride
        warped["camera"] = torch.cat([focal, principal[..., 0]], 1)
    return warped if (zoom == 1).all() else nearer(warped, tensor(zoom))


def nearer(maps: Maps, times: Tensor) -> Maps:
    """The scenes that give the same pictures through focal lengths so many `times` shorter.

    A picture cannot tell a long lens from a near scene. Depth shrinks while x and y stay, and
    normals follow the inverse transpose. `times` has a value for each image of the batch.
    """
    moved, one = dict(maps), torch.ones_like(times)
    if "depth" in maps:
        moved["depth"] = maps["depth"] / times[:, None, None]
    if "normals" in maps:
        moved["normals"] = unit(
            maps["normals"] * torch.stack([one, one, times], 1)[..., None, None]
        )
    if "camera" in maps:
        moved["camera"] = maps["camera"] / torch.stack([times, times, one, one], 1)
    return moved


def _recolour(image: Tensor, colour: Tensor) -> Tensor:
    contrast, gains = colour[:, :1, None, None], colour[:, 1:, None, None]
    grey = image.mean((1, 2, 3), keepdim=True)
    return image.mul_(contrast * gains).add_(grey * (1 - contrast) * gains).clamp_(0, 255)


def _nearest(maps: Maps, pixels: Tensor, size: torch.Size) -> Maps:
    x, y = pixels[:, 0].clamp(0, size[1] - 1), pixels[:, 1].clamp(0, size[0] - 1)
    inside = (x == pixels[:, 0]) & (y == pixels[:, 1])
    index = torch.add(x, y, alpha=size[1]).long().flatten(1)[:, None]
    sampled = {}
    for key, value in maps.items():
        flat = value.reshape(len(value), -1, size.numel())
        picked = flat.gather(2, index.expand(-1, flat.shape[1], -1))
        sampled[key] = picked.view(*value.shape[:-2], *inside.shape[1:])
        if key.endswith("_mask"):
            sampled[key] &= inside
        elif key == "labels":
            sampled[key].masked_fill_(~inside, VOID)
    return sampled
