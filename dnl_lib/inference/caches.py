"""What runs share: a frozen trunk's features, and predicted depth and normals as inputs.

Each cache is named by a hash of the very weights that fill it, and of its data and code.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from dnl_lib import devices
from dnl_lib.components import import_path
from dnl_lib.data.augment import View, warp
from dnl_lib.data.dataset import Split
from dnl_lib.data.frames import moved, stack
from dnl_lib.data.store import Record, Store
from dnl_lib.fingerprints import code_fingerprint, fingerprint
from dnl_lib.inference.frames import predict_split
from dnl_lib.models import Network
from dnl_lib.threads import use_free_cores

TRUNK_BATCH, PART = 4, 512


def weights_fingerprint(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


def cached(
    split: Split, what: str, key: object, records: Callable[[range], Iterator[Record]]
) -> Store:
    """A store beside the data set's, with a record for each image of the split."""
    source, indices = split.dataset.store.folder, range(len(split))
    name = f"{split.dataset.about.name}-{split.name}-{what}-{fingerprint(source.name, key)}"
    parts = ((str(start), records(indices[start : start + PART])) for start in indices[::PART])
    return Store(source.parents[1] / "caches" / name, lambda: parts)


def with_features(split: Split, network: Network, views: int) -> Split:
    """The split with its features for that many fixed views, if they come from fixed weights."""
    if not (network.trunk and views and isinstance((spec := network.spec).frame, tuple)):
        return split
    trunk, _ = network.trunk_parts()
    if any(parameter.requires_grad for parameter in trunk.parameters()):
        return split

    def records(view: int, indices: range) -> Iterator[Record]:
        devices.place(trunk, device := devices.pick_device()).eval()
        for start in range(0, len(indices), TRUNK_BATCH):
            batch = indices[start : start + TRUNK_BATCH]
            images = moved(
                stack([split.frame(index, spec.frame, set()) for index in batch]), device
            )
            seen = warp(images, [View.fixed(split.positions[i], view) for i in batch], spec.crop)
            use_free_cores()
            with torch.no_grad(), devices.autocast(spec.precision):
                features = trunk(seen["image"]).half().cpu().numpy()
            yield from (({}, {"features": one}) for one in features)

    if "." in network.name + str(getattr(network.settings, "trunk", "")):
        own = _behaviour(trunk, spec.crop)
    else:
        own = code_fingerprint(import_path("models.trunks", network.settings.trunk, "trunk"))
    code, dtype = (
        code_fingerprint(f"{__name__}.with_features"),
        devices.compute_dtype(spec.precision),
    )
    key = weights_fingerprint(trunk), own, code, spec.frame, spec.crop, str(dtype)
    stores = [cached(split, f"view{view}", key, partial(records, view)) for view in range(views)]
    return replace(split, features=tuple(stores))


def _behaviour(trunk: nn.Module, size: tuple[int, int]) -> str:
    """A user's trunk may depend on more than its weights and files, so note what it does."""
    noise, device = torch.Generator().manual_seed(0), devices.pick_device()
    image = 255 * torch.rand(1, 3, *size, generator=noise)
    with torch.no_grad():
        features = devices.place(trunk, device).eval()(image.to(device)).float().cpu().flatten()
    return " ".join(
        f"{torch.randn(len(features), generator=noise) @ features:.3g}" for _ in range(4)
    )


def predicted_inputs(split: Split, source: Network) -> Store:
    """The source's depth and normals for each image of the split, at its frame size."""

    def records(indices: range) -> Iterator[Record]:
        for index, placed in predict_split(source, split, indices):
            maps = split.frame(index, source.spec.frame, set())
            maps |= {k: placed.at(k, maps["image"].shape[-2:]).half() for k in ("depth", "normals")}
            yield {}, {key: value.numpy() for key, value in maps.items()}

    paths = [f"{__name__}.predicted_inputs", f"{type(source).__module__}.{type(source).__name__}"]
    settings = source.name, source.spec.model_dump(), source.settings.model_dump()
    key = (
        weights_fingerprint(source),
        code_fingerprint(*paths),
        settings,
        source.record.get("identity"),
    )
    return cached(split, "predicted", key, records)
