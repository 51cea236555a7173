"""The losses of both papers.

Each returns one value per image, so a batch may be split over processes or accumulation steps
without changing its gradient. Depth is B×H×W, normals B×3×H×W and masks B×H×W. Whatever lies under
a mask has no effect, and an image with no valid pixel gives zero.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from dnl_lib.data.frames import Maps
from dnl_lib.data.sample import VOID
from dnl_lib.data.sparse import NO_PAIR
from dnl_lib.geometry.normals import difference_normals, rays
from dnl_lib.settings import Settings


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).flatten(1).sum(1) / mask.flatten(1).sum(1).clamp(min=1)


def depth_loss(depth: Tensor, truth: Tensor, mask: Tensor, gradient_weight: float = 1) -> Tensor:
    """Eigen & Fergus, equation 1, on the difference d of log depths."""
    d = _log_difference(depth, truth, mask)
    data = masked_mean(d.square(), mask) - masked_mean(d, mask).square() / 2
    return data + gradient_weight * _gradient_term(d, mask, torch.square)


def absolute_depth_loss(
    depth: Tensor, truth: Tensor, mask: Tensor, gradient_weight: float
) -> Tensor:
    """Equation 1 with absolute values for squares, which blurs edges less. Ours."""
    d = _log_difference(depth, truth, mask)
    shape = d - masked_mean(d, mask)[:, None, None]
    data = masked_mean(d.abs() + shape.abs(), mask) / 2
    return data + gradient_weight * _gradient_term(d, mask, torch.abs)


def _log_difference(depth: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    return depth.where(mask, 1).clamp(min=1e-6).log() - truth.where(mask, 1).log()


def _gradient_term(d: Tensor, mask: Tensor, penalty: Callable[[Tensor], Tensor]) -> Tensor:
    """Differences count only where both of their pixels are valid."""
    down = masked_mean(penalty(d.diff(dim=1)), mask[:, 1:] & mask[:, :-1])
    return down + masked_mean(penalty(d.diff(dim=2)), mask[:, :, 1:] & mask[:, :, :-1])


def normals_loss(normals: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Eigen & Fergus, equation 2: minus the mean cosine."""
    return -masked_mean((normals * truth.where(mask[:, None], 0)).sum(1), mask)


def chord_loss(normals: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """The distance between unit normals: nearly their angle, with a slope that stays finite."""
    squared = (normals - truth.where(mask[:, None], 0)).square().sum(1)
    return masked_mean((squared + 1e-4).sqrt(), mask)


def labels_loss(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """Eigen & Fergus, equation 3, on B×C×H×W logits, with optional class weights."""
    rows = logits.permute(0, 2, 3, 1).flatten(0, 2)
    loss = F.cross_entropy(
        rows, labels.flatten().long(), weights, ignore_index=VOID, reduction="none"
    )
    return masked_mean(loss.view_as(labels), labels != VOID)


def median_frequency_weights(counts: Tensor) -> Tensor:
    """Section 6.3.2's class weights, from images × classes pixel counts. Absent classes get 0."""
    counts = counts.double()
    frequency = counts.sum(0) / ((counts > 0) * counts.sum(1, keepdim=True)).sum(0)
    return (frequency.nanquantile(0.5) / frequency).nan_to_num(0).float()


def ordinal_loss(depth: Tensor, pairs: Tensor, margin: float) -> Tensor:
    """The poster's ψ on B×K×5 pairs, as its authors' code has it: on log depth, with a margin."""
    gap, relation = _pair_gaps(depth.clamp(min=1e-6).log(), pairs)
    ordered = F.softplus(-(relation * gap).clamp(max=margin))
    level = gap.square().clamp(min=margin**2)
    return masked_mean(ordered.where(relation != 0, level), relation != NO_PAIR)


def ordinal_loss_2016(depth: Tensor, pairs: Tensor) -> Tensor:
    """Chen et al. 2016: no logarithm and no margin, so ordered pairs are pushed apart for ever."""
    gap, relation = _pair_gaps(depth, pairs)
    loss = F.softplus(-relation * gap).where(relation != 0, gap.square())
    return masked_mean(loss, relation != NO_PAIR)


def _pair_gaps(values: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    y_a, x_a, y_b, x_b, relation = pairs.long().unbind(-1)
    flat, width = values.flatten(1), values.shape[-1]
    return flat.gather(1, y_a * width + x_a) - flat.gather(1, y_b * width + x_b), relation


def angle_based_loss(depth: Tensor, truth: Tensor, mask: Tensor, camera: Tensor) -> Tensor:
    """The poster's first φ: minus the cosine between the true normal and that of the depth."""
    inner = (..., slice(1, -1), slice(1, -1))
    return normals_loss(difference_normals(depth, camera)[inner], truth[inner], mask[inner])


def depth_based_loss(depth: Tensor, truth: Tensor, mask: Tensor, camera: Tensor) -> Tensor:
    """The poster's second φ, as its authors' code has it.

    The true plane through one neighbour predicts the opposite neighbour's depth ẑ, at a cost of
    ((ẑ − z) / (ẑ + z))². With q = z ⟨n, ray⟩ that is ((q₁ − q₂) / (q₁ + q₂))². We divide by
    |q₁| + |q₂|, which is the same unless the plane is edge-on, and there stays below 1.
    """
    normals = truth.where(mask[:, None], 0)[..., 1:-1, 1:-1]
    points = depth[:, None] * rays(camera, depth.shape)

    def mismatch(one: Tensor, opposite: Tensor) -> Tensor:
        q1, q2 = (normals * one).sum(1), (normals * opposite).sum(1)
        return ((q1 - q2) / (q1.abs() + q2.abs() + 1e-6)).square()

    vertical = mismatch(points[..., 2:, 1:-1], points[..., :-2, 1:-1])
    horizontal = mismatch(points[..., 1:-1, 2:], points[..., 1:-1, :-2])
    return masked_mean((vertical + horizontal) / 2, mask[:, 1:-1, 1:-1])


def run_loss(settings: Settings, outputs: Maps, truth: Maps, weights: Tensor | None) -> Tensor:
    """The weighted sum of every loss that the run asks for and the data can give."""
    terms = []
    if "depth" in outputs and "depth" in truth:
        depth = outputs["depth"]
        if settings.depth_loss == "ordinal":
            term = ordinal_loss(depth, truth["pairs"], settings.margin)
        elif settings.depth_loss == "ordinal_2016":
            term = ordinal_loss_2016(depth, truth["pairs"])
        else:
            dense = depth_loss if settings.depth_loss == "eigen" else absolute_depth_loss
            term = dense(depth, truth["depth"], truth["depth_mask"], settings.gradient_weight)
        terms.append(settings.depth_weight * term)
    if settings.normals_loss.endswith("_based"):
        based = angle_based_loss if settings.normals_loss == "angle_based" else depth_based_loss
        term = based(outputs["depth"], truth["normals"], truth["normals_mask"], truth["camera"])
        terms.append(settings.normals_weight * term)
    if "normals" in outputs:
        direct = chord_loss if settings.normals_loss == "chord" else normals_loss
        term = direct(outputs["normals"], truth["normals"], truth["normals_mask"])
        terms.append(settings.normals_weight * term)
    if "labels" in outputs:
        terms.append(labels_loss(outputs["labels"], truth["labels"], weights))
    return torch.stack(terms).sum(0)
