"""Optimizers and checkpoints. Parameters are a tensor, or nested lists, tuples and dicts of tensors."""

import json
import os
from collections.abc import Mapping
from typing import Any

from plait._core import (
    Tensor,
    _adamw_state,
    _adamw_step,
    _clip_grad_norm,
    _load_checkpoint,
    _save_checkpoint,
    _sgd_state,
    _sgd_step,
    load_safetensors_metadata,
)
from plait._trees import entries_of, leaves_like, leaves_of, rebuilt, spelled

__all__ = [
    "adamw_state",
    "adamw_step",
    "clip_grad_norm",
    "load_checkpoint",
    "save_checkpoint",
    "sgd_state",
    "sgd_step",
]

# A checkpoint numbers its tensors. If any came from a dict, this entry of its metadata says where each was.
PLACES = "plait.places"


def flags_for(parameters: Any, decays: Any) -> list[bool]:
    return [] if decays is None else leaves_like(parameters, decays, "decays", bool)


def clip_grad_norm(gradients: Any, max_norm: float) -> Tensor:
    """Scales the gradients in place to a joint norm of at most max_norm. Returns the norm that they had."""
    return _clip_grad_norm(leaves_of(gradients, "gradients"), max_norm)


def sgd_state(parameters: Any) -> Any:
    """A velocity of zeros for each parameter, in the same containers."""
    return rebuilt(parameters, _sgd_state(leaves_of(parameters, "parameters")))


def sgd_step(
    parameters: Any,
    state: Any,
    gradients: Any,
    rate: float | Tensor,
    *,
    momentum: float = 0.0,
    nesterov: bool = False,
    weight_decay: float = 0.0,
    decays: Any = None,
) -> None:
    """Updates the parameters and the state in place, by PyTorch's arithmetic, and computes them.

    With no momentum the state may be None. The gradients are in containers like the parameters'. So is
    decays, if it is given, with a bool for each parameter that says whether weight_decay applies to it.
    """
    _sgd_step(
        leaves_of(parameters, "parameters"),
        [] if state is None else leaves_like(parameters, state, "state"),
        leaves_like(parameters, gradients, "gradients"),
        rate,
        momentum,
        nesterov,
        weight_decay,
        flags_for(parameters, decays),
    )


def adamw_structure(parameters: Any) -> dict[str, Any]:
    """In the order of C++'s list."""
    return {"first_moment": parameters, "second_moment": parameters, "steps": ...}


def adamw_state(parameters: Any) -> dict[str, Any]:
    """A dict of 'first_moment' and 'second_moment', each like the parameters, and the count of 'steps'."""
    state: dict[str, Any] = rebuilt(
        adamw_structure(parameters), _adamw_state(leaves_of(parameters, "parameters"))
    )
    return state


def adamw_step(
    parameters: Any,
    state: dict[str, Any],
    gradients: Any,
    rate: float | Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.01,
    decays: Any = None,
) -> None:
    """Updates the parameters and the state in place, by PyTorch's arithmetic, and computes them.

    The gradients and decays are as for sgd_step.
    """
    _adamw_step(
        leaves_of(parameters, "parameters"),
        leaves_like(adamw_structure(parameters), state, "state"),
        leaves_like(parameters, gradients, "gradients"),
        rate,
        beta1,
        beta2,
        eps,
        weight_decay,
        flags_for(parameters, decays),
    )


def places_of(parameters: Any, state: Any) -> list[list[str]]:
    """As in parameters['w'], for each tensor of the two."""
    named = {"parameters": parameters, "state": state}
    return [[spelled(name, path) for path, _ in entries_of(tree)] for name, tree in named.items()]


def has_dict(tree: Any) -> bool:
    return isinstance(tree, dict) or (isinstance(tree, list | tuple) and any(map(has_dict, tree)))


def save_checkpoint(
    path: str | os.PathLike[str],
    parameters: Any,
    state: Any = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes the parameters, an optimizer's state and your own strings as one safetensors file.

    An existing file is replaced whole, or not at all.
    """
    if not isinstance(metadata, Mapping | None):
        raise TypeError(
            f"save_checkpoint(): metadata must be a dict of strings, not a {type(metadata).__name__}"
        )
    entries = dict(metadata or {})
    if PLACES in entries:
        raise ValueError(f"the key {PLACES!r} of the metadata is plait's own")
    if has_dict([parameters, state]):
        entries[PLACES] = json.dumps(places_of(parameters, state))
    _save_checkpoint(path, leaves_of(parameters, "parameters"), leaves_of(state, "state"), entries)


def in_saved_order(file: str, tensors: list[Tensor], places: list[str], saved: list[str]) -> list[Tensor]:
    by_place = dict(zip(places, tensors, strict=True))
    if missing := by_place.keys() - set(saved):
        raise OSError(f"{file}: it has no {min(missing)}")
    if extra := set(saved) - by_place.keys():
        raise OSError(f"{file}: there is no place for its {min(extra)}")
    return [by_place[place] for place in saved]


def saved_places(file: str, text: str) -> list[list[str]]:
    try:
        parameters, state = json.loads(text)
        return [list(map(str, parameters)), list(map(str, state))]
    except (TypeError, ValueError) as error:
        raise OSError(f"{file}: the entry {PLACES!r} of its metadata is damaged") from error


def load_checkpoint(path: str | os.PathLike[str], parameters: Any, state: Any = None) -> dict[str, str]:
    """Writes the file's tensors into the parameters and the state, in place, and returns its metadata.

    Dicts match by key, and lists by position. Unless the file has just these tensors, with their dtypes and
    shapes, it raises OSError and changes none.
    """
    targets = [leaves_of(parameters, "parameters"), leaves_of(state, "state")]
    text = load_safetensors_metadata(path).get(PLACES)
    if text is not None and has_dict([parameters, state]):
        file = os.fspath(path)
        lists = zip(targets, places_of(parameters, state), saved_places(file, text), strict=True)
        targets = [in_saved_order(file, *each) for each in lists]
    metadata = _load_checkpoint(path, targets[0], targets[1])
    metadata.pop(PLACES, None)
    return metadata
