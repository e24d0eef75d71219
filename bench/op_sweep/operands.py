"""The arrays that ops are tried on: their dtypes, shapes, layouts and elements."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

COUNT = 10**6
BINS = 1000

DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
}
WIDER = {"f32": "float64", "c64": "complex128"}

Shape = tuple[int, ...]
VECTOR: Shape = (COUNT,)
SQUARE: Shape = (1000, 1000)
MATRICES: tuple[Shape, ...] = (
    (COUNT // 3, 3),
    (3, COUNT // 3),
    (COUNT // 16, 16),
    (COUNT // 100, 100),
    SQUARE,
)
SHAPES = (VECTOR, *MATRICES)

# For an operand's shape: the shape that is stored, and the view of it that gives the operand.
LAYOUTS: dict[str, tuple[Callable[[Shape], Shape], Callable[[Any, Any, Shape], Any]]] = {
    "contiguous": (lambda shape: shape, lambda xp, x, shape: x),
    "transposed": (lambda shape: shape[::-1], lambda xp, x, shape: x.T),
    "strided": (lambda shape: (*shape[:-1], 2 * shape[-1]), lambda xp, x, shape: x[..., ::2]),
    "reversed": (lambda shape: shape, lambda xp, x, shape: x[..., ::-1]),
    "broadcast": (lambda shape: (1, *shape[1:]), lambda xp, x, shape: xp.broadcast_to(x, shape)),
}


@dataclass(frozen=True)
class Variant:
    dtype: str
    shape: Shape
    layout: str
    axis: int | None

    def __str__(self) -> str:
        along = "" if self.axis is None else f" axis={self.axis}"
        return f"{self.dtype} {'x'.join(map(str, self.shape))} {self.layout}{along}"


@cache
def draws(kind: str, dtype: str) -> np.ndarray:
    """Enough elements for any layout. They are the same in every run."""
    generator = np.random.default_rng(list(kind.encode()))
    unit = generator.random(2 * COUNT)
    if kind in ("rare", "common"):
        return ((unit < 1e-6) == (kind == "rare")).astype(dtype)
    if dtype == "bool":
        return unit < 0.5
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        low, high = (
            (1, 7) if kind in ("small", "factors") else (max(limits.min, -COUNT), min(limits.max, COUNT))
        )
        return generator.integers(low, high, unit.size, endpoint=True).astype(dtype)
    if np.issubdtype(dtype, np.complexfloating):
        unit = unit + 1j * (generator.random(unit.size) - 0.5)
    if kind == "gappy":
        unit[generator.random(unit.size) < 1e-3] = np.nan
    if kind == "factors":
        return np.exp((unit - 0.5) / 100).astype(dtype)
    return (0.05 + 0.9 * unit if kind == "small" else 8 * unit - 4).astype(dtype)


class Operands:
    """A variant's arrays in one library. Each is made at its first use, in a call that is not timed."""

    def __init__(self, xp: Any, variant: Variant, *, is_wide: bool = False) -> None:
        self._xp = xp
        self._layout = variant.layout
        self._drawn_dtype = DTYPES[variant.dtype]
        self.dtype = WIDER.get(variant.dtype, self._drawn_dtype) if is_wide else self._drawn_dtype
        self.shape = variant.shape
        self.axis: Any = variant.axis
        self.length = math.prod(self.shape) if self.axis is None else self.shape[self.axis]

    def along(self, key: Any) -> tuple[Any, ...]:
        """The index that applies the key to the axis."""
        return (*[slice(None)] * self.axis, key)

    def _stored(self, elements: np.ndarray) -> Any:
        return elements if self._xp is np else self._xp.asarray(elements).eval()

    def _drawn(self, kind: str, shape: Shape) -> np.ndarray:
        elements = draws(kind, self._drawn_dtype)[: math.prod(shape)]
        return elements.reshape(shape).astype(self.dtype, copy=False)

    def _laid_out(self, kind: str) -> Any:
        stored_shape, view = LAYOUTS[self._layout]
        return view(self._xp, self._stored(self._drawn(kind, stored_shape(self.shape))), self.shape)

    def _positions(self, bound: int, shape: Shape | int) -> np.ndarray:
        return np.random.default_rng(0).integers(0, bound, shape)

    # These have the variant's dtype, shape and layout.

    @cached_property
    def x(self) -> Any:
        """Floats from -4 to 4, and integers up to a million in magnitude."""
        return self._laid_out("x")

    @cached_property
    def small(self) -> Any:
        """Floats between 0 and 1, and integers from 1 to 7: fit for a logarithm, a divisor or a shift."""
        return self._laid_out("small")

    @cached_property
    def factors(self) -> Any:
        """Floats so near to 1 that their product stays finite."""
        return self._laid_out("factors")

    @cached_property
    def gappy(self) -> Any:
        """Floats of which one in a thousand is NaN."""
        return self._laid_out("gappy")

    @cached_property
    def rare(self) -> Any:
        """Nearly all zeros, so that a search cannot end at once."""
        return self._laid_out("rare")

    @cached_property
    def common(self) -> Any:
        """Nearly all ones."""
        return self._laid_out("common")

    # The rest are contiguous.

    @cached_property
    def y(self) -> Any:
        return self._stored(self._drawn("y", self.shape))

    @cached_property
    def line(self) -> Any:
        """A vector as long as the axis."""
        return self._stored(self._drawn("y", (self.length,)))

    @cached_property
    def table(self) -> Any:
        """BINS ascending values."""
        return self._stored(np.sort(self._drawn("y", (BINS,))))

    @cached_property
    def mask(self) -> Any:
        return self._stored(draws("mask", "bool")[: math.prod(self.shape)].reshape(self.shape))

    @cached_property
    def sparse_mask(self) -> Any:
        """One element in a hundred is true."""
        return self._stored(self._positions(100, self.shape) == 0)

    @cached_property
    def line_mask(self) -> Any:
        return self._stored(np.arange(self.length) % 3 != 1)

    @cached_property
    def indices(self) -> Any:
        """As many positions along the axis as it has, with repeats."""
        return self._stored(self._positions(self.length, self.length))

    @cached_property
    def sorted_indices(self) -> Any:
        return self._stored(np.sort(self._positions(self.length, self.length)))

    @cached_property
    def permutation(self) -> Any:
        return self._stored(np.random.default_rng(0).permutation(self.length))

    @cached_property
    def full_indices(self) -> Any:
        """A position along the axis for each element."""
        return self._stored(self._positions(self.length, self.shape))

    @cached_property
    def bins(self) -> Any:
        """A number below BINS for each position along the axis."""
        return self._stored(self._positions(BINS, self.length))

    @cached_property
    def sorted_bins(self) -> Any:
        return self._stored(np.sort(self._positions(BINS, self.length)))

    @cached_property
    def counts(self) -> Any:
        """0, 1 or 2 for each position along the axis."""
        return self._stored(self._positions(3, self.length))
