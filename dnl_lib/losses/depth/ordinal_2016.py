"""Chen et al. 2016: no logarithm and no margin, so ordered pairs are pushed apart for ever."""

import torch.nn.functional as F
from torch import Tensor

from dnl_lib.data.sparse import NO_PAIR
from dnl_lib.losses import masked_mean
from dnl_lib.losses.depth.ordinal import pair_gaps

__all__ = ["ordinal_2016_loss"]
DEPTH_KIND = "signed"  # only differences matter, so depth may drift below zero


def ordinal_2016_loss(depth: Tensor, pairs: Tensor) -> Tensor:
    gap, relation = pair_gaps(depth, pairs)
    loss = F.softplus(-relation * gap).where(relation != 0, gap.square())
    return masked_mean(loss, relation != NO_PAIR)
