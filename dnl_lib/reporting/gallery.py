"""Pictures of test images and of what trained runs make of them."""

from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dnl_lib import colours
from dnl_lib.data.catalog import class_names
from dnl_lib.data.classes import label_lookup
from dnl_lib.data.sample import VOID
from dnl_lib.evaluation.inference import predict_split
from dnl_lib.geometry.camera import Camera
from dnl_lib.project import Project
from dnl_lib.training.caches import Split
from dnl_lib.training.checkpoints import load_model
from dnl_lib.training.trainer import train

Arrays = dict[str, np.ndarray]  # H×W or H×W×3 maps, by the names of `Sample`


def show(rows: Sequence[dict[str, np.ndarray]], title: str = "") -> Figure:
    """Rows of H×W×3 pictures, with the first row's keys as column titles."""
    shapes = [next(iter(row.values())).shape for row in rows]
    across = min(12 / len(rows[0]), 3.6)
    heights = [across * shape[0] / shape[1] for shape in shapes]
    size = across * len(rows[0]), sum(heights) + 0.35 + 0.35 * bool(title)
    figure = pyplot.figure(figsize=size, layout="constrained")
    axes = figure.subplots(len(rows), len(rows[0]), squeeze=False, height_ratios=heights)
    for line, row in zip(axes, rows):
        for axis, picture in zip(line, row.values()):
            axis.imshow(picture)
            axis.set_axis_off()
    for axis, name in zip(axes[0], rows[0]):
        axis.set_title(name, fontsize=10)
    figure.suptitle(title)
    pyplot.close(figure)  # a notebook shows the returned figure, once
    return figure


def draw_normal(
    figure: Figure, panel: int, pixel: Sequence[float], normal: np.ndarray, camera: Camera
) -> None:
    """Draw a unit normal as an arrow on its tangent plane, at the pixel (x, y) of one panel."""
    centre = np.array([(pixel[0] - camera.cx) / camera.fx, (pixel[1] - camera.cy) / camera.fy, 1])
    across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    across /= np.linalg.norm(across)
    along, axis = np.cross(normal, across), figure.axes[panel]

    def projected(offsets: np.ndarray) -> np.ndarray:
        points = centre + 0.1 * offsets
        return points[:, :2] / points[:, 2:] * camera[:2] + camera[2:]

    axis.autoscale(False)
    for step in np.linspace(-1, 1, 5):
        for u, v in ((across, along), (along, across)):
            axis.plot(*projected(step * u + np.array([-v, v])).T, color="lime", linewidth=1)
    tail, tip = projected(np.array([0 * normal, 2 * normal]))
    axis.annotate(
        "",
        tuple(tip),
        tuple(tail),
        arrowprops={"color": "red", "width": 1.5, "headwidth": 7, "headlength": 7},
    )


class Gallery:
    """Examples from one profile. For runs that it has off, the demo profile stands in.

    Demo runs take seconds, and are trained here if they are missing.
    """

    def __init__(self, profile: str, count: int = 3) -> None:
        self.project, self.count = Project(profile), count

    def _project(self, runs: Sequence[str]) -> Project:
        off = any(self.project.runs[run].off for run in runs)
        return Project("demo") if off else self.project

    def examples(self, *runs: str) -> tuple[list[Arrays], dict[str, list[Arrays]], str]:
        """Evenly spaced test images' truth, each run's predictions, and what the data are."""
        names = [run.replace("{probe}", self.project.profile.probe_trunk) for run in runs]
        project, predictions = self._project(names), {}
        with redirect_stderr(StringIO()):  # no progress bars in the page
            for key, name in zip(runs, names):
                network = load_model(train(project, run := project.run(name)))
                split = Split(project, run, "test")
                chosen = [(2 * k + 1) * len(split) // (2 * self.count) for k in range(self.count)]
                truths = [
                    {k: _channels_last(v.numpy()) for k, v in split.truth(i).items()}
                    for i in chosen
                ]
                predictions[key] = [
                    {
                        task: _channels_last(placed.at(task, truth["image"].shape[:2]).numpy())
                        for task in placed.maps
                    }
                    for (_, placed), truth in zip(predict_split(network, split, chosen), truths)
                ]
        data = "Generated rooms" if project.profile.generated else f"{split.dataset} test images"
        return truths, predictions, f"{data}, {project.name} profile"

    def compare(self, task: str, runs: dict[str, str], classes: int = 40) -> Figure:
        """A row for each image: the photo, each titled run's map of `task`, and the truth."""
        truths, predictions, title = self.examples(*runs.values())
        rows, seen = [], set()
        for index, truth in enumerate(truths):
            maps = {name: predictions[run][index][task] for name, run in runs.items()}
            kind = task.removesuffix("_from_depth")
            maps["Ground truth"] = (
                label_lookup(classes)[truth[kind]] if kind == "labels" else truth[kind]
            )
            paint = {
                "depth": colours.depth_colours,
                "normals": colours.normal_colours,
                "labels": colours.label_colours,
            }
            pictures = {name: paint[kind](values) for name, values in maps.items()}  # type: ignore[operator]
            if kind == "labels":
                seen |= {
                    c
                    for m in maps.values()
                    for c in np.flatnonzero(np.bincount(m.ravel()) > m.size / 200)
                }
            else:
                mask = truth[f"{kind}_mask"]
                if kind == "depth":
                    pictures["Ground truth"] = colours.depth_colours(
                        truth["depth"], tuple(np.percentile(truth["depth"][mask], [1, 99]))
                    )
                pictures["Ground truth"][~mask] = 200
            rows.append({"Image": truth["image"]} | pictures)
        figure = show(
            rows, title + ("; each depth map has its own colour range" if task == "depth" else "")
        )
        if labels := sorted(seen - {VOID}):
            swatches = [
                Patch(
                    color=tuple(colours.label_colours(np.array(c)) / 255),
                    label=class_names(classes)[c],
                )
                for c in labels
            ]
            figure.set_figheight(figure.get_figheight() + 0.3 * (len(labels) // 8 + 1))
            figure.legend(handles=swatches, loc="outside lower center", ncols=8, frameon=False)
        return figure

    def point_normals(self, runs: dict[str, tuple[str, str]]) -> Figure:
        """SNOW's annotated point, with each titled (run, output)'s normal and the true one."""
        truths, predictions, title = self.examples(*dict.fromkeys(run for run, _ in runs.values()))
        figure = show(
            [dict.fromkeys([*runs, "Annotation"], truth["image"]) for truth in truths], title
        )
        for index, truth in enumerate(truths):
            [(y, x)], camera = np.argwhere(truth["normals_mask"]), Camera(*truth["camera"])
            maps = [
                *(predictions[run][index][task] for run, task in runs.values()),
                truth["normals"],
            ]
            for panel, normals in enumerate(maps, index * len(maps)):
                draw_normal(figure, panel, (x, y), normals[y, x].astype(float), camera)
        return figure


def _channels_last(array: np.ndarray) -> np.ndarray:
    return array.transpose(1, 2, 0) if array.ndim == 3 else array
