"""Grids of pictures for notebooks, each with its key, and a widget to choose among them."""

from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dnl_lib import colours
from dnl_lib.data.sample import VOID
from dnl_lib.geometry.camera import Camera

WIDTH, DOTS = 10, 100  # inches, and dots to the inch
LEGEND_COLUMNS = 7


class Scaled(NamedTuple):
    """H×W values, to be drawn over a colour bar. NaN is grey."""

    values: np.ndarray
    unit: str = ""  # with none, the bar runs from "near" to "far"
    limits: tuple[float, float] | None = None  # by default, its own
    colour_map: str = colours.DEPTH_MAP


class Labelled(NamedTuple):
    labels: np.ndarray  # H×W, from 0
    names: Sequence[str]


class Facing(NamedTuple):
    normals: np.ndarray  # H×W×3. NaN is grey


Panel = np.ndarray | Scaled | Labelled | Facing | str  # H×W×3 pixels; or why there is nothing


class Picture:
    """A figure that a notebook stores as a JPEG, which keeps photos small."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure

    def _repr_jpeg_(self) -> bytes:
        self.figure.savefig(file := BytesIO(), format="jpeg", dpi=DOTS, pil_kwargs={"quality": 82})
        return file.getvalue()

    def __repr__(self) -> str:
        return f"<Picture: {self.figure.get_suptitle()}>"


def show(rows: Sequence[dict[str, Panel]], title: str = "") -> Picture:
    """Rows of titled panels. A title that repeats the one above it is left out."""
    across = min(WIDTH / len(rows[0]), 3.3)
    firsts = [next(iter(row.values())) for row in rows]
    shapes = [np.shape(first[0] if isinstance(first, tuple) else first) for first in firsts]
    bars = [any(isinstance(panel, Scaled) for panel in row.values()) for row in rows]
    heights = [across * height / width for height, width, *_ in shapes]
    titles = [index == 0 or [*row] != [*rows[index - 1]] for index, row in enumerate(rows)]
    spare = 0.4 * sum(bars) + 0.35 * sum(titles) + 0.25 * len(title.splitlines()) + 0.1
    figure = Figure((max(across * len(rows[0]), 7), sum(heights) + spare), layout="constrained")
    axes = figure.subplots(len(rows), len(rows[0]), squeeze=False, height_ratios=heights)
    key: dict[str, np.ndarray] = {}
    for line, row, titled, height in zip(axes, rows, titles, heights):
        for axis, (name, panel) in zip(line, row.items()):
            key |= _draw(axis, panel)
            axis.set_title(name.replace(", ", ",\n", len(name) > 12 * across) * titled, fontsize=9)
            axis.set(xticks=[], yticks=[], frame_on=not isinstance(panel, str))
            axis.set_box_aspect(height / across if isinstance(panel, str) else None)
            axis.spines[:].set(color="lightgrey", linewidth=0.5)  # or a white panel would vanish
    if key:
        swatches = [Patch(color=tuple(paint / 255), label=name) for name, paint in key.items()]
        columns = round(LEGEND_COLUMNS * figure.get_figwidth() / WIDTH)
        figure.set_figheight(figure.get_figheight() + 0.2 * (len(key) // columns + 1) + 0.1)
        figure.legend(
            handles=swatches, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )
    figure.suptitle(title, fontsize=10)
    return Picture(figure)


def _draw(axis: Any, panel: Panel) -> dict[str, np.ndarray]:
    """Returns the legend's entries that the panel needs."""
    if isinstance(panel, str):
        axis.text(0.5, 0.5, panel, ha="center", va="center", color="grey", fontsize=9)
    elif isinstance(panel, Scaled):
        low, high = panel.limits or np.nanpercentile(panel.values, [1, 99])
        pixels = colours.scalar_colours(panel.values, low, high, panel.colour_map)
        axis.imshow(np.where(np.isnan(panel.values)[..., None], colours.NOTHING, pixels))
        scale = ScalarMappable(Normalize(low, high), panel.colour_map)
        place = axis.inset_axes((0.1, -0.07, 0.8, 0.04))
        bar = axis.figure.colorbar(scale, place, orientation="horizontal")
        ticks = np.linspace(low, high, 3)
        words = [f"{tick:.{2 + (high >= 10)}g}{panel.unit}" for tick in ticks]
        bar.set_ticks(ticks, labels=words if panel.unit else ["near", "relative", "far"], size=8)
    elif isinstance(panel, Facing):
        pixels = colours.normal_colours(np.nan_to_num(panel.normals))
        axis.imshow(np.where(np.isnan(panel.normals), colours.NOTHING, pixels))
        paints = colours.normal_colours(np.array([*colours.FACING.values()]))
        return {f"faces {way}": paint for way, paint in zip(colours.FACING, paints)}
    elif isinstance(panel, Labelled):
        axis.imshow(colours.label_colours(panel.labels), interpolation="nearest")
        counts = np.bincount(panel.labels.ravel())
        return {
            "unlabelled" if label == VOID else panel.names[label]: colours.label_colours(label)
            for label in np.flatnonzero(counts > panel.labels.size / 250).tolist()
        }
    else:
        axis.imshow(panel)
    return {}


class choose:
    """Menus for a function's arguments, over its picture. With no kernel, the first picture."""

    def __init__(self, draw: Callable[..., Picture], **options: Sequence[Any]) -> None:
        import ipywidgets

        self.menus = {
            name: ipywidgets.Dropdown(options=[*values], description=name.rstrip("_"))
            for name, values in options.items()
        }
        self.draw, self.image = draw, ipywidgets.Image(format="jpeg")
        for menu in self.menus.values():
            menu.observe(self._redraw, "value")
        self._redraw()
        self.widget = ipywidgets.VBox([ipywidgets.HBox([*self.menus.values()]), self.image])

    def _redraw(self, _: object = None) -> None:
        chosen = {name: menu.value for name, menu in self.menus.items()}
        self.image.value = self.draw(**chosen)._repr_jpeg_()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        still = {"image/jpeg": bytes(self.image.value), "text/plain": "<Picture, with menus>"}
        return dict(self.widget._repr_mimebundle_()) | still


def draw_normal(axis: Any, pixel: Sequence[float], normal: np.ndarray, camera: Camera) -> None:
    """Draw a unit normal as an arrow on its tangent plane, at the pixel (x, y) of a panel."""
    centre = np.array([(pixel[0] - camera.cx) / camera.fx, (pixel[1] - camera.cy) / camera.fy, 1])
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    along = np.cross(normal, across)

    def projected(offsets: np.ndarray) -> np.ndarray:
        points = centre + 0.05 * offsets
        return points[:, :2] / points[:, 2:] * camera[:2] + camera[2:]

    axis.autoscale(False)
    for step in np.linspace(-1, 1, 5):
        for u, v in ((across, along), (along, across)):
            axis.plot(*projected(step * u + np.array([-v, v])).T, color="lime", linewidth=0.7)
    tail, tip = projected(np.array([0 * normal, 2.5 * normal]))
    arrow = {"color": "red", "width": 1, "headwidth": 5, "headlength": 5}
    axis.annotate("", tuple(tip), tuple(tail), arrowprops=arrow)
