"""Choose a loss for each task, and add them up."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from dnl_lib.components import find
from dnl_lib.data.frames import Maps
from dnl_lib.data.sample import VOID
from dnl_lib.errors import DnlError, Rules
from dnl_lib.losses.normals.dot import dot_loss
from dnl_lib.settings import Strict

Choice = str | Callable[..., Tensor]  # one of ours, an import path, or the function itself


class Term:
    """One loss. The names of its arguments say what it wants: see docs/extending.md."""

    def __init__(self, against: str, choice: Choice, weight: float = 1) -> None:
        self.function: Any = choice
        if isinstance(choice, str):
            self.function = find(f"losses.{against}", choice, f"{against}_loss")
        self.wants = list(inspect.signature(self.function).parameters)
        self.against, self.weight = against, weight
        self.output = "depth" if self.wants[:1] == ["depth"] else against

    def __call__(self, outputs: Maps, truth: Maps, extras: dict[str, Any]) -> Tensor:
        if "pairs" in self.wants:
            given = [truth["pairs"]]
        elif self.against == "labels":
            mask = truth["labels"] != VOID
            given = [truth["labels"].long().where(mask, 0), mask]
        else:
            given = [truth[self.against], truth[f"{self.against}_mask"]]
        wanted = {key: value for key, value in extras.items() if key in self.wants}
        values = self.function(outputs[self.output], *given, **wanted)
        if values.shape != given[0].shape[:1]:
            raise DnlError(
                f"{self.against}_loss gave shape {tuple(values.shape)}, not one value an image"
            )
        return self.weight * values


class Losses(Strict):
    depth_loss: Choice = "eigen"
    normals_loss: Choice = "dot"
    labels_loss: Choice = "cross_entropy"
    depth_weight: NonNegativeFloat = 1
    gradient_weight: NonNegativeFloat = 1
    normals_weight: NonNegativeFloat = 1
    balance: NonNegativeFloat = 0  # exponent on the median-frequency class weights
    margin: PositiveFloat = 1

    def terms(self, tasks: tuple[str, ...]) -> list[Term]:
        normals = Term("normals", self.normals_loss, self.normals_weight)
        terms = [Term("depth", self.depth_loss, self.depth_weight), normals]
        if normals.output == "depth":  # which leaves predicted normals to equation 2
            terms.append(Term("normals", dot_loss, self.normals_weight))
        terms.append(Term("labels", self.labels_loss))
        return [term for term in terms if term.output in tasks]

    def depth_kind(self) -> str:
        term = Term("depth", self.depth_loss)
        usual = "relative" if "pairs" in term.wants else "metric"
        return getattr(inspect.getmodule(term.function), "DEPTH_KIND", usual)

    def rules(self, tasks: tuple[str, ...]) -> Rules:
        on_depth = Term("normals", self.normals_loss).output == "depth"
        weighted = "weights" in Term("labels", self.labels_loss).wants
        return {
            "normals_loss: this one needs the depth task": not on_depth or "depth" in tasks,
            "balance: labels_loss has no `weights` argument": weighted or not self.balance,
        }


class TotalLoss:
    """The weighted sum, for each image, of every term whose truth the batch holds."""

    def __init__(self, losses: Losses, tasks: tuple[str, ...], weights: Tensor | None = None):
        self.terms = losses.terms(tasks)
        self.extras = losses.model_dump(include={"gradient_weight", "margin"}) | {
            "weights": weights
        }

    def truth_keys(self) -> set[str]:
        keys = {key for term in self.terms for key in (term.against, f"{term.against}_mask")}
        return keys | {
            key for term in self.terms for key in term.wants if key in ("camera", "pairs")
        }

    def __call__(self, outputs: Maps, truth: Maps) -> Tensor:
        extras = self.extras | {"camera": truth.get("camera")}
        values = [term(outputs, truth, extras) for term in self.terms if term.against in truth]
        if not values:
            raise DnlError(f"The data has only {sorted(truth)}, which none of these losses can use")
        return torch.stack(values).sum(0)


def median_frequency_weights(counts: Tensor) -> Tensor:
    """Section 6.3.2's class weights, from images × classes pixel counts. Absent classes get 0."""
    counts = counts.double()
    frequency = counts.sum(0) / ((counts > 0) * counts.sum(1, keepdim=True)).sum(0)
    return (frequency.nanquantile(0.5) / frequency).nan_to_num(0).float()
