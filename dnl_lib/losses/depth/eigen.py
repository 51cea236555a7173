"""Eigen & Fergus, equation 1, on the difference d of log depths."""

from collections.abc import Callable

import torch
from torch import Tensor

from dnl_lib.losses import masked_mean

__all__ = ["eigen_loss"]


def eigen_loss(depth: Tensor, truth: Tensor, mask: Tensor, gradient_weight: float = 1) -> Tensor:
    d = log_difference(depth, truth, mask)
    data = masked_mean(d.square(), mask) - masked_mean(d, mask).square() / 2
    return data + gradient_weight * gradient_term(d, mask, torch.square)


def log_difference(depth: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    return depth.where(mask, 1).clamp(min=1e-6).log() - truth.where(mask, 1).log()


def gradient_term(d: Tensor, mask: Tensor, penalty: Callable[[Tensor], Tensor]) -> Tensor:
    """Differences count only where both of their pixels are valid."""
    down = masked_mean(penalty(d.diff(dim=1)), mask[:, 1:] & mask[:, :-1])
    return down + masked_mean(penalty(d.diff(dim=2)), mask[:, :, 1:] & mask[:, :, :-1])
