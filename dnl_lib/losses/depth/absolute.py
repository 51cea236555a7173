"""Equation 1 with absolute values for squares, which blurs edges less. Not from the papers."""

from torch import Tensor

from dnl_lib.losses import masked_mean
from dnl_lib.losses.depth.eigen import gradient_term, log_difference

__all__ = ["absolute_loss"]


def absolute_loss(depth: Tensor, truth: Tensor, mask: Tensor, gradient_weight: float = 1) -> Tensor:
    d = log_difference(depth, truth, mask)
    shape = d - masked_mean(d, mask)[:, None, None]
    data = masked_mean(d.abs() + shape.abs(), mask) / 2
    return data + gradient_weight * gradient_term(d, mask, Tensor.abs)
