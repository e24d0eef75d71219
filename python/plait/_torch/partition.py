"""Splits a graph into regions, which plait computes, and the nodes that PyTorch runs between them.

Views and formulas of sizes are *derived* nodes, which belong to neither side: each side computes those that
it needs. So a view never leaves a region as a copy. Its base leaves, with the strides that PyTorch expects,
and PyTorch takes the view. That keeps the aliasing among the graph's inputs and outputs.
"""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule

from plait._torch import report
from plait._torch.nodes import (
    base_of,
    finding,
    is_formula,
    is_item,
    is_number,
    is_view,
    require_plain_tensors,
)
from plait._torch.region import RefusedError, Region
from plait._torch.sizes import evaluated, lone_symbol, symbols_in
from plait._torch.table import UnsupportedError, is_mutating, lowering_of, name_of
from plait._torch.tensors import fills_storage, hint

# PyTorch runs these after the region that they stand in, so that its own errors are raised.
CHECKS = ("_assert_", "_functional_assert_", "sym_constrain_range", "_functional_sym_constrain_range")


@dataclass
class Part:
    """The nodes of one region."""

    own: list[Node]
    derived: set[Node] = field(default_factory=set)  # those that it computes again for itself
    inputs: list[Node] = field(default_factory=list)
    symbols: list[Any] = field(default_factory=list)  # those whose values it is given
    outputs: list[Node] = field(default_factory=list)


def is_check(node: Node) -> bool:
    return name_of(node.target).startswith(CHECKS)


def sizes_of(node: Node) -> list[tuple[int | None, Any]]:
    """Each axis of a tensor with its length. Any other value comes by itself, with no axis."""
    example = node.meta.get("val")
    is_tensor = isinstance(example, torch.Tensor) and not example.is_nested
    return list(enumerate(example.shape)) if is_tensor else [(None, example)]


def solved(value: Any, axis: int | None, factor: int, offset: int) -> int:
    return ((value if axis is None else value.size(axis)) - offset) // factor


