"""Where a network's outputs lie in its input."""

from typing import NamedTuple


class Grid(NamedTuple):
    """Cell (i, j) is centred on pixel (top + i·stride, left + j·stride)."""

    rows: int
    columns: int
    stride: float = 1
    top: float = 0
    left: float = 0

    def shifted(self, down: float, right: float) -> "Grid":
        return self._replace(top=self.top + down, left=self.left + right)
