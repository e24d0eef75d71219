"""PyTorch's symbolic numbers, which are SymPy formulas, as plait's named extents or tensors of rank 0."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import sympy
import torch

import plait as pl
from plait._torch.table import UnsupportedError
from plait._torch.tensors import cast

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
Operations = Mapping[str, Callable[..., Any]]


def folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: reduce(function, operands)


def is_at_least(a: Any, b: Any) -> Any:
    """1 or 0, as an extent."""
    return pl.min_extent(pl.max_extent(a - b + 1, 0), 1)


def is_equal(a: Any, b: Any) -> Any:
    return pl.min_extent(is_at_least(a, b), is_at_least(b, a))


# By the names of SymPy's and PyTorch's classes.
ON_BOTH: Operations = {
    "Add": folded(operator.add),
    "Mul": folded(operator.mul),
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Identity": lambda a: a,
}
ON_EXTENTS: Operations = {
    **ON_BOTH,
    "Max": folded(pl.max_extent),
    "Min": folded(pl.min_extent),
    "GreaterThan": is_at_least,
    "LessThan": lambda a, b: is_at_least(b, a),
    "StrictGreaterThan": lambda a, b: is_at_least(a, b + 1),
    "StrictLessThan": lambda a, b: is_at_least(b, a + 1),
    "Equality": is_equal,
    "Unequality": lambda a, b: 1 - is_equal(a, b),
    "And": folded(pl.min_extent),
    "Or": folded(pl.max_extent),
    "Not": lambda a: 1 - a,
}
F64, I64 = pl.DType.float64, pl.DType.int64
MATH = ("sqrt", "exp", "log", "log2", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan")
ON_TENSORS: Operations = {
    **ON_BOTH,
    "Max": folded(pl.maximum),
    "Min": folded(pl.minimum),
    "GreaterThan": operator.ge,
    "LessThan": operator.le,
    "StrictGreaterThan": operator.gt,
    "StrictLessThan": operator.lt,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "And": folded(operator.and_),
    "Or": folded(operator.or_),
    "Not": operator.invert,
    "Abs": pl.abs,
    "Pow": operator.pow,
    "PowByNatural": operator.pow,
    "FloatPow": lambda a, b: cast(a, F64) ** b,
    "FloatTrueDiv": lambda a, b: cast(a, F64) / b,
    "IntTrueDiv": lambda a, b: cast(a, F64) / b,
    "ToFloat": lambda a: cast(a, F64),
    "TruncToFloat": pl.trunc,
    "TruncToInt": lambda a: cast(a, I64),
    "FloorToInt": lambda a: cast(pl.floor(a), I64),
    "CeilToInt": lambda a: cast(pl.ceil(a), I64),
    "RoundToInt": lambda a: cast(pl.round(a), I64),
    "ExprCondPair": lambda value, condition: (value, condition),
    "Piecewise": lambda *cases: reduce(
        lambda rest, case: pl.where(case[1], case[0], rest), cases[-2::-1], cases[-1][0]
    ),
    **{f"OpaqueUnaryFn_{name}": lambda a, name=name: getattr(pl, name)(cast(a, F64)) for name in MATH},
}


def symbols_in(example: Any) -> list[Any]:
    """Those of a number, of a tensor's shape, or of a list of these. The last axis's come first."""
    if isinstance(example, SYMBOLIC):
        return sorted(example.node.expr.free_symbols, key=str)
    if isinstance(example, torch.Tensor):
        example = [] if example.is_nested else example.shape[::-1]
    if isinstance(example, list | tuple):
        return list(dict.fromkeys(symbol for each in example for symbol in symbols_in(each)))
    return []


def is_natural(symbol: Any, example: Any) -> bool:
    """Whether a symbol of the example is an integer that is never negative, as a named size must be."""
    return bool(symbol.is_integer and example.node.shape_env.bound_sympy(symbol).lower >= 0)


def lone_symbol(example: Any) -> Any:
    """The symbol that a number consists of, or else None."""
    return example.node.expr if isinstance(example, SYMBOLIC) and example.node.expr.is_Symbol else None


def plain_number(formula: Any) -> int | float | bool:
    if formula.is_Boolean:
        return bool(formula)
    return int(formula) if formula.is_Integer else float(formula)


def evaluated(example: Any, values: Mapping[Any, Any]) -> Any:
    """A symbolic number, given a plain number for each of its symbols."""
    if not isinstance(example, SYMBOLIC):
        return example
    kind = {torch.SymInt: int, torch.SymFloat: float}.get(type(example), bool)
    return kind(example.node.expr.subs(values))


def as_tensor(value: Any) -> pl.Tensor:
    return (
        value
        if isinstance(value, pl.Tensor)
        else cast(value, {bool: pl.DType.bool, float: F64}.get(type(value), I64))
    )


def rounded_ratio(formula: Any) -> tuple[Any, int] | None:
    """For int(n * 0.5), ceil(n / 4) and the like: an integer formula, and the number that divides it."""
    rounding = type(formula).__name__
    if rounding not in ("TruncToInt", "FloorToInt", "CeilToInt"):
        return None
    factor, rest = formula.args[0].as_coeff_Mul()
    kind = type(rest).__name__
    # Only a factor with few bits gives a product that floats do not round.
    if kind == "ToFloat" and (ratio := sympy.Rational(float(factor))).q <= 1024:
        numerator, divisor = rest.args[0] * ratio.p, ratio.q
    elif kind == "IntTrueDiv" and factor == 1 and rest.args[1].is_Integer and rest.args[1] > 0:
        numerator, divisor = rest.args[0], int(rest.args[1])
    else:
        return None
    if rounding == "TruncToInt" and not numerator.is_nonnegative:
        return None
    return numerator + (divisor - 1 if rounding == "CeilToInt" else 0), divisor


def is_same(a: Any, b: Any) -> bool:
    """Whether two lengths, or two shapes, are equal whatever the named sizes are."""
    try:
        return (a == b) is True
    except ValueError:
        return False


def fitted(x: pl.Tensor, shape: Sequence[int]) -> pl.Tensor:
    """Gives x the formulas of `shape`, where its own are other ways to write the same lengths."""
    for axis, (own, wanted) in enumerate(zip(x.shape, shape, strict=True)):
        if not is_same(own, wanted):
            pl.require_equal(own, wanted, f"axis {axis} does not have the length that PyTorch expects")
            x = x.narrow(axis, 0, wanted)
    return x


def fitted_to_broadcast(x: pl.Tensor, shape: Sequence[int]) -> pl.Tensor:
    """As `fitted`, for a tensor that may lack leading axes of the shape, or have 1 for any length."""
    lengths = zip(x.shape, shape[len(shape) - x.ndim :], strict=True)
    return fitted(x, [1 if is_same(own, 1) else wanted for own, wanted in lengths])


class Sizes:
    """The value of each symbol in one trace: a plain number, an Extent, or a tensor of rank 0."""

    def __init__(self, values: Mapping[Any, Any]) -> None:
        self.values = dict(values)

    def shape(self, example: Any) -> tuple[int, ...]:
        return tuple(map(self.extent, example.shape))

    def extent(self, size: Any) -> Any:
        """A SymInt as an int or an Extent. A SymBool gives 1 or 0."""
        if not isinstance(size, SYMBOLIC):
            return size
        for symbol in size.node.expr.free_symbols:
            # A number that a tensor gave becomes a measured size, if it cannot be negative.
            value = self._value(symbol)
            if isinstance(value, pl.Tensor) and size.node.hint is None and is_natural(symbol, size):
                self.values[symbol] = pl.as_extents(value.reshape(1))[0]
        return self._extent(size.node.expr)

    def number(self, example: Any) -> Any:
        """A SymInt, SymFloat or SymBool as a plain number, or else as an Extent, or else as a tensor."""
        if not isinstance(example, SYMBOLIC):
            return example
        formula = example.node.expr
        known = {each: self._value(each) for each in formula.free_symbols}
        if all(isinstance(each, int | float) for each in known.values()):
            return evaluated(example, known)
        if isinstance(example, torch.SymInt) and not any(isinstance(x, pl.Tensor) for x in known.values()):
            try:
                return self._extent(formula)
            except (ValueError, TypeError):
                pass
        return self._tensor(formula)

    def require(self, condition: Any, message: str) -> None:
        """Makes each call check a formula of sizes. One that takes floats is checked as a tensor."""
        try:
            holds = self._extent(condition)
        except (TypeError, ValueError):
            holds = pl.as_extents(cast(self._tensor(condition), I64).reshape(1))[0]
        pl.require_at_least(holds, 1, message)

    def _value(self, symbol: Any) -> Any:
        if symbol not in self.values:
            raise UnsupportedError("it needs a size that no input or earlier op gives to plait")
        return self.values[symbol]

    def _extent(self, formula: Any) -> Any:
        """Raises ValueError or TypeError where plain numbers for the symbols would help."""
        if formula.is_Symbol:
            value = self._value(formula)
            if isinstance(value, pl.Tensor):
                raise ValueError("a size or a position comes from a number that may be negative")
            return value
        known = {each: self._extent(each) for each in formula.free_symbols}
        if all(isinstance(each, int) for each in known.values()):
            return int(plain_number(formula.subs(known) if known else formula))
        kind = type(formula).__name__
        if kind in ON_EXTENTS and all(
            each.is_integer or each.is_Boolean or each.is_Relational for each in formula.args
        ):
            return ON_EXTENTS[kind](*map(self._extent, formula.args))
        if kind in ("Pow", "PowByNatural") and formula.args[1].is_Integer and formula.args[1] > 0:
            return reduce(operator.mul, [self._extent(formula.args[0])] * int(formula.args[1]))
        if ratio := rounded_ratio(formula):
            return self._extent(ratio[0]) // ratio[1]
        raise ValueError(f"the size {formula} is no formula of whole numbers")

    def _tensor(self, formula: Any) -> Any:
        if formula.is_Symbol:
            return as_tensor(self._value(formula))
        if not formula.args:
            return as_tensor(plain_number(formula))
        kind = type(formula).__name__
        if kind not in ON_TENSORS:
            raise ValueError(f"plait cannot compute {formula} from named sizes")
        return ON_TENSORS[kind](*map(self._tensor, formula.args))
