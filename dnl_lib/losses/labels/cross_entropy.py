"""Eigen & Fergus, equation 3, on B×C×H×W logits, with optional class weights."""

import torch.nn.functional as F
from torch import Tensor

from dnl_lib.data.sample import VOID
from dnl_lib.losses import masked_mean

__all__ = ["cross_entropy_loss"]


def cross_entropy_loss(
    logits: Tensor, truth: Tensor, mask: Tensor, weights: Tensor | None = None
) -> Tensor:
    rows, classes = logits.permute(0, 2, 3, 1).flatten(0, 2), truth.where(mask, VOID).flatten()
    loss = F.cross_entropy(rows, classes, weights, ignore_index=VOID, reduction="none")
    return masked_mean(loss.view_as(truth), mask)
