"""Put a network's coarse outputs back over the part of the image that they describe."""

from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from torch import Tensor

from dnl_lib.data.frames import Maps
from dnl_lib.geometry.grid import Grid

FILL_REACH, FILL_SPACE, FILL_RANGE = 2, 2.0, 0.08  # cells, cells, and grey levels out of 1


@dataclass(frozen=True)
class Placed:
    """One image's outputs, each C×h×w, on a grid in the pixels of an H×W frame."""

    maps: Maps
    grid: Grid
    frame: tuple[float, float]

    def at(self, task: str, size: tuple[int, ...]) -> Tensor:
        """Bilinear interpolation to an H×W picture of the whole frame.

        Gives H×W depth, 3×H×W unit normals, or H×W labels of the likeliest class.
        """
        values = self.maps[task]
        rows, columns = self._taps(0, size[0]), self._taps(1, size[1])
        if task == "labels":
            scores = values.permute(1, 2, 0).contiguous().numpy()
            return torch.from_numpy(_likeliest(scores, scores.argmax(-1), rows, columns))
        values = torch.from_numpy(_interpolate(values.contiguous().numpy(), rows, columns))
        if task == "depth":
            return values[0]
        x, y, z = values
        return values.mul_((x * x).addcmul_(y, y).addcmul_(z, z).add_(1e-20).rsqrt_())

    def _taps(self, axis: int, count: int) -> "Taps":
        first, cells = (self.grid.top, self.grid.left)[axis], self.grid[axis]
        pixels = (np.arange(count) + 0.5) * self.frame[axis] / count - 0.5
        position = ((pixels - first) / self.grid.stride).clip(0, cells - 1)
        before = position.astype(np.uint32)
        return before, np.ceil(position).astype(np.uint32), (position - before).astype(np.float32)

    def filled(self, image: Tensor) -> "Placed":
        """Extend the grid to the frame's edges with a cross-bilateral filter, as section 6.1 does.

        Each new cell averages the known cells nearest to it, favouring those of its own grey level
        in the 3×H×W `image` of the frame.
        """
        grid, axes = self.grid, []
        for first, cells, side in zip((grid.top, grid.left), grid[:2], image.shape[-2:]):
            low, high = int((first + 0.5) // grid.stride), int((side - 0.5 - first) // grid.stride)
            index = np.arange(-low, max(high + 1, int(cells)))
            axes.append((index, np.rint(first + index * grid.stride).clip(0, side - 1).astype(int)))
        (rows, y), (columns, x) = axes
        if (len(rows), len(columns)) == grid[:2]:
            return self
        grey = image.numpy()[:, y][:, :, x].mean(0, np.float32) / 255
        maps = {
            task: torch.from_numpy(
                _cross_bilateral(
                    values.permute(1, 2, 0).contiguous().numpy(), grey, -rows[0], -columns[0]
                )
            ).permute(2, 0, 1)
            for task, values in self.maps.items()
        }
        wider = grid._replace(rows=len(rows), columns=len(columns))
        return Placed(
            maps, wider.shifted(rows[0] * grid.stride, columns[0] * grid.stride), self.frame
        )


Taps = tuple[np.ndarray, np.ndarray, np.ndarray]  # cell before, cell after, share of the latter


@njit(cache=True)
def _interpolate(values: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    result = np.empty((len(values), len(rows[0]), len(columns[0])), np.float32)
    wide = np.empty((values.shape[1], len(columns[0])), np.float32)
    for channel in range(len(values)):
        for y, line in enumerate(values[channel]):
            for x, (left, right, share) in enumerate(zip(*columns)):
                wide[y, x] = line[left] + (line[right] - line[left]) * share
        for y, (up, down, share) in enumerate(zip(*rows)):
            for x in range(wide.shape[1]):
                result[channel, y, x] = wide[up, x] + (wide[down, x] - wide[up, x]) * share
    return result


@njit(cache=True)
def _likeliest(scores: np.ndarray, best: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    """The arg max of interpolated h×w×C scores, without ever holding H×W×C of them."""
    labels = np.empty((len(rows[0]), len(columns[0])), np.uint8)
    mixed = np.empty(scores.shape[2], np.float32)
    for y, (up, down, v) in enumerate(zip(*rows)):
        for x, (left, right, u) in enumerate(zip(*columns)):
            label = best[up, left]
            # A class that wins at all four corners wins between them.
            if not label == best[up, right] == best[down, left] == best[down, right]:
                a, b = scores[up, left], scores[up, right]
                c, d = scores[down, left], scores[down, right]
                for k in range(len(mixed)):
                    mixed[k] = (a[k] + (b[k] - a[k]) * u) * (1 - v) + (c[k] + (d[k] - c[k]) * u) * v
                label = mixed.argmax()
            labels[y, x] = label
    return labels


@njit(cache=True)
def _cross_bilateral(known: np.ndarray, grey: np.ndarray, top: int, left: int) -> np.ndarray:
    rows, columns, channels = known.shape
    result = np.zeros((*grey.shape, channels), np.float32)
    for y, x in np.ndindex(grey.shape):
        row, column = min(max(y - top, 0), rows - 1), min(max(x - left, 0), columns - 1)
        reach = 0 if (row, column) == (y - top, x - left) else FILL_REACH
        total = 0.0
        for i in range(max(row - reach, 0), min(row + reach + 1, rows)):
            for j in range(max(column - reach, 0), min(column + reach + 1, columns)):
                apart = ((i - row) ** 2 + (j - column) ** 2) / FILL_SPACE**2
                unlike = ((grey[y, x] - grey[i + top, j + left]) / FILL_RANGE) ** 2
                weight = np.exp(-(apart + min(unlike, 50)) / 2)
                total += weight
                for c in range(channels):
                    result[y, x, c] += np.float32(weight) * known[i, j, c]
        for c in range(channels):
            result[y, x, c] /= total
    return result
