"""Says which argument of a compiled function was wrong. It runs only after a call has been refused."""

import ast
import numbers
import operator
import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from itertools import islice
from typing import Any

from plait._core import Device, Extent, Function, Spec, Tensor
from plait._dtypes import dtype_named
from plait._signatures import definition_of, signature_of

MOST_ITEMS = 1 << 16  # that are looked at, since a sequence may be endless


def succeeds(convert: Callable[[Any], object], value: object) -> bool:
    try:
        convert(value)
    except (TypeError, ValueError, RuntimeError):
        return False
    return True


def is_integer(value: object) -> bool:
    return not isinstance(value, bool) and succeeds(operator.index, value)


def is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def is_a(kind: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


# By the last name of an annotation: its test, and its words for one and for several. Few callers have an
# Extent, so messages leave it out.
KINDS: dict[str, tuple[Callable[[Any], bool], str, str]] = {
    "None": (lambda value: value is None, "None", "None"),
    "bool": (is_a(bool), "True or False", "bools"),
    "int": (is_integer, "an integer", "integers"),
    "complex": (
        lambda value: isinstance(value, numbers.Complex) and succeeds(complex, value),
        "a number",
        "numbers",
    ),
    "float": (
        lambda value: isinstance(value, numbers.Real) and succeeds(float, value),
        "a number",
        "numbers",
    ),
    "str": (is_a(str), "a string", "strings"),
    "PathLike": (is_a(os.PathLike), "a path", "paths"),
    "Callable": (callable, "a function", "functions"),
    "Tensor": (is_a(Tensor), "a tensor", "tensors"),
    "Spec": (is_a(Spec), "a Spec", "Specs"),
    "Function": (is_a(Function), "a Function", "Functions"),
    "Extent": (is_a(Extent), "", ""),
    "DTypeLike": (
        lambda value: dtype_named(value) is not None,
        "a dtype such as plait.float32 or 'int64'",
        "",
    ),
    "Device": (
        lambda value: isinstance(value, Device) or succeeds(Device, value),
        "'cpu', 'cuda', 'cuda:N'",
        "",
    ),
}


def alternatives(annotation: ast.expr) -> list[tuple[str, list[ast.expr]]]:
    """The name of each member of a union, and what it has in brackets."""
    if isinstance(annotation, ast.BinOp):
        found = alternatives(annotation.left) + alternatives(annotation.right)
        return [each for each in found if each[0] != "str"] if ("Device", []) in found else found
    if isinstance(annotation, ast.Subscript):
        inner = annotation.slice
        return [
            (alternatives(annotation.value)[0][0], inner.elts if isinstance(inner, ast.Tuple) else [inner])
        ]
    return [(ast.unparse(annotation).rpartition(".")[2], [])]


def in_words(annotation: ast.expr, several: bool = False) -> str:
    words = []
    for name, inner in alternatives(annotation):
        if name == "Sequence":
            words.append(f"a sequence of {in_words(inner[0], several=True).partition(' or ')[0]}")
        elif name == "Mapping":
            words.append(f"a dict from strings to {in_words(inner[1], several=True)}")
        elif name == "tuple":
            words.append("pairs" if several else "a pair")
        elif name in KINDS:
            words.append(KINDS[name][2] if several else KINDS[name][1])
    *others, last = dict.fromkeys(filter(None, words))
    return f"{', '.join(others)} or {last}" if others else last


def misfit(name: str, value: Any, annotation: ast.expr) -> str | None:
    """What is wrong with the value, or with the first of its items that is wrong."""
    of_items = None
    for kind, inner in alternatives(annotation):
        if kind == "Sequence" and is_sequence(value):
            parts = [
                (f"{name}[{place}]", item, inner[0]) for place, item in enumerate(islice(value, MOST_ITEMS))
            ]
        elif kind == "tuple" and is_sequence(value) and len(value) == len(inner):
            parts = [(f"{name}[{place}]", item, inner[place]) for place, item in enumerate(value)]
        elif kind == "Mapping" and isinstance(value, Mapping):
            parts = [(f"a key of {name}", key, inner[0]) for key in value]
            parts += [(f"{name}[{key!r}]", item, inner[1]) for key, item in value.items()]
        elif kind in ("Sequence", "tuple", "Mapping") or (kind in KINDS and not KINDS[kind][0](value)):
            continue
        else:
            return None
        if (problem := next(filter(None, (misfit(*part) for part in parts)), None)) is None:
            return None
        of_items = of_items or problem
    return of_items or f"{name} must be {in_words(annotation)}, not {shown(value)}{hint(value, annotation)}"


def shown(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 64:
        return f"an integer of {value.bit_length()} bits"
    if value is None or isinstance(value, str | int | float | complex | type):
        return reprlib.repr(value) if not isinstance(value, type) else repr(value)
    kind = type(value)
    return "a tensor" if kind is Tensor else f"a {kind.__module__}.{kind.__name__}".replace("builtins.", "")


def hint(value: object, annotation: ast.expr) -> str:
    kinds = [name for name, _ in alternatives(annotation)]
    if "Tensor" in kinds and (isinstance(value, list | int | float | complex) or hasattr(value, "__array__")):
        return ": convert it with plait.asarray"
    if "float" in kinds and isinstance(value, Tensor):
        return ": no gradient would reach it, so read it with item()"
    return ""


def complaint(function: Any, positional: list[Any], keywords: dict[str, Any]) -> str:
    # The functions of the package pass their arguments on to private ones of the same name.
    start = function.__qualname__.removesuffix(".__init__").removeprefix("_") + "(): "
    signature = signature_of(function)
    try:
        given = signature.bind(*positional, **keywords).arguments
    except TypeError as error:
        rest = [each for each in signature.parameters.values() if each.name != "self"]
        return f"{start}{error}. It takes {signature.replace(parameters=rest)}"
    given.pop("self", None)
    for parameter in ast.walk(definition_of(function).args):
        if not isinstance(parameter, ast.arg) or parameter.arg not in given or parameter.annotation is None:
            continue
        is_one = signature.parameters[parameter.arg].kind not in (
            Parameter.VAR_POSITIONAL,
            Parameter.VAR_KEYWORD,
        )
        if is_one and (problem := misfit(parameter.arg, given[parameter.arg], parameter.annotation)):
            return start + problem
    # Each is of the right kind, so one has a value that cannot be converted.
    plain = {name: value for name, value in given.items() if not isinstance(value, Tensor | bool)}
    listed = ", ".join(
        f"{name}={reprlib.repr(v) if is_sequence(v) else shown(v)}" for name, v in plain.items()
    )
    return f"{start}{'one of these is ' if len(plain) > 1 else ''}out of range or not valid: {listed}"
