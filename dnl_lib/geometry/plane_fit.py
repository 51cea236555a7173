"""Ground-truth normals by the local plane fit of Silberman et al. 2012.

`plain_normal` is the method. The rest computes the same thing several hundred times faster.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

from dnl_lib.errors import DnlError
from dnl_lib.geometry.camera import Camera

OFFSETS = (-9, -6, -3, -1, 0, 1, 3, 6, 9)
REACH = 9
DEPTH_TOLERANCE = 0.05  # neighbours further than this share of the depth are another surface


def plain_normal(points: np.ndarray, row: int, column: int) -> np.ndarray:
    """The unit normal at one pixel of H×W×3 points, at least 9 pixels from the border."""
    centre = points[row, column]
    window = points[np.add(row, OFFSETS)][:, np.add(column, OFFSETS)].reshape(-1, 3)
    near = window[np.abs(window[:, 2] - centre[2]) < DEPTH_TOLERANCE * centre[2]]
    rows = np.c_[near, np.ones(len(near))]  # a plane is the (a, b, c, d) most nearly ⟂ to them all
    normal = np.linalg.eigh(rows.T @ rows).eigenvectors[:3, 0]
    return normal / np.linalg.norm(normal) * -np.sign(normal @ centre)


def normals_from_depth(
    depth: np.ndarray, intrinsics: tuple[float, float, float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a plane around each pixel.

    depth: H×W z in metres; zero, negative and non-finite values are missing.
    intrinsics: fx, fy, cx, cy in pixels.
    Returns H×W×3 unit normals facing the camera (x right, y down, z forward; a wall ahead is
    (0, 0, −1)) and an H×W mask of where a plane was found. Elsewhere normals are zero.
    """
    depth = np.asarray(depth, np.float32)
    if depth.ndim != 2:
        raise DnlError(f"depth must be H×W, not {depth.shape}")
    if len(intrinsics) != 4 or not np.isfinite(intrinsics).all() or min(intrinsics[:2]) <= 0:
        raise DnlError(f"intrinsics must be fx, fy, cx, cy with fx, fy > 0, not {intrinsics}")
    camera = Camera(*map(float, intrinsics))
    z = np.pad(np.where((depth > 0) & (depth < np.inf), depth, np.float32(0)), REACH)
    ray_x = (np.arange(z.shape[1]) - REACH - camera.cx) / camera.fx
    ray_y = (np.arange(z.shape[0]) - REACH - camera.cy) / camera.fy
    normals, mask = np.empty((*depth.shape, 3), np.float32), np.empty(depth.shape, bool)
    x, y = z * ray_x.astype(np.float32), z * ray_y.astype(np.float32)[:, None]
    # Threads of our own: numba's would reset torch's count, and kill workers forked later.
    threads = min(thread_count(), 1 + depth.size // 50_000)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda first: _fit(x, y, z, normals, mask, first, threads), range(threads)))
    return normals, mask


def thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else os.cpu_count() or 1


@njit(nogil=True, cache=True)
def _fit(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    out: np.ndarray,
    mask: np.ndarray,
    first: int,
    step: int,
) -> None:
    """Fill every `step`-th row from `first` on."""
    width = mask.shape[1]
    for row in range(first, mask.shape[0], step):
        middle = row + REACH
        x0, y0, z0 = x[middle, REACH:], y[middle, REACH:], z[middle, REACH:]
        normals = np.empty((3, BLOCK), np.float32)
        for start in range(0, width, BLOCK):
            count = min(BLOCK, width - start)
            sums = np.zeros(10 * BLOCK, np.float32)
            centre = x0[start:], y0[start:], z0[start:]
            for offset in OFFSETS:
                line = middle + offset
                _add_line(x[line, start:], y[line, start:], z[line, start:], centre, sums, count)
            _solve(sums, centre, normals, count)
            for i in range(count):
                for axis in range(3):
                    out[row, start + i, axis] = normals[axis, i]
                mask[row, start + i] = (
                    normals[0, i] != 0 or normals[1, i] != 0 or normals[2, i] != 0
                )


BLOCK = 128  # pixels whose sums are kept together; a constant stride lets LLVM vectorise
_kernel = njit(cache=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
Lines = tuple[np.ndarray, np.ndarray, np.ndarray]
Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]


@_kernel
def _add_line(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, centre: Lines, sums: np.ndarray, count: int
) -> None:
    """Add one line of each window to its moments, taken about the centre so that float32 does."""
    xs, ys, zs = centre
    for i in range(count):
        x0, y0, z0 = xs[i], ys[i], zs[i]
        limit = np.float32(DEPTH_TOLERANCE) * z0
        n = sx = sy = sz = xx = xy = xz = yy = yz = zz = np.float32(0)
        for k in range(len(OFFSETS)):
            j = np.uint64(i + REACH + OFFSETS[k])
            keep = np.float32(abs(z[j] - z0) < limit)
            dx, dy, dz = (x[j] - x0) * keep, (y[j] - y0) * keep, (z[j] - z0) * keep
            n, sx, sy, sz = n + keep, sx + dx, sy + dy, sz + dz
            xx, xy, xz = xx + dx * dx, xy + dx * dy, xz + dx * dz
            yy, yz, zz = yy + dy * dy, yz + dy * dz, zz + dz * dz
        moments = (n, sx, sy, sz, xx, xy, xz, yy, yz, zz)
        for k in range(10):
            sums[k * BLOCK + i] += moments[k]


@njit(inline="always")
def _times(matrix: Matrix, v: Vector) -> Vector:
    (a, b, c), (d, e, f), (g, h, i) = matrix
    x, y, z = v
    return a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z


@njit(inline="always")
def _squared(matrix: Matrix) -> Matrix:
    (a, b, c), (d, e, f), (g, h, i) = matrix
    transposed = (a, d, g), (b, e, h), (c, f, i)
    return (
        _times(transposed, (a, b, c)),
        _times(transposed, (d, e, f)),
        _times(transposed, (g, h, i)),
    )


@_kernel
def _solve(sums: np.ndarray, centre: Lines, normals: np.ndarray, count: int) -> None:
    """With C and μ the window's covariance and mean, the plain normal very nearly solves
    C n = λ (I + μ μᵀ) n. Inverse iteration does that in straight-line code that vectorises.
    """
    xs, ys, zs = centre
    for i in range(count):
        share = 1 / np.float64(sums[i])
        x, y, z = sums[BLOCK + i] * share, sums[2 * BLOCK + i] * share, sums[3 * BLOCK + i] * share
        xx, xy = sums[4 * BLOCK + i] * share - x * x, sums[5 * BLOCK + i] * share - x * y
        xz, yy = sums[6 * BLOCK + i] * share - x * z, sums[7 * BLOCK + i] * share - y * y
        yz, zz = sums[8 * BLOCK + i] * share - y * z, sums[9 * BLOCK + i] * share - z * z
        x0, y0, z0 = xs[i], ys[i], zs[i]
        mx, my, mz = x + x0, y + y0, z + z0

        # The adjugate stands in for C⁻¹, and exists on an exact plane too.
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        spans_plane = a + d + f > 1e-6 * (xx + yy + zz) ** 2
        px, py, pz = a * mx + b * my + c * mz, b * mx + d * my + e * mz, c * mx + e * my + f * mz
        scale = 1 / (a + d + f + px * mx + py * my + pz * mz)
        step = (
            ((a + px * mx) * scale, (b + px * my) * scale, (c + px * mz) * scale),
            ((b + py * mx) * scale, (d + py * my) * scale, (e + py * mz) * scale),
            ((c + pz * mx) * scale, (e + pz * my) * scale, (f + pz * mz) * scale),
        )
        nx, ny, nz = _times(_squared(_squared(_squared(_squared(step)))), (px, py, pz))  # 16 steps

        length = np.sqrt(nx * nx + ny * ny + nz * nz)
        found = (sums[i] >= 3) & spans_plane & (length > 0)
        facing = (-1 if nx * x0 + ny * y0 + nz * z0 > 0 else 1) / length
        normals[0, i] = nx * facing if found else 0
        normals[1, i] = ny * facing if found else 0
        normals[2, i] = nz * facing if found else 0
