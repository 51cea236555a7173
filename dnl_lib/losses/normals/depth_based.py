"""The poster's second φ, as its authors' code has it.

The true plane through one neighbour predicts the opposite neighbour's depth ẑ, at a cost of
((ẑ − z) / (ẑ + z))². With q = z ⟨n, ray⟩ that is ((q₁ − q₂) / (q₁ + q₂))². We divide by
|q₁| + |q₂|, which is the same unless the plane is edge-on, and there stays below 1.
"""

from torch import Tensor

from dnl_lib.geometry.normals import rays
from dnl_lib.losses import masked_mean

__all__ = ["depth_based_loss"]


def depth_based_loss(depth: Tensor, truth: Tensor, mask: Tensor, camera: Tensor) -> Tensor:
    normals = truth.where(mask[:, None], 0)[..., 1:-1, 1:-1]
    points = depth[:, None] * rays(camera, depth.shape)

    def mismatch(one: Tensor, opposite: Tensor) -> Tensor:
        q1, q2 = (normals * one).sum(1), (normals * opposite).sum(1)
        return ((q1 - q2) / (q1.abs() + q2.abs() + 1e-6)).square()

    vertical = mismatch(points[..., 2:, 1:-1], points[..., :-2, 1:-1])
    horizontal = mismatch(points[..., 1:-1, 2:], points[..., 1:-1, :-2])
    return masked_mean((vertical + horizontal) / 2, mask[:, 1:-1, 1:-1])
