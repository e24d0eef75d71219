"""Optimizers and checkpoints. Parameters are a tensor, or nested lists, tuples and dicts of tensors."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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

# A checkpoint numbers its tensors. This entry of its metadata says where each was among the containers. C++
# writes none.
PLACES = "plait.places"


def name_the_tensor(error: Exception, places: dict[str, list[str]]) -> None:
    """A message of C++ has a tensor's number, after one of these words."""
    for word, names in places.items():
        found = re.search(rf"{re.escape(word)}(\d+) is ", str(error))
        if found and int(found[1]) < len(names):
            error.add_note(f"That tensor is {names[int(found[1])]}.")


@contextmanager
def naming_gradients(parameters: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        name_the_tensor(error, dict.fromkeys(["gradient ", "parameter "], places_of(parameters, None)[0]))
        raise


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
    with naming_gradients(parameters):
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
    with naming_gradients(parameters):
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

    With no state, the file's is passed over. Unless the file has just these tensors, in the same containers
    and with the same dtypes and shapes, it raises OSError and changes none. Dicts match by key, in any order.
    """
    targets, places = (
        [leaves_of(parameters, "parameters"), leaves_of(state, "state")],
        places_of(parameters, state),
    )
    if (text := load_safetensors_metadata(path).get(PLACES)) is not None:
        file = os.fspath(path)
        saved = saved_places(file, text)
        for k in range(1 if state is None else 2):
            targets[k], places[k] = in_saved_order(file, targets[k], places[k], saved[k]), saved[k]
    try:
        metadata = _load_checkpoint(path, targets[0], None if state is None else targets[1])
    except OSError as error:
        name_the_tensor(error, {"parameters.": places[0], "state.": places[1]})
        raise
    metadata.pop(PLACES, None)
    return metadata
