"""Hypothesis strategies for arrays, as NumPy's."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

BOOL = [np.dtype("bool")]
SIGNED = [np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)]
UNSIGNED = [np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype("float32"), np.dtype("float64")]
COMPLEX = [np.dtype("complex64"), np.dtype("complex128")]
INTEGERS = SIGNED + UNSIGNED
NUMBERS = INTEGERS + FLOATS
ALL = BOOL + NUMBERS


def special_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = special_values(np.finfo(dtype).dtype)[::2]
        return np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()
    if dtype.kind == "f":
        info = np.finfo(dtype)
        positive = [
            0,
            info.smallest_subnormal,
            info.tiny,
            1e-5,
            0.5,
            1,
            1.5,
            2,
            2.5,
            3,
            100,
            info.max,
            np.inf,
        ]
        return np.array([np.nan, *positive, *(-value for value in map(float, positive))], dtype)
    info = np.iinfo(dtype)
    values = {0, 1, 2, 3, 7, info.bits, info.max - 1, info.max, info.min, info.min + 1, -1, -2, -7}
    return np.array(sorted(value for value in values if value >= info.min), dtype)


def any_elements(dtype):
    return hnp.from_dtype(dtype).map(lambda number: np.asarray(number).item()) | st.sampled_from(
        special_values(dtype).tolist()
    )


def tame_elements(dtype):
    """Floats whose sums and products are exact in any order, and those that are not finite."""
    if dtype.kind != "f":
        return any_elements(dtype)
    return st.sampled_from([0.0, -0.0, 0.5, 1.0, -1.0, 2.0, -2.0] * 4 + [np.nan, np.inf, -np.inf])


def shapes(min_dims=0, max_dims=3, min_side=0, max_side=4):
    sides = st.sampled_from([*range(min_side, max_side + 1), *range(2, max_side + 1)])
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def arrays(draw, dtypes=tuple(ALL), shape=None, elements=any_elements, **limits):
    dtype = draw(st.sampled_from(dtypes))
    shape = draw(shapes(**limits)) if shape is None else shape
    array = draw(hnp.arrays(dtype, shape, elements=elements(dtype), fill=st.nothing()))
    if array.ndim == 0:
        return array
    return draw(st.sampled_from([array, np.asfortranarray(array), array[::-1].copy()[::-1]]))


def promotable(dtype, among):
    """Those that the standard promotes with it."""

    def promotes(other):
        kinds = {dtype.kind, other.kind}
        return len(kinds) == 1 or (kinds == {"i", "u"} and np.dtype("uint64") not in (dtype, other))

    return [other for other in among if promotes(other)]


@st.composite
def pairs(draw, dtypes, shapes=None, elements=any_elements):
    if shapes is None:
        shapes = draw(
            hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=4)
        ).input_shapes
    first = draw(arrays(dtypes, shapes[0], elements))
    return first, draw(arrays(promotable(first.dtype, dtypes), shapes[1], elements))


def an_axis(rank):
    return st.integers(-rank, rank - 1)


def some_axes(rank):
    return st.none() | hnp.valid_tuple_axes(rank) | (an_axis(rank) if rank else st.nothing())
