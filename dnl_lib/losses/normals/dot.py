"""Eigen & Fergus, equation 2: minus the mean cosine."""

from torch import Tensor

from dnl_lib.losses import masked_mean

__all__ = ["dot_loss"]


def dot_loss(normals: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    return -masked_mean((normals * truth.where(mask[:, None], 0)).sum(1), mask)
