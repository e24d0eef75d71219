"""An op of the sweep, and the choice of the variants that it is tried on."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

from op_sweep.operands import DTYPES, LAYOUTS, SHAPES, Operands, Shape, Variant

ALL = tuple(DTYPES)
INTEGERS = ("u8", "i16", "i32", "i64")
FLOATS = ("f32", "f64")
INEXACT = (*FLOATS, "c64")
BITS = ("bool", *INTEGERS)
REALS = (*INTEGERS, *FLOATS)
ORDERED = ("bool", *REALS)
NUMBERS = (*REALS, "c64")

# What an op's axis may be. None stands for all axes, or for an op that takes none.
Axes = Callable[[Shape], Sequence[int | None]]


def no_axis(shape: Shape) -> Sequence[int | None]:
    return [None]


def each_axis(shape: Shape) -> Sequence[int | None]:
    return range(len(shape))


def each_axis_or_all(shape: Shape) -> Sequence[int | None]:
    return [*each_axis(shape), None] if len(shape) > 1 else [0]


# Takes the module, plait or numpy, and returns an array or a tuple of them.
Function = Callable[[Any, Operands], Any]


@dataclass(frozen=True)
class Op:
    name: str
    function: Function
    dtypes: Sequence[str] = ALL
    axes: Axes = no_axis
    in_numpy: Function | None = None  # where NumPy spells it otherwise
    shapes: Sequence[Shape] = SHAPES
    samples: int = 8
    is_central: bool = False  # then every dtype meets every shape and axis, besides the samples


def call(name: str, *operands: str, **options: Any) -> Function:
    """The named function of the named operands, by default x, and along the axis if there is one."""

    def function(xp: Any, a: Operands) -> Any:
        along = {} if a.axis is None else {"axis": a.axis}
        return getattr(xp, name)(*(getattr(a, each) for each in operands or ["x"]), **along, **options)

    return function


Item = TypeVar("Item")


def dealt(items: Sequence[Item], generator: random.Random) -> Iterator[Item]:
    """All the items in a random order, over and over."""
    while True:
        yield from generator.sample(items, len(items))


def variants_of(op: Op, *, is_exhaustive: bool) -> list[Variant]:
    """A sample is the same in every run. It takes the dtypes in turn, as it does the layouts and axes."""
    places = [(shape, axis) for shape in op.shapes for axis in op.axes(shape)]
    if is_exhaustive:
        chosen = list(product(op.dtypes, places, LAYOUTS))
    else:
        generator = random.Random(op.name)
        layouts = ["contiguous", "contiguous", *LAYOUTS]  # the commonest, so it is dealt three times
        deals = zip(
            dealt(op.dtypes, generator), dealt(places, generator), dealt(layouts, generator), strict=True
        )
        chosen = [next(deals) for _ in range(op.samples)]
        if op.is_central:
            chosen += product(op.dtypes, places, ["contiguous"])
    # A vector is its own transpose, and broadcast it would be one number.
    variants = (
        Variant(
            dtype,
            shape,
            "contiguous" if len(shape) == 1 and layout in ("transposed", "broadcast") else layout,
            axis,
        )
        for dtype, (shape, axis), layout in chosen
    )
    return list(dict.fromkeys(variants))
