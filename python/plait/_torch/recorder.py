"""Walks a PyTorch graph inside plait.trace, and records each node by its entry in the table."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

import plait as pl
from plait._torch.nodes import (
    base_of,
    complete_arguments,
    example_of,
    finding,
    is_formula,
    is_item,
    line_of,
    require_plain_tensors,
)
from plait._torch.sizes import Sizes, fitted, lone_symbol, symbols_in
from plait._torch.table import UnsupportedError, lowering_of
from plait._torch.tensors import cast, copied, dtype_of, hint

# What plait raises for arguments that it does not take.
REFUSALS = (UnsupportedError, TypeError, ValueError, IndexError, OverflowError, RuntimeError)
# Stands for the result of a node that failed, if not even its shape is known.
UNKNOWN = object()


@dataclass(frozen=True)
class Failure:
    node: Node
    reason: str
    is_final: bool  # if not, plain numbers in place of named sizes may help


class Op:
    """What a lowering may ask about its node."""

    def __init__(self, recorder: "Recorder", node: Node) -> None:
        self.recorder, self.node = recorder, node
        self.example = node.meta.get("val")
        self.examples = list(self.example) if isinstance(self.example, list | tuple) else [self.example]

    @cached_property
    def dtype(self) -> pl.DType:
        """That of the first result."""
        return dtype_of(self.examples[0].dtype)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.shape_of(0)

    def shape_of(self, result: int) -> tuple[int, ...]:
        return self.recorder.sizes.shape(self.examples[result])

    def has_shape(self) -> bool:
        """False if the result has a new size that depends on data, which the lowering must find."""
        return all(each in self.recorder.sizes.values for each in symbols_in(self.example))

    def is_used(self, result: int) -> bool:
        return any(not is_item(user) or user.args[1] == result for user in self.node.users)

    def argument_example(self, position: int) -> Any:
        return example_of(self.node.args[position])

    def base(self) -> tuple[pl.Tensor, Any]:
        """The tensor that the first argument is a view of, and its example."""
        base = base_of(self.node.args[0])
        return self.recorder.values[base], example_of(base)

    def is_negative(self, position: int, value: Any) -> bool:
        """Whether an index counts from the end. PyTorch has guarded the sign that the example has."""
        if isinstance(value, int):
            return value < 0
        example = self.argument_example(position)
        if hint(example) is not None:
            return (hint(example) or 0) < 0
        if statically_known_true(example >= 0) or statically_known_true(example < 0):
            return statically_known_true(example < 0)
        raise UnsupportedError("the sign of an index depends on data")

    def extent(self, position: int, value: Any) -> Any:
        """An argument that must be a length or a position, though it may have come from a tensor."""
        is_tensor = isinstance(value, pl.Tensor)
        return self.recorder.sizes.extent(self.argument_example(position)) if is_tensor else value

    def transposed(self, linear: Callable[[pl.Tensor], pl.Tensor], gradient: pl.Tensor) -> pl.Tensor:
        """The result of a backward op, whose forward op is linear, and so needs no values."""
        result, pullback = pl.vjp(linear, pl.zeros(self.shape, self.dtype))
        return pullback(fitted(cast(gradient, result.dtype), result.shape))[0]

    def random_key(self) -> pl.Tensor:
        recorder = self.recorder
        if recorder.key is None:
            raise UnsupportedError("plait draws no random numbers for PyTorch inside a loop or a branch")
        recorder.draws += 1
        return pl.split_key(recorder.key, recorder.draws)[-1]

    def call(self, module: Any, arguments: Sequence[Any]) -> list[Any]:
        """Records the body of a loop or a branch. Its failures become those of this node."""
        inner = Recorder(Sizes(self.recorder.sizes.values))
        results = inner.run(module, arguments)
        if inner.failures:
            raise BodyError(inner.failures)
        return results


class BodyError(Exception):
    def __init__(self, failures: list[Failure]) -> None:
        self.failures = failures


class Recorder:
    """It goes on after a failure, with zeros for the result, so that one pass finds all that plait lacks."""

    def __init__(self, sizes: Sizes, key: pl.Tensor | None = None) -> None:
        self.sizes, self.key, self.draws = sizes, key, 0
        self.values: dict[Node, Any] = {}
        self.failures: list[Failure] = []

    def run(self, module: Any, arguments: Sequence[Any]) -> list[Any]:
        """The flat results of a graph. If there are failures, they mean nothing."""
        remaining = iter(arguments)
        for node in module.graph.nodes:
            if node.op == "placeholder":
                self.values[node] = self._bound(next(remaining), node.meta.get("val"))
            elif node.op != "output":
                self.values[node] = self._attempt(module, node)
        return tree_leaves(map_arg(module.graph.output_node().args[0], self.values.__getitem__))

    def _attempt(self, module: Any, node: Node) -> Any:
        line = line_of(node)
        try:
            with pl.attributed_to(*line) if line else nullcontext():
                return self._record(module, node)
        except BodyError as error:
            reason = "; ".join(str(finding(each.node, each.reason)) for each in error.failures)
            is_final = any(each.is_final for each in error.failures)
            self.failures.append(Failure(node, f"in its body, {reason}", is_final))
        except REFUSALS as error:
            reason = re.sub(r"^\S+:\d+: ", "", str(error)).partition("\n")[0]
            self.failures.append(Failure(node, reason, isinstance(error, UnsupportedError)))
        return self._stand_in(node.meta.get("val"))

    def _record(self, module: Any, node: Node) -> Any:
        example = node.meta.get("val")
        if node.op == "get_attr":
            value = operator.attrgetter(node.target)(module)
            return copied(value) if isinstance(value, torch.Tensor) else value
        if is_item(node):
            whole = self.values[node.args[0]]
            return UNKNOWN if whole is UNKNOWN else whole[node.args[1]]
        is_known = all(self.values[each] is not UNKNOWN for each in node.all_input_nodes)
        if is_formula(node):
            return self.sizes.number(example) if is_known else UNKNOWN
        lowering = lowering_of(node.target)
        if lowering is None:
            raise UnsupportedError("plait has no such op")
        require_plain_tensors(node)
        if not is_known:
            return self._stand_in(example)
        if isinstance(example, torch.Tensor) and 0 in (each for each in example.shape if type(each) is int):
            return pl.zeros(self.sizes.shape(example), dtype_of(example.dtype))
        arguments, keywords = map_arg(complete_arguments(node), self.values.__getitem__)
        return self._conformed(lowering(Op(self, node), *arguments, **keywords), example)

    def _bound(self, value: Any, example: Any) -> Any:
        """Notes the value of each symbol that appears here for the first time."""
        if isinstance(example, torch.Tensor) and isinstance(value, pl.Tensor):
            pairs = list(zip(example.shape, value.shape, strict=True))
        else:
            pairs = [(example, value)]
        for size, own in pairs:
            if (symbol := lone_symbol(size)) is not None:
                self.sizes.values.setdefault(symbol, own)
        return value

    def _conformed(self, result: Any, example: Any) -> Any:
        """The result with the dtype and the shape that PyTorch expects. One that nothing uses may be None."""
        if result is None or example is None:
            return None
        if isinstance(example, list | tuple):
            return [self._conformed(*pair) for pair in zip(result, example, strict=True)]
        self._bound(result, example)
        if not isinstance(example, torch.Tensor):
            return result
        return fitted(cast(result, dtype_of(example.dtype)), self.sizes.shape(example))

    def _stand_in(self, example: Any) -> Any:
        if isinstance(example, list | tuple):
            return list(map(self._stand_in, example))
        try:
            if isinstance(example, torch.Tensor):
                return pl.zeros(self.sizes.shape(example), dtype_of(example.dtype))
        except REFUSALS:
            pass
        return UNKNOWN
