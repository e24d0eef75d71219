"""Questions about the nodes of PyTorch's graphs."""

import operator
import os
import re
from functools import lru_cache
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from plait._torch.report import Finding
from plait._torch.sizes import SYMBOLIC
from plait._torch.table import is_mutating, name_of
from plait._torch.tensors import require_plain

PYTORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
WRAPPERS = ("higher_order::with_effects", "higher_order::auto_functionalized", "higher_order::run_")
# The example of a node's result says what these ask for.
IMPLIED_KEYWORDS = {
    "dtype",
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "non_blocking",
    "requires_grad",
}


def example_of(argument: Any) -> Any:
    """The fake tensors and symbolic numbers that PyTorch has noted for a node, or for a list of nodes."""
    return map_arg(argument, lambda node: node.meta.get("val"))


def is_item(node: Node) -> bool:
    """Whether it picks one result of an op that has several."""
    return node.target is operator.getitem


def is_number(node: Node) -> bool:
    return isinstance(node.meta.get("val"), (*SYMBOLIC, int, float))


def is_formula(node: Node) -> bool:
    """Whether it gives a number that follows from other numbers and sizes, and from no tensor's elements."""
    if node.op != "call_function" or not is_number(node) or is_item(node):
        return False
    return name_of(node.target).startswith("sym_") or all(map(is_number, node.all_input_nodes))


def is_view(node: Node) -> bool:
    if is_item(node):
        return is_view(node.args[0])
    is_declared = getattr(node.target, "is_view", False) and not is_mutating(node.target)
    return is_declared or name_of(node.target) == "_unsafe_view.default"


def base_of(node: Node) -> Node:
    while is_view(node):
        node = node.args[0]
    return node


def require_plain_tensors(node: Node) -> None:
    """Raises unless plait can hold each of its operands and results."""
    for each in tree_leaves(example_of([node, *node.all_input_nodes])):
        if isinstance(each, torch.Tensor):
            require_plain(each)


def complete_arguments(node: Node) -> tuple[list[Any], dict[str, Any]]:
    """Every positional argument, with the defaults filled in, and the keywords that matter."""
    arguments, keywords = list(node.args), dict(node.kwargs)
    if hasattr(node.target, "_schema"):
        for parameter in node.target._schema.arguments[len(arguments) :]:
            if not parameter.kwarg_only:
                arguments.append(keywords.pop(parameter.name, parameter.default_value))
    return arguments, {name: each for name, each in keywords.items() if name not in IMPLIED_KEYWORDS}


@lru_cache(maxsize=4096)
def innermost_line(stack: str) -> tuple[str, int] | None:
    frames = [(file, int(line)) for file, line in re.findall(r'File "([^"]+)", line (\d+)', stack)]
    own = [each for each in frames if not each[0].startswith((PYTORCH_FOLDER, "<eval_with_key>"))]
    return (own or frames)[-1] if frames else None


def line_of(node: Node) -> tuple[str, int] | None:
    """The model's own line, and not that of a layer of PyTorch's that it calls."""
    return innermost_line(node.meta.get("stack_trace") or "")


def finding(node: Node, reason: str) -> Finding:
    line, target = line_of(node), node.target
    # These wrap the op that the model called, which is their first argument that has a schema.
    if name_of(target).startswith(WRAPPERS):
        target = next((each for each in node.args if hasattr(each, "_schema")), target)
    op = str(target) if hasattr(target, "_schema") else name_of(target).partition("::")[2]
    return Finding(op, f"{line[0]}:{line[1]}" if line else "", reason)
