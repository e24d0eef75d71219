"""The signatures of compiled functions, for the inspect module."""

import ast
import re
from inspect import Parameter, Signature
from typing import Any


def definition_of(function: Any) -> ast.FunctionDef:
    """That of its first overload."""
    # nanobind writes a default as its number in a list of values, after a backslash.
    (definition,) = ast.parse(
        re.sub(r"\\=?(\d+)", r"values[\1]", function.__nb_signature__[0][0]) + ": ..."
    ).body
    assert isinstance(definition, ast.FunctionDef)
    return definition


def signature_of(function: Any) -> Signature:
    """With no annotations."""
    given, values = definition_of(function).args, function.__nb_signature__[0][2]

    def parameter(name: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
        if isinstance(default, ast.Subscript):
            return Parameter(name.arg, kind, default=values[ast.literal_eval(default.slice)])
        return Parameter(name.arg, kind, default=ast.literal_eval(default) if default else Parameter.empty)

    positional = [(name, Parameter.POSITIONAL_ONLY) for name in given.posonlyargs]
    either = [(name, Parameter.POSITIONAL_OR_KEYWORD) for name in given.args]
    defaults = [None] * (len(positional + either) - len(given.defaults)) + given.defaults
    parameters = [
        parameter(name, kind, default)
        for (name, kind), default in zip(positional + either, defaults, strict=True)
    ]
    if given.vararg:
        parameters.append(parameter(given.vararg, Parameter.VAR_POSITIONAL))
    for name, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        parameters.append(parameter(name, Parameter.KEYWORD_ONLY, default))
    if given.kwarg:
        parameters.append(parameter(given.kwarg, Parameter.VAR_KEYWORD))
    return Signature(parameters)
