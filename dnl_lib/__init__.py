"""Depth, surface normals and semantic labels from one image."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dnl_lib.geometry.plane_fit import normals_from_depth
    from dnl_lib.prediction.predictor import predict

__all__ = ["DnlError", "normals_from_depth", "predict"]

_HOMES = {"normals_from_depth": "geometry.plane_fit", "predict": "prediction.predictor"}


class DnlError(ValueError):
    """A problem that the user can mend; the message says what and where."""


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dnl --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
