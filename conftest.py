"""Tests never use the network: those that need a pretrained trunk are skipped without it."""

import pytest
from huggingface_hub import try_to_load_from_cache

from dnl_lib.models.trunks import repository


def pytest_collection_modifyitems(items):
    for item in items:
        trunks = [mark.args[0] for mark in item.iter_markers("trunk")]
        for trunk in trunks + ["dinov2"] * (item.path.name == "15_your_photo.ipynb"):
            name = repository(trunk, 1)
            if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str):
                reason = f"needs `hf download {name} model.safetensors`"
                item.add_marker(pytest.mark.skip(reason=reason))
