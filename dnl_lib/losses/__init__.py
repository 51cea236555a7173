"""The losses of both papers, one to a file.

Each returns one value per image, so a batch may be split over processes or accumulation steps
without changing its gradient. Depth is B×H×W, normals B×3×H×W and masks B×H×W. Whatever lies under
a mask has no effect, and an image with no valid pixel gives zero.
"""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Each image's mean over its valid entries."""
    return values.where(mask, 0).flatten(1).sum(1) / mask.flatten(1).sum(1).clamp(min=1)
