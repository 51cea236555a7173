"""Differentiable normals from depth, as in Surface Normals in the Wild."""

import torch
import torch.nn.functional as F
from torch import Tensor


def rays(camera: Tensor, size: torch.Size) -> Tensor:
    """B×4 cameras (fx, fy, cx, cy) to B×3×H×W directions with z = 1."""
    fx, fy, cx, cy = camera[:, :, None, None].unbind(1)
    x = (torch.arange(size[-1], device=camera.device) - cx) / fx
    y = (torch.arange(size[-2], device=camera.device)[:, None] - cy) / fy
    return torch.stack(torch.broadcast_tensors(x, y, torch.ones_like(fx)), 1)


def unit(vectors: Tensor, softening: float = 1e-20) -> Tensor:
    """Normalise B×3×H×W vectors. A zero vector stays zero, with a finite gradient."""
    return vectors * (vectors.square().sum(1, keepdim=True) + softening).rsqrt()


def difference_normals(depth: Tensor, camera: Tensor) -> Tensor:
    """B×H×W depth to B×3×H×W unit normals facing the camera, from each pixel's four neighbours.

    The outermost pixels repeat their inner neighbours.
    """
    points = depth[:, None] * rays(camera, depth.shape)
    down = points[..., 2:, 1:-1] - points[..., :-2, 1:-1]
    right = points[..., 1:-1, 2:] - points[..., 1:-1, :-2]
    return F.pad(unit(torch.linalg.cross(down, right, dim=1)), (1, 1, 1, 1), mode="replicate")
