"""Start one network from another's weights, and choose which parts of it train."""

from collections.abc import Sequence

from dnl_lib.errors import DnlError
from dnl_lib.models import Network
from dnl_lib.settings import Spec


def start_from(network: Network, source: Network) -> list[str]:
    """Copy all that carries over. Returns the names of the parameters that are new, or partly so.

    Layers may be added or dropped. A head keeps the rows of the tasks and of the classes, by name,
    that both networks predict. Any other difference in shape is an error.
    """
    own, given, copied = network.state_dict(), source.weights_for(network), set()
    heads, source_heads = network.head_layers(), source.head_layers()
    same_outputs = _rows(network.spec, network.spec.tasks) == _rows(source.spec, source.spec.tasks)
    for key in own.keys() & given.keys():
        layer, new, old = key.rpartition(".")[0], own[key], given[key]
        rows = _rows(network.spec, heads.get(layer, ()))
        old_rows = _rows(source.spec, source_heads.get(layer, ()))
        if rows and old_rows and rows != old_rows and new.shape[1:] == old.shape[1:]:
            for row in set(rows) & set(old_rows):  # a row may span many cells, as in layer 1.7
                new.chunk(len(rows))[rows.index(row)].copy_(
                    old.chunk(len(old_rows))[old_rows.index(row)]
                )
            copied |= {key} if set(rows) <= set(old_rows) else set()
        elif new.shape == old.shape:
            new.copy_(old)
            copied.add(key)
        elif same_outputs or (layer not in heads if heads else new.shape[1:] != old.shape[1:]):
            raise DnlError(f"{key} is {tuple(old.shape)} there, but {tuple(new.shape)} here")
    if not copied:
        raise DnlError("the two networks have no weights in common")
    return [key for key, _ in network.named_parameters() if key not in copied]


def _rows(spec: Spec, tasks: Sequence[str]) -> list[tuple[str, str]]:
    names = {"depth": ("z",), "normals": ("x", "y", "z"), "labels": spec.class_names}
    return [(task, name) for task in tasks for name in names[task]]


def train_only(network: Network, parts: Sequence[str]) -> None:
    """Train the layers with these names, such as `scale2` or `trunk.features.28`; or `heads`."""
    network.requires_grad_(False)
    for part in parts:
        layers = network.head_layers() if part == "heads" else [part]
        chosen = [
            parameter
            for key, parameter in network.named_parameters()
            if any(f".{layer}." in f".{key}." for layer in layers)
        ]
        if not chosen:
            raise DnlError(
                f"train: no part is called {part}. Try {[*dict(network.named_children())]}"
            )
        for parameter in chosen:
            parameter.requires_grad_(True)
