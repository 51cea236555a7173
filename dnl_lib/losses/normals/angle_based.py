"""The poster's first φ: minus the cosine between the true normal and that of the depth."""

from torch import Tensor

from dnl_lib.geometry.normals import difference_normals
from dnl_lib.losses.normals.dot import dot_loss

__all__ = ["angle_based_loss"]


def angle_based_loss(depth: Tensor, truth: Tensor, mask: Tensor, camera: Tensor) -> Tensor:
    inner = (..., slice(1, -1), slice(1, -1))
    return dot_loss(difference_normals(depth, camera)[inner], truth[inner], mask[inner])
