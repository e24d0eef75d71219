"""What a program of torch.export assumes of its inputs' sizes, and what those are called."""

import re
from collections.abc import Iterator
from typing import Any

from torch.fx import Node

import plait as pl
from plait._torch.sizes import SYMBOLIC, Sizes, lone_symbol, symbols_in


def given_names(size: Any) -> Iterator[str]:
    """The names of the Dims that a symbol came from. A program that was saved and loaded has lost them."""
    shapes = size.node.shape_env
    for source in shapes.var_to_sources.get(size.node.expr, ()):
        if (name := shapes.source_name_to_debug_name.get(source.name, "")).isidentifier():
            yield name


def restore_guards(program: Any) -> None:
    """A loaded program has its assumptions only as a check. Run on its symbols, that notes them as guards."""
    check = getattr(program.module(), "_guards_fn", None)
    if check is not None:
        names = program.graph_signature.input_specs
        nodes = zip(program.graph.find_nodes(op="placeholder"), names, strict=True)
        check(*(node.meta.get("val") for node, spec in nodes if spec.kind.name == "USER_INPUT"))


class InputSizes:
    """A size that no Dim names is called after the input and the axis where it first appears."""

    def __init__(self, inputs: list[Node]) -> None:
        places = [(node.name, node.meta.get("val")) for node in inputs]
        places += [
            (f"{name}_{axis}", size)
            for name, x in places
            for axis, size in enumerate(getattr(x, "shape", ()))
        ]
        self._symbolic = [(name, size) for name, size in places if isinstance(size, SYMBOLIC)]
        lone = [(name, size) for name, size in self._symbolic if lone_symbol(size) is not None]
        given = [(name, size) for _, size in lone for name in given_names(size)]
        self._given = {lone_symbol(size) for _, size in given}
        # By formula. It is a symbol, unless that appears only in derived sizes such as 2 * n + 1.
        self._names: dict[Any, str] = {}
        self.sizes = Sizes({})
        for name, size in given + lone + self._symbolic:
            for symbol in (each for each in symbols_in(size) if each not in self.sizes.values):
                while name in self._names.values():
                    name += "_"
                self._names[size.node.expr] = name
                factor, offset = map(int, size.node.expr.as_poly(symbol).all_coeffs())
                self.sizes.values[symbol] = (pl.Extent(name) - offset) // factor

    def parameter_shape(self, example: Any) -> list[Any]:
        names = [self._names.get(x.node.expr) if isinstance(x, SYMBOLIC) else None for x in example.shape]
        return [name or extent for name, extent in zip(names, self.sizes.shape(example), strict=True)]

    def require_assumptions(self, program: Any) -> None:
        values = dict(self.sizes.values)
        for symbol, bounds in program.range_constraints.items():
            if symbol not in values:
                continue
            extent, exported = values[symbol], f"the program was exported for {values[symbol]}"
            # Dim.AUTO starts at 2 and yet, as in PyTorch, admits 0 and 1.
            least = int(bounds.lower) if bounds.lower.is_Integer else 0
            least = 0 if least == 2 and symbol not in self._given else least
            pl.require_at_least(extent, least, f"{exported} >= {least}")
            if bounds.upper.is_Integer:
                pl.require_at_least(int(bounds.upper), extent, f"{exported} <= {bounds.upper}")
        words = {str(symbol): str(extent) for symbol, extent in values.items()}
        for guard in self._symbolic[0][1].node.shape_env.guards if self._symbolic else ():
            if guard.expr.free_symbols and guard.expr.free_symbols <= values.keys():
                text = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), str(guard.expr))
                self.sizes.require(guard.expr, f"the program was exported for sizes with {text}")
