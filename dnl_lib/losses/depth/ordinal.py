"""The poster's ψ on B×K×5 pairs, as its authors' code has it: on log depth, with a margin."""

import torch.nn.functional as F
from torch import Tensor

from dnl_lib.data.sparse import NO_PAIR
from dnl_lib.losses import masked_mean

__all__ = ["ordinal_loss"]


def ordinal_loss(depth: Tensor, pairs: Tensor, margin: float) -> Tensor:
    gap, relation = pair_gaps(depth.clamp(min=1e-6).log(), pairs)
    ordered = F.softplus(-(relation * gap).clamp(max=margin))
    level = gap.square().clamp(min=margin**2)
    return masked_mean(ordered.where(relation != 0, level), relation != NO_PAIR)


def pair_gaps(values: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """B×K of the value at A less that at B, and of the true relation."""
    y_a, x_a, y_b, x_b, relation = pairs.long().unbind(-1)
    flat, width = values.flatten(1), values.shape[-1]
    return flat.gather(1, y_a * width + x_a) - flat.gather(1, y_b * width + x_b), relation
