"""Look at point clouds with no display, graphics driver or outside server."""

import json
import os
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from dnl_lib.geometry.camera import Camera
from dnl_lib.geometry.clouds import Cloud
from dnl_lib.geometry.projection import project

ROTATABLE_POINTS = 25_000


def import_open3d() -> Any:
    """Open3D is optional. Its own Jupyter viewer, which contacts public servers, stays off."""
    os.environ["OPEN3D_DISABLE_WEB_VISUALIZER"] = "true"
    import open3d

    return open3d


def to_open3d(cloud: Cloud) -> Any:
    """As an `open3d.t.geometry.PointCloud`."""
    arrays = {"positions": cloud.points, "normals": cloud.normals, "colors": cloud.colours / 255}
    open3d = import_open3d()
    tensors = {
        key: open3d.core.Tensor(np.array(value, np.float32)) for key, value in arrays.items()
    }
    return open3d.t.geometry.PointCloud(tensors)


def still(cloud: Cloud, pivot: np.ndarray, size: tuple[int, int], turn: float = 25) -> np.ndarray:
    """An H×W×3 picture of the cloud from `turn` degrees to one side of, and a little above, it."""
    turned = Rotation.from_euler("XY", [15, turn], degrees=True).apply(cloud.points - pivot)
    points = turned + np.array([0, 0, 1.45 * pivot[2]])
    order = np.argsort(points[:, 2])  # a pixel keeps the least value, so let that be a point's rank
    ranks = project(points[order].T, Camera.from_fov(55, size), size, np.arange(len(order)) + 1)
    return np.vstack([[255, 255, 255], cloud.colours[order]]).astype(np.uint8)[ranks.astype(int)]


class SideBySide:
    """Named clouds: rotatable in JupyterLab, and a still picture in any other viewer."""

    def __init__(self, **clouds: Cloud) -> None:
        self.clouds = clouds

    def picture(self) -> Image.Image:
        pivot = np.median(next(iter(self.clouds.values())).points, 0)
        panels = []
        for name, cloud in self.clouds.items():
            side = int(np.clip(np.sqrt(len(cloud.points) / 12), 1, 120))  # a point for every pixel
            panel = Image.fromarray(still(cloud, pivot, (3 * side, 4 * side))).resize((480, 360))
            ImageDraw.Draw(panel).text((8, 4), name, "black", font_size=16)
            panels.append(np.asarray(panel))
        return Image.fromarray(np.hstack(panels))

    def figure(self) -> Any:
        from plotly.subplots import make_subplots

        specs = [[{"type": "scene"}] * len(self.clouds)]
        titles = list(self.clouds)
        figure = make_subplots(
            1, len(titles), specs=specs, subplot_titles=titles, horizontal_spacing=0.01
        )
        for column, cloud in enumerate(self.clouds.values(), 1):
            chosen = np.random.default_rng(0).permutation(len(cloud.points))[:ROTATABLE_POINTS]
            x, y, z = cloud.points[chosen].astype(np.float32).T
            colours = [f"#{colour.tobytes().hex()}" for colour in cloud.colours[chosen]]
            marker = {"size": 2, "color": colours}
            figure.add_scatter3d(
                x=x, y=z, z=-y, mode="markers", marker=marker, hoverinfo="skip", row=1, col=column
            )
        axes = {
            f"{axis}axis_title": f"{name}, m" for axis, name in zip("xyz", ("right", "away", "up"))
        }
        figure.update_scenes(aspectmode="data", camera_eye={"x": 0.7, "y": -2.4, "z": 0.7}, **axes)
        return figure.update_layout(
            showlegend=False, height=480, margin={"l": 0, "r": 0, "t": 30, "b": 0}
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        self.picture().save(png := BytesIO(), "PNG")
        return {
            "application/vnd.plotly.v1+json": json.loads(self.figure().to_json()),
            "image/png": png.getvalue(),
        }
