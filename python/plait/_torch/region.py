"""A part of a graph that plait computes, as a callable from PyTorch's tensors to PyTorch's tensors."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

import plait as pl
from plait._torch import report
from plait._torch.nodes import example_of, finding
from plait._torch.ops.random import has_draws
from plait._torch.recorder import REFUSALS, Failure, Recorder
from plait._torch.sizes import Sizes, as_tensor, is_natural, symbols_in
from plait._torch.tensors import borrowed, dtype_of, handed_over, hint, inverse, memory_order

# The most sets of specialized sizes for which a region keeps its Function.
MAX_SPECIALIZATIONS = 256
NUMBER_DTYPES = {torch.SymInt: pl.DType.int64, torch.SymFloat: pl.DType.float64, torch.SymBool: pl.DType.bool}


class RefusedError(Exception):
    def __init__(self, failures: list[Failure]) -> None:
        self.failures = failures


def is_permuted(order: Sequence[int]) -> bool:
    return list(order) != sorted(order)


def permuted(x: pl.Tensor, order: Sequence[int]) -> pl.Tensor:
    return pl.permute_dims(x, order) if is_permuted(order) else x


class Region:
    """The graph's parameters are its tensors, and then a number for each of the symbols that it uses.

    A Function takes and gives row-major tensors. So one with another layout, such as channels last, crosses
    with its axes in the order of its memory, and is not copied.
    """

    def __init__(self, module: Any) -> None:
        """Raises RefusedError with the nodes that plait cannot compute."""
        self.module = module
        parameters = example_of(module.graph.find_nodes(op="placeholder"))
        self.inputs = [each for each in parameters if isinstance(each, torch.Tensor)]
        self.numbers = {each.node.expr: each for each in parameters[len(self.inputs) :]}
        self.outputs = example_of(module.graph.output_node().args[0])
        self.is_random = has_draws(module)

        self.input_orders = [memory_order(each) for each in self.inputs]
        self.output_orders = [memory_order(x) if isinstance(x, torch.Tensor) else [] for x in self.outputs]
        self.permuted_inputs = [(k, each) for k, each in enumerate(self.input_orders) if is_permuted(each)]
        self.permuted_outputs = [
            (k, inverse(each)) for k, each in enumerate(self.output_orders) if is_permuted(each)
        ]
        self.number_outputs = [k for k, x in enumerate(self.outputs) if not isinstance(x, torch.Tensor)]
        self.extents = {
            symbol: str(symbol) for symbol, each in self.numbers.items() if is_natural(symbol, each)
        }

        # The symbols whose values are compiled in, and the failure that each of them mended.
        self.specialized: dict[Any, Failure] = {}
        self.function = self._first_function()
        self._hints = tuple(hint(self.numbers[each]) for each in self.specialized)
        self._function_for = lru_cache(MAX_SPECIALIZATIONS)(self._specialized_function)

    def explain(self) -> str:
        return self.function.explain()

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        count = len(self.inputs)
        tensors = list(map(borrowed, arguments[:count]))
        for position, order in self.permuted_inputs:
            tensors[position] = pl.permute_dims(tensors[position], order)

        function: pl.Function | None = self.function
        numbers = dict(zip(self.numbers, arguments[count:], strict=True))
        if self.specialized:
            function = self._function_for(tuple(numbers[each] for each in self.specialized))
        if function is None:
            return self.module(*arguments)
        sizes = {}
        if numbers:
            names = function.size_names
            sizes = {name: numbers[symbol] for symbol, name in self.extents.items() if name in names}
            tensors += [pl.asarray(numbers[each], dtype) for each, dtype in self._tensor_symbols().items()]
        if self.is_random:
            # The key comes from PyTorch's generator, so that torch.manual_seed makes a run repeat.
            tensors.append(pl.random_key(int(torch.empty((), dtype=torch.int64, device="cpu").random_())))

        results = list(function(*tensors, **sizes))
        for position, order in self.permuted_outputs:
            results[position] = pl.permute_dims(results[position], order)
        results = list(map(handed_over, results))
        for position in self.number_outputs:
            results[position] = results[position].item()
        return results

    def _tensor_symbols(self) -> dict[Any, pl.DType]:
        """The numbers that are passed as tensors of rank 0."""
        others = (each for each in self.numbers if each not in self.extents and each not in self.specialized)
        return {each: NUMBER_DTYPES[type(self.numbers[each])] for each in others}

    def _first_function(self) -> pl.Function:
        """Where a node fails with named sizes, gives one of its symbols after another a plain number."""
        while True:
            try:
                return self._traced({each: hint(self.numbers[each]) for each in self.specialized})
            except RefusedError as error:
                choices = {each: self._next_symbol(each) for each in error.failures}
                if hopeless := [failure for failure, symbol in choices.items() if symbol is None]:
                    raise RefusedError(hopeless) from None
                self.specialized[choices[error.failures[0]]] = error.failures[0]

    def _next_symbol(self, failure: Failure) -> Any:
        node = failure.node
        # A plain argument, such as a stride, is the likeliest to need a number, and a batch the least likely.
        operands = sorted(example_of(node.all_input_nodes), key=lambda each: isinstance(each, torch.Tensor))
        for symbol in [] if failure.is_final else symbols_in([*operands, node.meta.get("val")]):
            if symbol not in self.specialized and hint(self.numbers.get(symbol)) is not None:
                return symbol
        return None

    def _specialized_function(self, values: tuple[int, ...]) -> pl.Function | None:
        try:
            is_first = values == self._hints
            return (
                self.function if is_first else self._traced(dict(zip(self.specialized, values, strict=True)))
            )
        except RefusedError as error:
            report.current.fallbacks += [finding(each.node, each.reason) for each in error.failures]
            return None

    def _traced(self, fixed: Mapping[Any, Any]) -> pl.Function:
        sizes = Sizes({**{symbol: pl.Extent(name) for symbol, name in self.extents.items()}, **fixed})
        specs = []
        for node, order in zip(
            self.module.graph.find_nodes(op="placeholder"), self.input_orders, strict=False
        ):
            example = node.meta["val"]
            try:
                shape = [sizes.extent(example.shape[axis]) for axis in order]
            except REFUSALS as error:
                raise RefusedError([Failure(each, str(error), False) for each in node.users]) from None
            specs.append(pl.Spec(dtype_of(example.dtype), shape, name=node.name))
        tensor_symbols = self._tensor_symbols()
        specs += [pl.Spec(dtype, ()) for dtype in tensor_symbols.values()]
        specs += [pl.Spec(pl.DType.uint64, ())] * self.is_random

        def body(*parameters: pl.Tensor) -> tuple[pl.Tensor, ...]:
            sizes.values.update(zip(tensor_symbols, parameters[len(self.inputs) :], strict=False))
            tensors = map(permuted, parameters, map(inverse, self.input_orders))
            recorder = Recorder(sizes, parameters[-1] if self.is_random else None)
            results = recorder.run(self.module, [*tensors, *(sizes.values[each] for each in self.numbers)])
            if recorder.failures:
                raise RefusedError(recorder.failures)
            return tuple(map(permuted, map(as_tensor, results), self.output_orders))

        return pl.trace(body, specs)
