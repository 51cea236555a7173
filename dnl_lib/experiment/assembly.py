"""From a run and its data to a trained network. The code reached here is in its identity."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dnl_lib.data.dataset import Split, examples_of
from dnl_lib.data.store import Store
from dnl_lib.datasets import Source, open_dataset
from dnl_lib.errors import within
from dnl_lib.experiment.runs import Run
from dnl_lib.inference.caches import predicted_inputs, with_features
from dnl_lib.models import Network
from dnl_lib.models.building import build
from dnl_lib.models.files import load
from dnl_lib.training.fitting import fit_network, set_up
from dnl_lib.training.progress import Watch


class Materials(NamedTuple):
    """What a run is made from, all of it at hand."""

    sources: dict[str, Source]
    cache: Path  # for stores and features
    start: Path | None  # a model file
    predict: Callable[[Split], Store] | None  # gives predicted inputs


def start_file(
    run: Run, weights_of: Callable[[Run], Path], locate: Callable[[str], Path]
) -> Path | None:
    if len(run.phases) > 1:
        return weights_of(run.phases[-2])
    return locate(run.data.start) if run.data.start else None


def split_of(
    run: Run, network: Network, materials: Materials, name: str, views: int = 1, dataset: str = ""
) -> Split:
    """A split as the run's network sees it, with what can be cached for that many views."""
    source, classes = (
        materials.sources[dataset or run.data.dataset],
        None if dataset else run.data.classes,
    )
    split = open_dataset(source, materials.cache, classes).split(name)
    if materials.predict:
        split = replace(split, predicted=materials.predict(split))
    return with_features(split, network, views if run.recipe.sampling.views else 0)


def predictions_of(run: Run, weights: Path, split: Split) -> Store:
    network = load(weights)
    return predicted_inputs(
        with_features(split, network, min(run.recipe.sampling.views or 0, 1)), network
    )


def train_network(run: Run, materials: Materials, record: dict[str, Any], watch: Watch) -> Network:
    recipe, started = run.recipe, time.time()
    network = build(recipe.network, recipe.spec, recipe.own, recipe.schedule.seed)
    source = load(materials.start) if materials.start else None
    with within(run.name):
        set_up(network, recipe, source)
    examples, views = [], recipe.sampling.views or 0
    for name in run.training_splits if recipe.schedule.steps else ():
        examples += examples_of(split_of(run, network, materials, name, views))
        for video in run.datasets[1:]:
            frames = split_of(run, network, materials, name, views, video)
            examples += examples_of(frames, run.data.raw_per_scene)
    network.record = record | {"seconds": time.time() - started}
    fit_network(network, recipe, examples, watch)
    return network