class Partition:
    def __init__(self, module: Any) -> None:
        self.module = module
        # Where each symbol first appears: as a number, or as the length of an axis.
        self.sources: dict[Any, tuple[Node, int | None]] = {}
        # The nodes that only PyTorch computes, and why. One that touches no element has no reason to report.
        self.refused: dict[Node, str | None] = {}
        for node in module.graph.nodes:
            self._note_symbols(node)
        for node in module.graph.find_nodes(op="placeholder"):
            self._solve_for_symbols(node)
        self.nodes = [each for each in module.graph.nodes if each.op == "call_function"]
        self.places = {node: place for place, node in enumerate(module.graph.nodes)}
        for node in self.nodes:
            self._note_refusal(node)

    def compiled(self) -> Callable[..., Any]:
        """Tracing a region may show more nodes that plait lacks, so the graph is split until none does."""
        regions: dict[tuple[Node, ...], Region] = {}
        while True:
            count, steps = len(self.refused), self._steps()
            parts = [each for each in steps if isinstance(each, Part)]
            for part in parts:
                if (key := self._key(part)) not in regions and (region := self._region(part)):
                    regions[key] = region
            if len(self.refused) == count:
                break
        self._report([(part, regions[self._key(part)]) for part in parts])
        return self._program(steps, regions)

    def _note_symbols(self, node: Node) -> None:
        for axis, size in sizes_of(node):
            # Only a size that depends on data is new in the result of an op.
            if (symbol := lone_symbol(size)) is not None and (node.op == "placeholder" or hint(size) is None):
                self.sources.setdefault(symbol, (node, axis))

    def _solve_for_symbols(self, parameter: Node) -> None:
        """Having learned that a size is even, say, PyTorch writes it as 2 * s, and no input is s itself."""
        graph = self.module.graph
        for axis, size in sizes_of(parameter):
            symbols = symbols_in(size)
            if not isinstance(size, torch.SymInt) or len(symbols) != 1 or symbols[0] in self.sources:
                continue
            offset, multiple = size.node.expr.as_coeff_Add()
            factor, symbol = multiple.as_coeff_Mul()
            if symbol.is_Symbol and factor.is_Integer and offset.is_Integer:
                with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
                    source = graph.call_function(solved, (parameter, axis, int(factor), int(offset)))
                source.meta["val"] = (size - int(offset)) // int(factor)
                self.sources[symbol] = (source, None)

    def _note_refusal(self, node: Node) -> None:
        if is_check(node) or node.target is solved:
            self.refused[node] = None
        elif name_of(node.target).startswith("as_strided") and not self._has_known_memory(node):
            self.refused[node] = None if is_view(node) else "it reads memory that only PyTorch has"
        elif not is_item(node) and not is_formula(node):
            try:
                require_plain_tensors(node)
            except UnsupportedError as error:
                self.refused[node] = str(error)
            if lowering_of(node.target) is None:
                self.refused[node] = "plait has no such op"

    def _has_known_memory(self, node: Node) -> bool:
        """Whether an as_strided reads a dense tensor that the graph computes.

        PyTorch does not guard where an input lies in its storage, so that may differ from the example.
        """
        base = base_of(node.args[0])
        if base.op != "call_function":
            return False
        if fills_storage(base.meta["val"]):
            return True
        self.refused[base.args[0] if is_item(base) else base] = (
            "as_strided reads the memory around its result"
        )
        return False

    def _is_refused(self, node: Node) -> bool:
        return node in self.refused or is_item(node) and self._is_refused(node.args[0])

    def _is_derived(self, node: Node) -> bool:
        return (node.op == "get_attr" or is_view(node) or is_formula(node)) and not self._is_refused(node)

    def _sources_of(self, node: Node) -> list[Node]:
        """The earlier nodes that give the symbols in its result."""
        sources = (self.sources[each][0] for each in symbols_in(node.meta.get("val")) if each in self.sources)
        return [each for each in sources if self.places[each] < self.places[node]]

    def _steps(self) -> list[Node | Part]:
        """A node that PyTorch runs ends the open region only if it needs one of that region's results."""
        steps: list[Node | Part] = []
        own: list[Node] = []
        checks: list[Node] = []
        dependents: set[Node] = set()

        def close() -> None:
            steps.extend([self._part(list(own)), *checks] if own else checks)
            for each in (own, checks, dependents):
                each.clear()

        for node in self.nodes:
            is_dependent = not dependents.isdisjoint([*node.all_input_nodes, *self._sources_of(node)])
            if is_check(node):
                (checks if is_dependent else steps).append(node)
            elif self._is_refused(node):
                if is_dependent or is_mutating(node.target):
                    close()
                steps.append(node)
            elif not self._is_derived(node):
                own.append(node)
                dependents.add(node)
            elif is_dependent:
                dependents.add(node)
        close()

        wanted = self._origins(self.module.graph.output_node().all_input_nodes)
        for step in steps:
            wanted |= self._origins(self._operands(step))
        for step in steps:
            if isinstance(step, Part):
                step.outputs = [each for each in step.own if each in wanted]
        return [each for each in steps if not isinstance(each, Part) or each.outputs]

    def _operands(self, step: Node | Part) -> list[Node]:
        if isinstance(step, Part):
            return [*step.inputs, *(self.sources[each][0] for each in step.symbols)]
        return step.all_input_nodes

    def _origins(self, nodes: Iterable[Node]) -> set[Node]:
        """What PyTorch needs in order to have these nodes."""
        seen: set[Node] = set()
        left = list(nodes)
        while left:
            if (node := left.pop()) not in seen:
                seen.add(node)
                left += node.all_input_nodes if self._is_derived(node) else []
        return seen

    def _part(self, own: list[Node]) -> Part:
        part, inside, seen = Part(own), set(own), set()
        symbols = set()
        left = list(own)
        while left:
            if (node := left.pop()) in seen:
                continue
            seen.add(node)
            symbols.update(symbols_in(node.meta.get("val")))
            left += (each for each in self._sources_of(node) if is_view(each) and self._is_derived(each))
            if node in inside:
                left += node.all_input_nodes
            elif is_number(node):
                part.derived.add(node)  # from its formula, whatever its operands are
            elif self._is_derived(node):
                part.derived.add(node)
                left += node.all_input_nodes
            else:
                part.inputs.append(node)
        inside.update(each for each in part.derived if not is_number(each))
        part.inputs.sort(key=self.places.__getitem__)
        given = (each for each in symbols if each in self.sources and self.sources[each][0] not in inside)
        part.symbols = sorted(given, key=str)
        return part

    def _key(self, part: Part) -> tuple[Node, ...]:
        return (*part.inputs, *part.own, *part.outputs)

    def _region(self, part: Part) -> Region | None:
        """If plait lacks some of the nodes, refuses them and gives None."""
        graph = Graph()
        copies: dict[Node, Node] = {}
        numbers: dict[Any, Node] = {}

        def number(symbol: Any) -> Node:
            if symbol in numbers:
                return numbers[symbol]
            source, axis = self.sources[symbol]
            size = source.meta["val"] if axis is None else source.meta["val"].shape[axis]
            if symbol in part.symbols:
                numbers[symbol] = graph.placeholder(str(symbol))
            elif axis is None:
                numbers[symbol] = copies[source]
            else:
                numbers[symbol] = graph.call_function(torch.ops.aten.sym_size.int, (copies[source], axis))
            numbers[symbol].meta["val"] = size
            return numbers[symbol]

        for node in part.inputs:
            copies[node] = graph.placeholder(node.name)
            copies[node].meta["val"] = node.meta["val"]
        for symbol in part.symbols:
            number(symbol)
        for node in sorted([*part.own, *part.derived], key=self.places.__getitem__):
            if node in part.derived and is_number(node):
                copies[node] = formula_node(
                    graph, node, [number(x) for x in symbols_in(node.meta["val"]) if x in self.sources]
                )
            else:
                copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output(tuple(copies[each] for each in part.outputs))
        try:
            return Region(_LazyGraphModule(self.module, graph))
        except RefusedError as error:
            originals = {copy: node for node, copy in copies.items()}
            for failure in error.failures:
                node = originals[failure.node]
                # PyTorch has the number anyway, so what plait lacks is the ops that take it.
                for each in node.users if node in part.derived and is_number(node) else [node]:
                    self.refused[each] = failure.reason
            return None

    def _report(self, regions: list[tuple[Part, Region]]) -> None:
        current = report.current
        current.graphs += 1
        for number, (part, region) in enumerate(regions, 1):
            current.add_region(f"Graph {current.graphs}, region {number} of {len(regions)}:", region)
            current.ops += sum(not is_item(each) for each in part.own)
            current.specializations += (
                finding(x.node, x.reason) for x in dict.fromkeys(region.specialized.values())
            )
        current.fallbacks += (finding(node, why) for node in self.nodes if (why := self.refused.get(node)))

    def _program(self, steps: list[Node | Part], regions: dict[tuple[Node, ...], Region]) -> Any:
        """The graph that PyTorch runs, in which each region is one call."""
        graph = Graph()
        copies = {each: graph.node_copy(each) for each in self.module.graph.find_nodes(op="placeholder")}

        def copy(node: Node) -> Node:
            if node not in copies:
                copies[node] = graph.node_copy(node, copy)
            return copies[node]

        def number(source: Node, axis: int | None) -> Node:
            return copy(source) if axis is None else graph.call_method("size", (copy(source), axis))

        for step in steps:
            if isinstance(step, Part):
                arguments = (*map(copy, step.inputs), *(number(*self.sources[each]) for each in step.symbols))
                results = graph.call_function(as_function(regions[self._key(step)]), arguments)
                for position, node in enumerate(step.outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, position))
            else:
                copy(step)
        copy(self.module.graph.output_node())
        return GraphModule(self.module, graph).forward


def formula_node(graph: Graph, node: Node, symbols: list[Node]) -> Node:
    """A node that computes a number from its symbols alone."""
    example = node.meta["val"]

    def formula(*values: Any) -> Any:
        return evaluated(example, dict(zip(symbols_in(example), values, strict=True)))

    copy = graph.call_function(formula, tuple(symbols))
    copy.meta = node.meta
    return copy


def as_function(region: Region) -> Callable[..., Any]:
    """A graph can call only what has a name."""

    def call_plait(*arguments: Any) -> Any:
        return region(*arguments)

    return call_plait
