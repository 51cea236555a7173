"""Stored samples as tensors at a network's working size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dnl_lib.geometry.camera import Camera

# One frame, or a batch of them. Keys are those of `Sample`; maps are H×W or 3×H×W.
Maps = dict[str, Tensor]


def frame_size(size: tuple[int, ...], frame: tuple[int, int] | int) -> tuple[int, int]:
    """The H×W that `frame` asks for: itself, or this shape with `frame` as its short side."""
    if isinstance(frame, tuple):
        return frame
    return round(size[0] * frame / min(size)), round(size[1] * frame / min(size))


def resize(maps: Maps, frame: tuple[int, int] | int) -> Maps:
    """Resize one frame. The image is filtered; ground truth is point-sampled, never blended."""
    old = tuple(maps["image"].shape[-2:])
    new = frame_size(old, frame)
    if old == new:
        return dict(maps)
    rows, columns = (((torch.arange(n) + 0.5) * o / n).long() for o, n in zip(old, new))
    resized = {}
    for key, value in maps.items():
        if key == "image":
            resized[key] = F.interpolate(value[None], new, mode="bicubic", antialias=True)[0]
        elif key == "camera":
            resized[key] = torch.tensor(Camera(*value.tolist()).resized(old, new))
        else:
            resized[key] = value.index_select(-2, rows)[..., columns]
    if "normals_mask" in maps and maps["normals_mask"].count_nonzero() == 1:
        # Point sampling would nearly always miss SNOW's one annotated pixel.
        y, x = maps["normals_mask"].nonzero()[0].tolist()
        resized["normals_mask"] = torch.zeros(new, dtype=torch.bool)
        resized["normals_mask"][
            (2 * y + 1) * new[0] // (2 * old[0]), (2 * x + 1) * new[1] // (2 * old[1])
        ] = True
        resized["normals"] = maps["normals"][:, y, x, None, None] * resized["normals_mask"]
    return resized


def cut(maps: Maps, top: int, left: int, size: tuple[int, int]) -> Maps:
    """An H×W window of a frame or batch."""
    window = {
        key: value[..., top : top + size[0], left : left + size[1]]
        for key, value in maps.items()
        if key not in ("camera", "pairs")
    }
    if "camera" in maps:
        window["camera"] = maps["camera"] - maps["camera"].new_tensor([0, 0, left, top])
    return window


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting where that is safe: on MPS the source may be freed."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def stack(frames: list[Maps]) -> Maps:
    return {key: torch.stack([frame[key] for frame in frames]) for key in frames[0]}
