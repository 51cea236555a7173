"""Tests never use the network: those that need a pretrained trunk are skipped without it."""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # bit-exact tests need a fixed number

import pytest
import torch
from huggingface_hub import try_to_load_from_cache

from dnl_lib.models.trunks import dinov2, vgg
from examples import my_trunks

PINS = {"vgg": vgg.WEIGHTS[1], "dinov2": dinov2.WEIGHTS[1], "resnet": my_trunks.WEIGHTS}

if torch.accelerator.is_available():  # bit-exact tests need the CPU; test_gpu.py compares the two
    os.environ.setdefault("DNL_DEVICE", "cpu")


def pytest_collection_modifyitems(items):
    for item in items:
        trunks = [mark.args[0] for mark in item.iter_markers("trunk")]
        for trunk in trunks + ["dinov2"] * (item.path.name == "15_your_photo.ipynb"):
            name, revision = PINS[trunk]
            if not isinstance(
                try_to_load_from_cache(name, "model.safetensors", None, revision), str
            ):
                reason = f"needs `hf download {name} model.safetensors --revision {revision}`"
                item.add_marker(pytest.mark.skip(reason=reason))
