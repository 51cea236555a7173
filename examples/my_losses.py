"""A loss of one's own: `depth_loss: examples.my_losses.berhu`."""

import torch
from torch import Tensor

from dnl_lib.losses import masked_mean


def berhu(depth: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Reverse Huber: absolute up to a fifth of each image's largest error, and squared beyond."""
    error = (depth - truth).where(mask, 0).abs()
    knee = 0.2 * error.detach().amax((1, 2), keepdim=True) + 1e-6
    return masked_mean(torch.where(error <= knee, error, (error**2 + knee**2) / (2 * knee)), mask)
