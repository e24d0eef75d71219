from collections.abc import Callable, Iterator, Mapping, Sequence
import enum
import os
from typing import Any, NoReturn, overload

import plait._dtypes


class DType(enum.Enum):
    """
    The type of a tensor's elements. Wherever one is expected, NumPy's dtype, its name, or bool, int, float or complex serves too, and compares equal to it.
    """

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

    bool = 0

    uint8 = 1

    int8 = 2

    uint16 = 3

    int16 = 4

    uint32 = 5

    int32 = 6

    uint64 = 7

    int64 = 8

    float16 = 9

    bfloat16 = 10

    float32 = 11

    float64 = 12

    complex64 = 13

    complex128 = 14

    float8_e4m3fn = 15

    float8_e5m2 = 16

    def __eq__(self, other: object, /) -> bool: ...

    @property
    def __numpy_dtype__(self) -> object: ...

def _promote_types(arg0: plait._dtypes.DTypeLike, arg1: plait._dtypes.DTypeLike, /) -> DType: ...

class Device:
    """Where a tensor's elements are: 'cpu', 'cuda' or 'cuda:N'."""

    def __init__(self, name: str) -> None: ...

    def __eq__(self, arg: object, /) -> bool: ...

    def __hash__(self) -> int: ...

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

    def __reduce__(self) -> tuple: ...

class Extent:
    """
    Inside trace, a size that is known only by its name, such as the length of an axis. It takes +, -, *, // and %.
    """

    def __init__(self, name: str) -> None: ...

    def __add__(self, arg: int | Extent, /) -> int | Extent: ...

    def __radd__(self, arg: int | Extent, /) -> int | Extent: ...

    def __sub__(self, arg: int | Extent, /) -> int | Extent: ...

    def __rsub__(self, arg: int | Extent, /) -> int | Extent: ...

    def __mul__(self, arg: int | Extent, /) -> int | Extent: ...

    def __rmul__(self, arg: int | Extent, /) -> int | Extent: ...

    def __floordiv__(self, arg: int | Extent, /) -> int | Extent: ...

    def __rfloordiv__(self, arg: int | Extent, /) -> int | Extent: ...

    def __mod__(self, arg: int | Extent, /) -> int | Extent: ...

    def __rmod__(self, arg: int | Extent, /) -> int | Extent: ...

    def __neg__(self) -> int | Extent: ...

    def __eq__(self, arg: object, /) -> bool: ...

    def __hash__(self) -> int: ...

    def __bool__(self) -> bool: ...

    def __int__(self) -> int: ...

    def __repr__(self) -> str: ...

class Tensor:
    """
    An array whose elements are computed when they are read. Make one with asarray, zeros, rand or another function.
    """

    @property
    def shape(self) -> tuple[int, ...]:
        """
        The length of each axis. Inside trace, one that has a name is an Extent.
        """

    @property
    def ndim(self) -> int:
        """The number of axes."""

    @property
    def size(self, /) -> int:
        """The number of elements."""

    @property
    def dtype(self) -> DType:
        """The type of the elements."""

    @property
    def device(self) -> Device:
        """Where the elements are."""

    @property
    def is_evaluated(self) -> bool:
        """Whether the elements are stored."""

    @property
    def nbytes(self) -> int:
        """The size of the elements in bytes, whether or not they are stored."""

    @property
    def is_traced(self) -> bool:
        """Whether it stands for a value inside trace, and so has no elements."""

    @property
    def is_differentiated(self) -> bool:
        """Whether a gradient that is being taken goes through it."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Tensor]: ...

    def __array_namespace__(self, *, api_version: str | None = None) -> Any: ...

    def eval(self) -> Tensor:
        """Computes and stores the elements, and returns this tensor."""

    def to_device(self, device: Device | str, *, stream: object | None = None) -> Tensor:
        """
        The tensor on that device. One that is elsewhere is computed and copied now.
        """

    def item(self, /) -> Any:
        """The only element, as a Python number."""

    def tolist(self, /) -> Any:
        """Nested lists of Python numbers."""

    def tobytes(self) -> bytes:
        """The elements in row-major order."""

    def copy_to(self, destination: object) -> None:
        """
        Computes the elements straight into a NumPy array, or another writable buffer, of this shape and dtype. It may have any strides.
        """

    def __bool__(self) -> bool: ...

    def __int__(self) -> int: ...

    def __float__(self) -> float: ...

    def __complex__(self, /) -> complex: ...

    def __index__(self) -> int: ...

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

    def _repr_html_(self) -> object: ...

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...

    def __copy__(self) -> Tensor: ...

    def __array_function__(self, arg0: object, arg1: object, arg2: object, arg3: object, /) -> object: ...

    def __deepcopy__(self, arg: object, /) -> Tensor: ...

    def __reduce__(self, /) -> tuple[Any, ...]: ...

    @overload
    def __add__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __add__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __radd__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __radd__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __iadd__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __iadd__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __sub__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __sub__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rsub__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rsub__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __isub__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __isub__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __mul__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __mul__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rmul__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rmul__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __imul__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __imul__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __truediv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __truediv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rtruediv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rtruediv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __itruediv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __itruediv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __mod__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __mod__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rmod__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rmod__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __imod__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __imod__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __and__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __and__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rand__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rand__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __iand__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __iand__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __or__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __or__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ror__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ror__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ior__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ior__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __xor__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __xor__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rxor__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rxor__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ixor__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ixor__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __lshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __lshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rlshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rlshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ilshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ilshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rrshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rrshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __irshift__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __irshift__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __floordiv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __floordiv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rfloordiv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rfloordiv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ifloordiv__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ifloordiv__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __pow__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __pow__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rpow__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __rpow__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ipow__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ipow__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __eq__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __eq__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ne__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ne__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __lt__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __lt__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __le__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __le__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __gt__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __gt__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __ge__(self, arg: Tensor | complex | Extent, /) -> Tensor: ...

    @overload
    def __ge__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __matmul__(self, arg: Tensor, /) -> Tensor: ...

    @overload
    def __matmul__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __rmatmul__(self, arg: Tensor, /) -> Tensor: ...

    @overload
    def __rmatmul__(self, other: NoReturn, /) -> Tensor: ...

    @overload
    def __imatmul__(self, arg: Tensor, /) -> Tensor: ...

    @overload
    def __imatmul__(self, other: NoReturn, /) -> Tensor: ...

    def __neg__(self) -> Tensor: ...

    def __pos__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __contains__(self, arg: Tensor | complex | Extent, /) -> bool: ...

    __hash__: None = None

    __array_priority__: int = 1000

    def __getitem__(self, key: object, /) -> Tensor: ...

    def __setitem__(self, key: object, value: object, /) -> None: ...

    def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> object: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def squeeze(self, axis: int | Sequence[int] | None = None) -> Tensor:
        """A view without the given axes of length 1, or without all of those."""

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """A view in which two axes have changed places."""

    def narrow(self, axis: int, start: int | Extent, length: int | Extent) -> Tensor:
        """
        A view of `length` elements from `start` along an axis. Unlike a slice's, they must all exist.
        """

    def unfold(self, axis: int, size: int, step: int = 1) -> Tensor:
        """
        A read-only view of sliding windows of `size` elements, `step` apart. The axis then counts them, and a new last axis runs along each.
        """

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """
        A read-only view in which two axes give way to a last one, along their diagonal. A positive offset lies above the main one.
        """

    @property
    def T(self) -> Tensor:
        """The transpose of a matrix, as a view."""

    @property
    def real(self) -> Tensor:
        """The real part, as a view."""

    @real.setter
    def real(self, arg: object, /) -> None: ...

    @property
    def imag(self) -> Tensor:
        """The imaginary part, as a view. That of a real tensor is zeros."""

    @imag.setter
    def imag(self, arg: object, /) -> None: ...

    def conj(self) -> Tensor:
        """The complex conjugate."""

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""

    def transpose(self, *axes) -> Tensor:
        """
        A view with the axes in this order, or reversed, as in NumPy. To swap two, use swapaxes.
        """

    def reshape(self, *shape) -> Tensor:
        """
        The same elements in another shape, of which one length may be -1. It is a view where NumPy's is.
        """

    def astype(self, dtype: plait._dtypes.DTypeLike, *, copy: bool = True) -> Tensor:
        """
        The elements in another dtype. With copy=False, a tensor that has it already is returned itself.
        """

    def copy(self) -> Tensor:
        """
        A tensor with the same elements, which no write to this one or to memory that it borrows reaches.
        """

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor:
        """
        A copy in which these axes, and those between them, are one. By default it is a vector.
        """

    def sum(self, axis: int | Sequence[int] | None = None, *, dtype: plait._dtypes.DTypeLike | None = None, keepdims: bool = False) -> Tensor:
        """The sum. Integers give 64 bits. It reduces the given axes, or all."""

    def prod(self, axis: int | Sequence[int] | None = None, *, dtype: plait._dtypes.DTypeLike | None = None, keepdims: bool = False) -> Tensor:
        """The product. Integers give 64 bits. It reduces the given axes, or all."""

    def var(self, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
        """
        The variance, with the count less `correction` as its divisor. It reduces the given axes, or all.
        """

    def std(self, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
        """The square root of var. It reduces the given axes, or all."""

    def mean(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """The arithmetic mean. It reduces the given axes, or all."""

    def max(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """The largest element. NaN wins. It reduces the given axes, or all."""

    def min(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """The smallest element. NaN wins. It reduces the given axes, or all."""

    def argmax(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """
        The position of the first NaN, or else of the first largest element. It reduces the given axes, or all.
        """

    def argmin(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """
        The position of the first NaN, or else of the first smallest element. It reduces the given axes, or all.
        """

    def any(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """Whether any element is not zero. It reduces the given axes, or all."""

    def all(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """Whether no element is zero. It reduces the given axes, or all."""

    def count_nonzero(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """How many elements are not zero. It reduces the given axes, or all."""

    def logsumexp(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """
        log(sum(exp(x))), with no needless overflow. It reduces the given axes, or all.
        """

def take(x: Tensor, indices: Tensor, axis: int | None = None) -> Tensor:
    """
    The slices of x at the indices along an axis. With no axis, x is flattened first.
    """

def take_along_axis(x: Tensor, indices: Tensor, axis: int = -1) -> Tensor:
    """
    For each position of indices, which has the rank of x, the element of x that it names along the axis.
    """

def scatter_add(x: Tensor, indices: Tensor, values: Tensor | complex | Extent, *, axis: int = 0) -> Tensor:
    """x, with each value added to the element that take would read for it."""

def scatter_max(x: Tensor, indices: Tensor, values: Tensor | complex | Extent, *, axis: int = 0) -> Tensor:
    """
    As scatter_add, but each element becomes the largest of itself and its values. NaN wins.
    """

def scatter_min(x: Tensor, indices: Tensor, values: Tensor | complex | Extent, *, axis: int = 0) -> Tensor:
    """
    As scatter_add, but each element becomes the smallest of itself and its values. NaN wins.
    """

def last_good(x: Tensor) -> Tensor:
    """
    The value of x before the first of its updates that came from a bad index.
    """

def one_hot(indices: Tensor, classes: int | Extent, *, dtype: plait._dtypes.DTypeLike = DType.int64) -> Tensor:
    """A new last axis, which holds 1 at each index and 0 elsewhere."""

def nonzero(x: Tensor) -> tuple[Tensor, ...]:
    """
    For each axis, the positions of the elements that are not zero. It computes x now, unless that is traced.
    """

def from_dlpack(x: object, *, device: Device | str | None = None, copy: bool | None = None) -> Tensor:
    """
    A copy of x, which has __dlpack__ or is a capsule. With copy=False it borrows the memory, which must not change while a tensor can read it.
    """

def zeros(shape: int | Extent | Sequence[int | str | Extent], dtype: plait._dtypes.DTypeLike | None = None, *, device: Device | str | None = None) -> Tensor:
    """A tensor of zeros. With no dtype, it has the default float."""

def zeros_like(x: Tensor, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    A tensor of zeros. It has the shape of x and, by default, its dtype and device.
    """

def ones(shape: int | Extent | Sequence[int | str | Extent], dtype: plait._dtypes.DTypeLike | None = None, *, device: Device | str | None = None) -> Tensor:
    """A tensor of ones. With no dtype, it has the default float."""

def ones_like(x: Tensor, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    A tensor of ones. It has the shape of x and, by default, its dtype and device.
    """

def empty(shape: int | Extent | Sequence[int | str | Extent], dtype: plait._dtypes.DTypeLike | None = None, *, device: Device | str | None = None) -> Tensor:
    """
    A tensor to assign elements into. They start as zeros. With no dtype, it has the default float.
    """

def empty_like(x: Tensor, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    A tensor to assign elements into. They start as zeros. It has the shape of x and, by default, its dtype and device.
    """

def asarray(obj: object, dtype: plait._dtypes.DTypeLike | None = None, *, device: Device | str | None = None, copy: bool | None = None) -> Tensor:
    """
    A tensor from numbers, sequences or an array. Foreign memory is copied unless copy is False.
    """

def _from_bytes(arg0: bytes, arg1: int | Extent | Sequence[int | str | Extent], arg2: plait._dtypes.DTypeLike, /) -> Tensor: ...

def full(shape: int | Extent | Sequence[int | str | Extent], fill_value: Tensor | complex | Extent, dtype: plait._dtypes.DTypeLike | None = None, *, device: Device | str | None = None) -> Tensor:
    """
    A tensor that holds fill_value everywhere. With no dtype, a float gives the default float and an integer int64.
    """

def full_like(x: Tensor, fill_value: Tensor | complex | Extent, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    A tensor that holds fill_value everywhere. It has the shape of x and, by default, its dtype and device.
    """

def arange(start: Tensor | complex | Extent, stop: Tensor | complex | Extent | None = None, step: Tensor | complex | Extent = 1, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    start, start + step, ... up to but not including stop. With one argument, from 0 up to that. A bound may be a tensor of one element, which is computed now.
    """

def linspace(start: Tensor | complex | Extent, stop: Tensor | complex | Extent, num: int | Extent, *, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None, endpoint: bool = True) -> Tensor:
    """
    num evenly spaced values from start to stop, which may be tensors of one element. With endpoint=False, stop is left out.
    """

def eye(n_rows: int | Extent, n_cols: int | Extent | None = None, *, k: int = 0, dtype: plait._dtypes.DTypeLike | None = None, device: Device | str | None = None) -> Tensor:
    """
    Ones on diagonal k, and zeros elsewhere. A positive k lies above the main diagonal.
    """

def meshgrid(*arrays, indexing: str = 'xy') -> tuple[Tensor, ...]:
    """
    Each vector, repeated along the axes of the others. With 'xy' the first two axes are swapped, and with 'ij' they are not.
    """

def set_default_float(dtype: plait._dtypes.DTypeLike) -> None:
    """
    Chooses float32 or float64 for the floats that are given no dtype from now on.
    """

def default_float() -> DType:
    """
    The dtype of floats that are given none: float32, unless set_default_float chose float64.
    """

def tril(x: Tensor, *, k: int = 0) -> Tensor:
    """x with zeros above diagonal k of its last two axes."""

def triu(x: Tensor, *, k: int = 0) -> Tensor:
    """x with zeros below diagonal k of its last two axes."""

def abs(x: Tensor, /) -> Tensor:
    """The absolute value."""

def acos(x: Tensor, /) -> Tensor:
    """The inverse cosine, in radians."""

def acosh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic cosine."""

def asin(x: Tensor, /) -> Tensor:
    """The inverse sine, in radians."""

def asinh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic sine."""

def atan(x: Tensor, /) -> Tensor:
    """The inverse tangent, in radians."""

def atanh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic tangent."""

def bitwise_invert(x: Tensor, /) -> Tensor:
    """~x, of integers or booleans."""

def ceil(x: Tensor, /) -> Tensor:
    """Rounds up, and keeps the dtype."""

def cos(x: Tensor, /) -> Tensor:
    """The cosine of angles in radians."""

def cosh(x: Tensor, /) -> Tensor:
    """The hyperbolic cosine."""

def digamma(x: Tensor, /) -> Tensor:
    """The derivative of lgamma."""

def erf(x: Tensor, /) -> Tensor:
    """The error function."""

def erfc(x: Tensor, /) -> Tensor:
    """1 - erf(x), accurate where that is tiny."""

def erfinv(x: Tensor, /) -> Tensor:
    """The inverse of erf. It is infinite at -1 and 1, and NaN beyond."""

def exp(x: Tensor, /) -> Tensor:
    """e ** x."""

def exp2(x: Tensor, /) -> Tensor:
    """2 ** x."""

def expm1(x: Tensor, /) -> Tensor:
    """exp(x) - 1, accurate near 0."""

def floor(x: Tensor, /) -> Tensor:
    """Rounds down, and keeps the dtype."""

def gelu(x: Tensor, /) -> Tensor:
    """x times the standard normal distribution function of x."""

def gelu_tanh(x: Tensor, /) -> Tensor:
    """The usual approximation of gelu by tanh."""

def isfinite(x: Tensor, /) -> Tensor:
    """Whether each element is neither infinite nor NaN."""

def isinf(x: Tensor, /) -> Tensor:
    """Whether each element is infinite."""

def isnan(x: Tensor, /) -> Tensor:
    """Whether each element is NaN."""

def lgamma(x: Tensor, /) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""

def log(x: Tensor, /) -> Tensor:
    """The natural logarithm."""

def log10(x: Tensor, /) -> Tensor:
    """The logarithm to base 10."""

def log1p(x: Tensor, /) -> Tensor:
    """log(1 + x), accurate near 0."""

def log2(x: Tensor, /) -> Tensor:
    """The logarithm to base 2."""

def logical_not(x: Tensor, /) -> Tensor:
    """Whether each element is zero."""

def negative(x: Tensor, /) -> Tensor:
    """-x."""

def positive(x: Tensor, /) -> Tensor:
    """+x: a new tensor with the same elements."""

def reciprocal(x: Tensor, /) -> Tensor:
    """1 / x."""

def relu(x: Tensor, /) -> Tensor:
    """maximum(x, 0), in the same dtype."""

def round(x: Tensor, /) -> Tensor:
    """Rounds to the nearest integer, with ties to even, and keeps the dtype."""

def rsqrt(x: Tensor, /) -> Tensor:
    """1 / sqrt(x)."""

def sigmoid(x: Tensor, /) -> Tensor:
    """1 / (1 + exp(-x))."""

def sign(x: Tensor, /) -> Tensor:
    """
    -1, 0 or 1, and NaN for NaN. Of a complex number that is not 0, x / abs(x).
    """

def signbit(x: Tensor, /) -> Tensor:
    """Whether the sign bit is set, as it is in -0.0."""

def silu(x: Tensor, /) -> Tensor:
    """x * sigmoid(x)."""

def sin(x: Tensor, /) -> Tensor:
    """The sine of angles in radians."""

def sinh(x: Tensor, /) -> Tensor:
    """The hyperbolic sine."""

def sqrt(x: Tensor, /) -> Tensor:
    """The square root."""

def square(x: Tensor, /) -> Tensor:
    """x * x."""

def stop_gradient(x: Tensor, /) -> Tensor:
    """
    The same elements, as a constant to every gradient that is being taken.
    """

def tan(x: Tensor, /) -> Tensor:
    """The tangent of angles in radians."""

def tanh(x: Tensor, /) -> Tensor:
    """The hyperbolic tangent."""

def trunc(x: Tensor, /) -> Tensor:
    """Rounds toward zero, and keeps the dtype."""

def conj(x: Tensor, /) -> Tensor:
    """The complex conjugate."""

def angle(x: Tensor, /) -> Tensor:
    """The angle of a complex number, in radians from -pi to pi."""

def add(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 + x2."""

def atan2(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """The angle of the point (x2, x1), in radians from -pi to pi."""

def bitwise_and(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 & x2, of integers or booleans."""

def bitwise_left_shift(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 << x2. A count that is negative or too large shifts every bit out."""

def bitwise_or(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 | x2, of integers or booleans."""

def bitwise_right_shift(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 >> x2. A count that is negative or too large shifts every bit out."""

def bitwise_xor(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 ^ x2, of integers or booleans."""

def copysign(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """The magnitude of x1 with the sign of x2."""

def divide(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 / x2. Integers give the default float."""

def floor_divide(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 // x2: the quotient, rounded down."""

def greater(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 > x2."""

def greater_equal(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 >= x2."""

def hypot(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """sqrt(x1 * x1 + x2 * x2), with no needless overflow."""

def less(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 < x2."""

def less_equal(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 <= x2."""

def logaddexp(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """log(exp(x1) + exp(x2)), with no needless overflow."""

def logical_and(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """Whether both are not zero."""

def logical_or(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """Whether either is not zero."""

def logical_xor(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """Whether exactly one is not zero."""

def make_complex(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 + x2 * 1j, exactly: an infinite part makes no NaN."""

def maximum(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """The larger of each pair. NaN wins."""

def minimum(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """The smaller of each pair. NaN wins."""

def multiply(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 * x2."""

def nextafter(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """The next float after x1 in the direction of x2."""

def not_equal(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 != x2."""

def pow(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 ** x2."""

def remainder(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 % x2, which has the sign of x2."""

def subtract(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 - x2."""

def equal(x1: Tensor | complex, x2: Tensor | complex, /) -> Tensor:
    """x1 == x2, for each element. array_equal compares whole tensors."""

def clip(x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """
    minimum(maximum(x, min), max), in the dtype of x. A bound of None is no bound.
    """

def where(condition: Tensor, x1: Tensor | complex | Extent, x2: Tensor | complex | Extent) -> Tensor:
    """
    x1 where the boolean condition is true, and x2 elsewhere. Both are computed.
    """

def fma(a: Tensor | complex | Extent, b: Tensor | complex | Extent, c: Tensor | complex | Extent) -> Tensor:
    """a * b + c, rounded once."""

def bitcast(x: Tensor, dtype: plait._dtypes.DTypeLike) -> Tensor:
    """The same bits as another dtype of the same size. Neither may be bool."""

def array_equal(x1: Tensor, x2: Tensor) -> bool:
    """
    Whether the shapes are the same, and x1 == x2 everywhere. It computes both.
    """

def allclose(x1: Tensor, x2: Tensor | complex | Extent, rtol: float = 1e-05, atol: float = 1e-08) -> bool:
    """
    Whether abs(x1 - x2) <= atol + rtol * abs(x2) everywhere. NaN is close to nothing, and an infinity only to itself. It computes both.
    """

def squeeze(x: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """A view without the given axes of length 1, or without all of those."""

def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """A view in which two axes have changed places."""

def narrow(x: Tensor, axis: int, start: int | Extent, length: int | Extent) -> Tensor:
    """
    A view of `length` elements from `start` along an axis. Unlike a slice's, they must all exist.
    """

def unfold(x: Tensor, axis: int, size: int, step: int = 1) -> Tensor:
    """
    A read-only view of sliding windows of `size` elements, `step` apart. The axis then counts them, and a new last axis runs along each.
    """

def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """
    A read-only view in which two axes give way to a last one, along their diagonal. A positive offset lies above the main one.
    """

def reshape(x: Tensor, shape: int | Extent | Sequence[int | str | Extent], *, copy: bool | None = None) -> Tensor:
    """
    The same elements in another shape, of which one length may be -1. It is a view where NumPy's is.
    """

def real(x: Tensor, /) -> Tensor:
    """The real part, as a view. That of a real tensor is x itself."""

def imag(x: Tensor, /) -> Tensor:
    """The imaginary part, as a view. That of a real tensor is zeros."""

def broadcast_to(x: Tensor, shape: int | Extent | Sequence[int | str | Extent]) -> Tensor:
    """
    A read-only view that repeats x along new leading axes and axes of length 1.
    """

def broadcast_shapes(*shapes) -> tuple[int, ...]:
    """The shape that all of these broadcast to."""

def broadcast_arrays(*arrays) -> tuple[Tensor, ...]:
    """Each tensor in the shape that they all broadcast to."""

def expand_dims(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """A view with axes of length 1 at these places in the result."""

def permute_dims(x: Tensor, axes: int | Sequence[int]) -> Tensor:
    """A view whose axis i is axis axes[i] of x."""

def transpose(x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """permute_dims, which with no axes reverses them."""

def moveaxis(x: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """
    A view in which these axes have moved, and the others keep their order.
    """

def matrix_transpose(x: Tensor) -> Tensor:
    """A view with the last two axes swapped."""

def flip(x: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """A view that runs backwards along the given axes, or along all."""

def unstack(x: Tensor, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view for each position along an axis, without that axis."""

def split(x: Tensor, indices_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """
    Views of x along an axis: that many equal parts or, as in NumPy, the parts between the listed positions.
    """

def copy(x: Tensor) -> Tensor:
    """
    A tensor with the same elements, which no write to x or to memory that it borrows reaches.
    """

def astype(x: Tensor, dtype: plait._dtypes.DTypeLike, *, copy: bool = True, device: Device | str | None = None) -> Tensor:
    """
    The elements in another dtype. With copy=False, a tensor that is already as asked is returned itself.
    """

def concat(arrays: Sequence[Tensor], axis: int | None = 0) -> Tensor:
    """
    Joins tensors along an existing axis. With axis=None they are flattened first.
    """

def stack(arrays: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""

def repeat(x: Tensor, repeats: Tensor | int | Extent, axis: int | None = None) -> Tensor:
    """
    Each element several times in a row. With no axis, x is flattened first. A tensor of counts is computed now, unless it is traced.
    """

def roll(x: Tensor, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """
    Moves elements to higher positions, wrapping round at the end. With no axis, in row-major order.
    """

def tile(x: Tensor, repetitions: int | Extent | Sequence[int | str | Extent]) -> Tensor:
    """The whole of x, repetitions[i] times along axis i."""

def pad(x: Tensor, padding: int | Extent | tuple[int | Extent, int | Extent] | Sequence[tuple[int | Extent, int | Extent]], mode: str = 'constant', *, value: Tensor | complex | Extent | None = None) -> Tensor:
    """
    x with a border. The padding is one amount, one (before, after) for all axes, or such a pair for each. The modes are NumPy's 'constant', which fills with value or 0, 'edge', 'reflect', 'symmetric' and 'wrap'.
    """

def sum(x: Tensor, axis: int | Sequence[int] | None = None, *, dtype: plait._dtypes.DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """The sum. Integers give 64 bits. It reduces the given axes, or all."""

def prod(x: Tensor, axis: int | Sequence[int] | None = None, *, dtype: plait._dtypes.DTypeLike | None = None, keepdims: bool = False) -> Tensor:
    """The product. Integers give 64 bits. It reduces the given axes, or all."""

def var(x: Tensor, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """
    The variance, with the count less `correction` as its divisor. It reduces the given axes, or all.
    """

def std(x: Tensor, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """The square root of var. It reduces the given axes, or all."""

def mean(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """The arithmetic mean. It reduces the given axes, or all."""

def max(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """The largest element. NaN wins. It reduces the given axes, or all."""

def min(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """The smallest element. NaN wins. It reduces the given axes, or all."""

def argmax(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The position of the first NaN, or else of the first largest element. It reduces the given axes, or all.
    """

def argmin(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The position of the first NaN, or else of the first smallest element. It reduces the given axes, or all.
    """

def any(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether any element is not zero. It reduces the given axes, or all."""

def all(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is zero. It reduces the given axes, or all."""

def count_nonzero(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero. It reduces the given axes, or all."""

def logsumexp(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    log(sum(exp(x))), with no needless overflow. It reduces the given axes, or all.
    """

def cumulative_sum(x: Tensor, *, axis: int | None = None, dtype: plait._dtypes.DTypeLike | None = None, include_initial: bool = False) -> Tensor:
    """
    Running sums along an axis, which only a vector may leave out. include_initial puts a 0 first.
    """

def cumulative_prod(x: Tensor, *, axis: int | None = None, dtype: plait._dtypes.DTypeLike | None = None, include_initial: bool = False) -> Tensor:
    """
    Running products along an axis, which only a vector may leave out. include_initial puts a 1 first.
    """

def cumsum(x: Tensor, axis: int | None = None) -> Tensor:
    """Running sums along an axis. With no axis, x is flattened first."""

def cumprod(x: Tensor, axis: int | None = None) -> Tensor:
    """Running products along an axis. With no axis, x is flattened first."""

def cummax(x: Tensor, axis: int | None = None) -> Tensor:
    """
    The largest element so far along an axis. NaN wins. With no axis, x is flattened first.
    """

def cummin(x: Tensor, axis: int | None = None) -> Tensor:
    """
    The smallest element so far along an axis. NaN wins. With no axis, x is flattened first.
    """

def sort(x: Tensor, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """
    The elements in order along an axis. It is always stable, and NaN counts as above every number.
    """

def argsort(x: Tensor, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """
    The positions along the axis that sort takes its elements from, as int64.
    """

def topk(x: Tensor, k: int | Extent, *, axis: int = -1, descending: bool = True) -> tuple[Tensor, Tensor]:
    """
    The k largest elements along an axis, in order, and their positions. With descending=False, the smallest.
    """

def diff(x: Tensor, n: int = 1, axis: int = -1, *, prepend: Tensor | complex | Extent | None = None, append: Tensor | complex | Extent | None = None) -> Tensor:
    """
    Each element less the one before it along an axis, taken n times over. prepend and append extend x first.
    """

def searchsorted(x1: Tensor, x2: Tensor | complex | Extent, *, side: str = 'left', sorter: Tensor | None = None) -> Tensor:
    """
    Where each of x2 would be inserted to keep x1 ascending: before its equals for side='left', and after them for 'right'.
    """

def isin(x1: Tensor | complex | Extent, x2: Tensor | complex | Extent, *, invert: bool = False) -> Tensor:
    """Whether each element of x1 equals any of x2."""

def _unique(x: Tensor) -> tuple[Tensor, ...]: ...

def _solve(x1: Tensor, x2: Tensor) -> Tensor: ...

def _solve_triangular(a: Tensor, b: Tensor, upper: bool) -> Tensor: ...

def _inv(x: Tensor) -> Tensor: ...

def _cholesky(x: Tensor, upper: bool) -> Tensor: ...

def _matrix_power(x: Tensor, n: int) -> Tensor: ...

def _det(x: Tensor) -> Tensor: ...

def _slogdet(x: Tensor) -> tuple[Tensor, ...]: ...

def _eigh(x: Tensor) -> tuple[Tensor, ...]: ...

def _eigvalsh(x: Tensor) -> Tensor: ...

def _eig(x: Tensor) -> tuple[Tensor, ...]: ...

def _eigvals(x: Tensor) -> Tensor: ...

def _qr(x: Tensor, mode: str) -> tuple[Tensor, ...]: ...

def _svd(x: Tensor, full_matrices: bool) -> tuple[Tensor, ...]: ...

def _svdvals(x: Tensor) -> Tensor: ...

def _matrix_rank(x: Tensor, rtol: Tensor | complex | Extent | None = None) -> Tensor: ...

def _pinv(x: Tensor, rtol: Tensor | complex | Extent | None = None) -> Tensor: ...

def _lstsq(a: Tensor, b: Tensor, rcond: Tensor | complex | Extent | None = None) -> tuple[Tensor, ...]: ...

def _vector_norm(x: Tensor, ord: float, axis: int | Sequence[int] | None, keepdims: bool) -> Tensor: ...

def _matrix_norm(x: Tensor, ord: float | str, keepdims: bool) -> Tensor: ...

def _norm(x: Tensor, ord: float | str | None, axis: int | Sequence[int] | None, keepdims: bool) -> Tensor: ...

def _trace_of_matrix(x: Tensor, offset: int, dtype: plait._dtypes.DTypeLike | None = None) -> Tensor: ...

def _outer(x1: Tensor, x2: Tensor) -> Tensor: ...

def outer(a: Tensor, b: Tensor) -> Tensor:
    """
    Each element of a times each of b, as a matrix. Both are flattened first.
    """

def cross(x1: Tensor, x2: Tensor, *, axis: int = -1) -> Tensor:
    """The cross product along an axis of extent 3. The other axes broadcast."""

def median(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The middle element, or the mean of the middle two. NaN wins. It reduces the given axes, or all.
    """

def nanmedian(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The median of the elements that are not NaN. It reduces the given axes, or all.
    """

def nansum(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The sum of the elements that are not NaN. It reduces the given axes, or all.
    """

def nanprod(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The product of the elements that are not NaN. It reduces the given axes, or all.
    """

def nanmean(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The mean of the elements that are not NaN. It reduces the given axes, or all.
    """

def nanmin(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The smallest element that is not NaN. It reduces the given axes, or all.
    """

def nanmax(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The largest element that is not NaN. It reduces the given axes, or all.
    """

def nanvar(x: Tensor, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, ddof: float = 0.0, keepdims: bool = False) -> Tensor:
    """
    The variance of the elements that are not NaN. ddof is NumPy's name for correction. It reduces the given axes, or all.
    """

def nanstd(x: Tensor, axis: int | Sequence[int] | None = None, *, correction: float = 0.0, ddof: float = 0.0, keepdims: bool = False) -> Tensor:
    """The square root of nanvar. It reduces the given axes, or all."""

def nanargmin(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The position of the first smallest element that is not NaN. If all are NaN it raises ValueError, or gives -1 for a traced x. It reduces the given axes, or all.
    """

def nanargmax(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
    """
    The position of the first largest element that is not NaN. If all are NaN it raises ValueError, or gives -1 for a traced x. It reduces the given axes, or all.
    """

def quantile(x: Tensor, q: Tensor | float | Sequence[float | Tensor], axis: int | Sequence[int] | None = None, *, method: str = 'linear', keepdims: bool = False) -> Tensor:
    """
    The value that a fraction q of the elements lie below, along the given axes or all. q is a number, a list or a tensor, and its axes come first in the result. The methods are NumPy's. NaN wins.
    """

def percentile(x: Tensor, q: Tensor | float | Sequence[float | Tensor], axis: int | Sequence[int] | None = None, *, method: str = 'linear', keepdims: bool = False) -> Tensor:
    """As quantile, with q from 0 to 100."""

def nanquantile(x: Tensor, q: Tensor | float | Sequence[float | Tensor], axis: int | Sequence[int] | None = None, *, method: str = 'linear', keepdims: bool = False) -> Tensor:
    """The quantiles of the elements that are not NaN."""

def nanpercentile(x: Tensor, q: Tensor | float | Sequence[float | Tensor], axis: int | Sequence[int] | None = None, *, method: str = 'linear', keepdims: bool = False) -> Tensor:
    """As nanquantile, with q from 0 to 100."""

def histogram(x: Tensor, bins: Tensor | float | Sequence[float | Tensor] = 10, range: Tensor | float | Sequence[float | Tensor] | None = None, density: bool = False, weights: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """
    The counts of the elements in bins, and the edges of those. bins is the edges, or a number of equal bins over the range, which by default is that of x. A bin holds its left edge, and the last holds both.
    """

def bincount(x: Tensor, weights: Tensor | None = None, minlength: int | Extent = 0, *, length: int | Extent | None = None) -> Tensor:
    """
    How often each of 0, 1, 2, ... occurs in a vector, or the sum of its weights. With a length, the shape does not depend on the elements, and those outside it are left out.
    """

def cov(x: Tensor, y: Tensor | None = None, rowvar: bool = True, bias: bool = False, ddof: float | None = None, fweights: Tensor | None = None, aweights: Tensor | None = None) -> Tensor:
    """
    The covariance of each pair of variables, which are the rows of x and then of y, or the columns if rowvar is false. The divisor is the number of observations less ddof: by default 1, or 0 with bias.
    """

def corrcoef(x: Tensor, y: Tensor | None = None, rowvar: bool = True) -> Tensor:
    """
    Pearson's correlation of each pair of variables, which are laid out as for cov.
    """

def interp(x: Tensor | float | Sequence[float | Tensor], xp: Tensor | float | Sequence[float | Tensor], fp: Tensor | float | Sequence[float | Tensor], left: float | None = None, right: float | None = None, period: float | None = None) -> Tensor:
    """
    At each x, the piecewise linear function through the points (xp, fp), where xp rises. Beyond them it is left and right, by default the ends of fp, unless it repeats with a period.
    """

def layer_norm(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float = 1e-05) -> Tensor:
    """Over the last axis: (x - mean) / sqrt(variance + eps) * weight + bias."""

def rms_norm(x: Tensor, weight: Tensor, *, eps: float = 1e-06) -> Tensor:
    """Over the last axis: x / sqrt(mean(x * x) + eps) * weight."""

def batch_norm(x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float = 1e-05) -> Tensor:
    """
    (x - mean) / sqrt(variance + eps) * weight + bias, for x[batch, channels, ...]. The others have an element for each channel.
    """

def batch_norm_training(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float = 1e-05) -> tuple[Tensor, Tensor, Tensor]:
    """
    batch_norm with the statistics of x itself. Returns the output, the mean and the variance, which has no correction.
    """

def group_norm(x: Tensor, groups: int, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float = 1e-05) -> Tensor:
    """
    Normalizes each sample of x[batch, channels, ...] over each group of adjacent channels. The weight and the bias have an element for each channel.
    """

def matmul(x1: Tensor, x2: Tensor) -> Tensor:
    """
    x1 @ x2: the matrix product over the last two axes. The others broadcast.
    """

def tensordot(x1: Tensor, x2: Tensor, *, axes: int | tuple[int | Sequence[int], int | Sequence[int]] = 2) -> Tensor:
    """
    The sum of products over the last `axes` axes of x1 and the first of x2, or over a pair of lists of axes.
    """

def vecdot(x1: Tensor, x2: Tensor, *, axis: int = -1) -> Tensor:
    """The sum of x1 * x2 along one axis."""

def einsum(equation: str, *operands) -> Tensor:
    """A sum of products in NumPy's notation, such as 'bij,bjk->bik'."""

def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight.T + bias."""

def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis, with no needless overflow."""

def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """x - logsumexp(x) along an axis."""

def cross_entropy(logits: Tensor, labels: Tensor, *, reduction: str = 'mean', ignored_label: int | None = None, label_smoothing: float = 0.0) -> Tensor:
    """
    The loss of logits[..., classes] against integer labels[...]. The reduction is 'mean', 'sum' or 'none'. Rows with the ignored label have no loss, and do not count in a mean.
    """

def conv1d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Convolution as in PyTorch, which does not flip the kernel: x[batch, in, ...] with weight[out, in / groups, ...]. The padding may be 'valid', which is none, or 'same', which gives ceil(length / stride) results.
    """

def conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Convolution as in PyTorch, which does not flip the kernel: x[batch, in, ...] with weight[out, in / groups, ...]. The padding may be 'valid', which is none, or 'same', which gives ceil(length / stride) results.
    """

def conv3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Convolution as in PyTorch, which does not flip the kernel: x[batch, in, ...] with weight[out, in / groups, ...]. The padding may be 'valid', which is none, or 'same', which gives ceil(length / stride) results.
    """

def conv_transpose1d(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, output_padding: int | Extent | Sequence[int | str | Extent] = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Transposed convolution as in PyTorch: x[batch, in, ...] with weight[in, out / groups, ...]. The padding is cut from both ends of the result, and output_padding lengthens it. The padding may be 'valid', which is none, or 'same', which gives length * stride results.
    """

def conv_transpose2d(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, output_padding: int | Extent | Sequence[int | str | Extent] = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Transposed convolution as in PyTorch: x[batch, in, ...] with weight[in, out / groups, ...]. The padding is cut from both ends of the result, and output_padding lengthens it. The padding may be 'valid', which is none, or 'same', which gives length * stride results.
    """

def conv_transpose3d(x: Tensor, weight: Tensor, bias: Tensor | None = None, *, stride: int | Extent | Sequence[int | str | Extent] = 1, padding: int | Extent | Sequence[int | str | Extent] | str = 0, output_padding: int | Extent | Sequence[int | str | Extent] = 0, dilation: int | Extent | Sequence[int | str | Extent] = 1, groups: int = 1) -> Tensor:
    """
    Transposed convolution as in PyTorch: x[batch, in, ...] with weight[in, out / groups, ...]. The padding is cut from both ends of the result, and output_padding lengthens it. The padding may be 'valid', which is none, or 'same', which gives length * stride results.
    """

def max_pool1d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last axis. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def avg_pool1d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None) -> Tensor:
    """
    The mean of each window over the last axis. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end.
    """

def adaptive_max_pool1d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None], *, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last axis. The windows are chosen to give the lengths in `size`, where None keeps a length. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def adaptive_avg_pool1d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None]) -> Tensor:
    """
    The mean of each window over the last axis. The windows are chosen to give the lengths in `size`, where None keeps a length.
    """

def max_unpool1d(x: Tensor, indices: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, output_size: int | Extent | Sequence[int | str | Extent] | None = None) -> Tensor:
    """
    Zeros, with each element of x at its index from max_pool1d. output_size gives the last lengths of the result, or its whole shape.
    """

def max_pool2d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last two axes. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def avg_pool2d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None) -> Tensor:
    """
    The mean of each window over the last two axes. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end.
    """

def adaptive_max_pool2d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None], *, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last two axes. The windows are chosen to give the lengths in `size`, where None keeps a length. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def adaptive_avg_pool2d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None]) -> Tensor:
    """
    The mean of each window over the last two axes. The windows are chosen to give the lengths in `size`, where None keeps a length.
    """

def max_unpool2d(x: Tensor, indices: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, output_size: int | Extent | Sequence[int | str | Extent] | None = None) -> Tensor:
    """
    Zeros, with each element of x at its index from max_pool2d. output_size gives the last lengths of the result, or its whole shape.
    """

def max_pool3d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last three axes. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def avg_pool3d(x: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, dilation: int | Extent | Sequence[int | str | Extent] = 1, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None) -> Tensor:
    """
    The mean of each window over the last three axes. The stride is by default the window's size. ceil_mode keeps a last window that starts inside, but runs over the end.
    """

def adaptive_max_pool3d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None], *, return_indices: bool = False) -> Any:
    """
    The largest element of each window over the last three axes. The windows are chosen to give the lengths in `size`, where None keeps a length. With return_indices, it also returns the row-major position of each among the pooled axes.
    """

def adaptive_avg_pool3d(x: Tensor, size: int | Extent | Sequence[int | str | Extent] | Sequence[int | Extent | None]) -> Tensor:
    """
    The mean of each window over the last three axes. The windows are chosen to give the lengths in `size`, where None keeps a length.
    """

def max_unpool3d(x: Tensor, indices: Tensor, window: int | Extent | Sequence[int | str | Extent], stride: int | Extent | Sequence[int | str | Extent] | None = None, padding: int | Extent | Sequence[int | str | Extent] = 0, *, output_size: int | Extent | Sequence[int | str | Extent] | None = None) -> Tensor:
    """
    Zeros, with each element of x at its index from max_pool3d. output_size gives the last lengths of the result, or its whole shape.
    """

def interpolate(x: Tensor, size: int | int | Extent | Sequence[int | str | Extent] | None = None, scale_factor: float | Sequence[float] | None = None, *, mode: str = 'nearest', align_corners: bool = False, antialias: bool = False) -> Tensor:
    """
    Resamples the last axes to the lengths in `size`, or by scale_factor, as PyTorch does. One number serves every axis after the first two. The modes are 'nearest', 'nearest-exact', 'linear' or 'bilinear' or 'trilinear', 'cubic' or 'bicubic', 'lanczos' and 'area'. antialias widens the filter when shrinking, as Pillow does.
    """

def grid_sample(x: Tensor, grid: Tensor, mode: str = 'bilinear', padding_mode: str = 'zeros', align_corners: bool = False) -> Tensor:
    """
    x[batch, channels, ...] at the points of grid[batch, ..., coordinates], which run from -1 to 1. The first coordinate is along the last axis. The mode is 'nearest', 'bilinear' or 'bicubic', and padding_mode is 'zeros', 'border' or 'reflection'.
    """

def affine_grid(theta: Tensor, size: int | Extent | Sequence[int | str | Extent], align_corners: bool = False) -> Tensor:
    """
    The grid with which grid_sample gives a result of `size`. theta[batch, 2, 3] maps each point (x, y, 1) of the result to one of the source, and theta[batch, 3, 4] does so for volumes.
    """

def attention(q: Tensor, k: Tensor, v: Tensor, *, causal: bool = False, mask: Tensor | None = None, scale: float | None = None, softcap: float | None = None, window: int | None = None) -> Tensor:
    """
    softmax(scale * q @ k.mT) @ v, in one kernel that never stores the scores. `softcap` bounds the scores by a tanh, and with `window` a query sees only the keys that are fewer than so many positions from its own.
    """

def quantize(x: Tensor, bits: int = 8, group: int | None = 32, axis: int = -1, *, scale_dtype: plait._dtypes.DTypeLike = DType.float16) -> tuple[Tensor, Tensor]:
    """
    Returns integer codes of 8 or 4 bits, and a scale for each group of elements along the axis. With group=None, the whole axis is one group. Two codes of 4 bits share a byte.
    """

def dequantize(codes: Tensor, scales: Tensor, bits: int = 8, group: int | None = 32, axis: int = -1) -> Tensor:
    """
    Each code times its group's scale, in float32. It is an expression that stays packed in products and in take.
    """

def fake_quantize(x: Tensor, bits: int = 8, group: int | None = 32, axis: int = -1, *, scale_dtype: plait._dtypes.DTypeLike = DType.float16) -> Tensor:
    """
    dequantize of quantize, as ops that fuse. Its gradient is that of the identity.
    """

def manual_seed(seed: int) -> None:
    """
    Restarts the process's generator, which serves the draws that are given no key.
    """

def random_key(seed: int, *, device: Device | str | None = None) -> Tensor:
    """A key: the same one gives the same draws."""

def split_key(key: Tensor, count: int | Extent = 2) -> Tensor:
    """A vector of independent keys."""

def rand(shape: int | Extent | Sequence[int | str | Extent], *, dtype: plait._dtypes.DTypeLike | None = None, key: Tensor | None = None, device: Device | str | None = None) -> Tensor:
    """Random floats, uniform on [0, 1)."""

def randn(shape: int | Extent | Sequence[int | str | Extent], *, dtype: plait._dtypes.DTypeLike | None = None, key: Tensor | None = None, device: Device | str | None = None) -> Tensor:
    """Random floats, normal with mean 0 and variance 1."""

def randint(low: int, high: int, shape: int | Extent | Sequence[int | str | Extent], *, dtype: plait._dtypes.DTypeLike | None = None, key: Tensor | None = None, device: Device | str | None = None) -> Tensor:
    """Uniform on the integers from low up to but not including high."""

def randperm(count: int | Extent, *, dtype: plait._dtypes.DTypeLike | None = None, key: Tensor | None = None, device: Device | str | None = None) -> Tensor:
    """The numbers below count, in a random order."""

def multinomial(weights: Tensor, count: int | Extent, *, replacement: bool = False, key: Tensor | None = None) -> Tensor:
    """
    Draws count positions along the last axis, each as likely as its share of its row's weights.
    """

def dropout(x: Tensor, probability: float, *, key: Tensor | None = None) -> Tensor:
    """
    Zeroes each element with that probability, and divides the others by 1 - probability.
    """

def _fft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _ifft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _rfft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _irfft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _hfft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _ihfft(x: Tensor, n: int | Extent | None, axis: int, norm: str | None) -> Tensor: ...

def _fftn(x: Tensor, s: int | Extent | Sequence[int | str | Extent] | None, axes: int | Sequence[int] | None, norm: str | None) -> Tensor: ...

def _ifftn(x: Tensor, s: int | Extent | Sequence[int | str | Extent] | None, axes: int | Sequence[int] | None, norm: str | None) -> Tensor: ...

def _rfftn(x: Tensor, s: int | Extent | Sequence[int | str | Extent] | None, axes: int | Sequence[int] | None, norm: str | None) -> Tensor: ...

def _irfftn(x: Tensor, s: int | Extent | Sequence[int | str | Extent] | None, axes: int | Sequence[int] | None, norm: str | None) -> Tensor: ...

def _fftfreq(n: int | Extent, d: float, dtype: plait._dtypes.DTypeLike | None, device: Device | str | None) -> Tensor: ...

def _rfftfreq(n: int | Extent, d: float, dtype: plait._dtypes.DTypeLike | None, device: Device | str | None) -> Tensor: ...

def _fftshift(x: Tensor, axes: int | Sequence[int] | None) -> Tensor: ...

def _ifftshift(x: Tensor, axes: int | Sequence[int] | None) -> Tensor: ...

def _stft(x: Tensor, n_fft: int, hop_length: int | None, window: Tensor | None, center: bool, pad_mode: str, normalized: bool) -> Tensor: ...

def _istft(x: Tensor, n_fft: int, hop_length: int | None, window: Tensor | None, center: bool, normalized: bool, length: int | Extent | None, return_complex: bool) -> Tensor: ...

def _fftconvolve(a: Tensor, b: Tensor, mode: str, axes: int | Sequence[int] | None) -> Tensor: ...

def load_gguf(path: str | os.PathLike, names: Sequence[str] | None = None, *, map: bool = False, device: Device | str | None = None) -> dict[str, Tensor]:
    """
    Reads the tensors of a GGUF file, or only the named ones. A quantized one is a float32 expression that stays packed in products and in take. With map=True, maps the file instead.
    """

def load_gguf_metadata(path: str | os.PathLike) -> dict[str, Any]:
    """
    The metadata of a GGUF file: numbers, booleans, strings, and lists of these.
    """

def load_npy(path: str | os.PathLike) -> Tensor:
    """Reads a .npy file."""

def save_npy(path: str | os.PathLike, x: Tensor) -> None:
    """Writes a .npy file. An existing file is replaced whole, or not at all."""

def load_npz(path: str | os.PathLike, names: Sequence[str] | None = None) -> dict[str, Tensor]:
    """Reads every array of a .npz file, or only the named ones."""

def save_npz(path: str | os.PathLike, tensors: Mapping[str, Tensor], *, compressed: bool = False) -> None:
    """Writes a dict of tensors as a .npz file."""

def load_safetensors(path: str | os.PathLike, names: Sequence[str] | None = None, *, map: bool = False) -> dict[str, Tensor]:
    """
    Reads a file, a sharded model's index, or a model's folder. With map=True, maps the files instead.
    """

def load_safetensors_metadata(path: str | os.PathLike) -> dict[str, str]:
    """The strings in the header of a safetensors file."""

def save_safetensors(path: str | os.PathLike, tensors: Mapping[str, Tensor], *, metadata: Mapping[str, str] | None = None, max_shard_bytes: int | None = None) -> None:
    """
    Writes a dict of tensors. A path that ends in .index.json gives that index, and shards beside it.
    """

def _version() -> str: ...

def eval(*tensors) -> None:
    """
    Computes and stores the tensors together, so that they share work and kernels. They may be in nested lists, tuples and dicts.
    """

def dump(*tensors, stage: str = 'graph', target: str = '') -> str:
    """
    The work that evaluating the tensors would take, at one stage of the compiler. It runs no kernel.
    """

def explain(*tensors) -> str:
    """
    Each kernel that evaluating the tensors would launch, its lines, and why it ends where it does.
    """

def counters() -> dict[str, int]:
    """
    Totals for the process: kernels launched and compiled, bytes allocated and more.
    """

def set_num_threads(count: int) -> None:
    """
    The most threads that a kernel runs on, the caller's included. It overrides PLAIT_THREADS.
    """

def set_fast_math(is_on: bool) -> None:
    """Lets results differ by roundings, for speed."""

def fast_math() -> bool:
    """Whether fast math is on."""

def release_memory() -> None:
    """Gives back the memory that plait keeps for reuse."""

def cuda_available() -> bool:
    """Whether there is a driver, NVRTC and a GPU."""

def cuda_device(index: int = 0) -> Device:
    """That GPU. If it cannot be used, the RuntimeError says what is missing."""

def cuda_device_count() -> int:
    """The number of NVIDIA GPUs that plait can use."""

def synchronize(device: Device | str) -> None:
    """Waits for the work that plait has queued on the device."""

def cuda_stream(device: Device | str) -> int:
    """The handle of the stream on which plait queues the device's work."""

def set_cuda_stream(device: Device | str, stream: int) -> None:
    """
    Queues the device's later work on this cudaStream_t, which must live until it is replaced.
    """

class KernelProfile:
    """One kernel, as it was launched for some lines of the program."""

    @property
    def name(self) -> str:
        """As perf and Nsight show it."""

    @property
    def on_gpu(self) -> bool:
        """Whether it ran on a GPU."""

    @property
    def lines(self) -> list[str]:
        """The source lines that it computes, such as 'model.py:41'."""

    @property
    def calls(self) -> int:
        """How often it was launched."""

    @property
    def seconds(self) -> float:
        """The time of all those launches."""

    @property
    def bytes(self) -> int:
        """What they read and wrote, counting each element once a launch."""

    def __repr__(self) -> str: ...

class Profiler:
    """
    Times every kernel that any thread launches, from its creation until stop() or the end of its `with` block. Work that is still pending then is not timed.
    """

    def __init__(self) -> None: ...

    def __enter__(self) -> Profiler: ...

    def __exit__(self, *args) -> None: ...

    def stop(self) -> None:
        """Stops timing, and keeps the results."""

    def kernels(self) -> list[KernelProfile]:
        """Each kernel's totals. The one that took the most time comes first."""

    def table(self) -> str:
        """The same as text."""

    def chrome_trace(self) -> str:
        """JSON for Perfetto or chrome://tracing, with the first 2**20 launches."""

class Spec:
    """
    A parameter of trace. The length of an axis may be a name, which leaves it free: Spec(float32, ('rows', 768)).
    """

    def __init__(self, dtype: plait._dtypes.DTypeLike, shape: int | Extent | Sequence[int | str | Extent], *, device: Device | str | None = None, name: str = '') -> None: ...

    @property
    def dtype(self) -> DType:
        """The dtype of the parameter."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its shape, with an Extent for each name."""

    @property
    def device(self) -> Device:
        """Its device."""

    @property
    def name(self) -> str:
        """What messages and exported headers call it."""

    def __repr__(self) -> str: ...

class Function:
    """A computation that was recorded once, and serves any size."""

    @staticmethod
    def parse(text: str) -> Function:
        """The function of a graph file, which is the text that dump gives."""

    def __call__(self, *arguments: Any, **sizes: int | Extent | Tensor) -> Any:
        """
        Computes the results now or, inside a trace, a loop or a transformation, records its ops. Keywords give the named sizes that are no axis of an argument and, unless the function takes or returns nested containers, any parameters that have names.
        """

    def __getstate__(self) -> tuple[str, object]: ...

    def __setstate__(self, arg: tuple[str, object], /) -> None: ...

    @property
    def parameters(self) -> list[Spec]:
        """
        A Spec for each tensor that it takes, with nested containers flattened in order.
        """

    @property
    def takes_random_key(self) -> bool:
        """
        Whether a key for random draws may follow the arguments. Without one, a call takes the generator's next.
        """

    @property
    def results(self) -> list[Spec]:
        """
        A Spec for each tensor that it returns, with nested containers flattened in order.
        """

    def with_result_names(self, names: Sequence[str]) -> Function:
        """
        The same function, with a name for each result, which exported headers and graph files then use.
        """

    @property
    def size_names(self) -> list[str]:
        """The named sizes, in the order of their first appearance."""

    def dump(self, stage: str = 'graph', target: str = '') -> str:
        """
        The function at one stage of the compiler, as plait.dump gives it. The stage 'graph' is its graph file.
        """

    def explain(self) -> str:
        """
        Each kernel that a call launches, its lines, and why it ends where it does.
        """

    def export_to(self, directory: str | os.PathLike, name: str, *, target: str = '', shared_library: bool = True, linker: str = '', row_pitch: Sequence[str] = (), weights_file: bool = False) -> None:
        """
        Writes NAME.h, libNAME.a and libNAME.so, which need no part of plait. target lists CPUs, of which the library runs the best that it can, or GPU architectures. row_pitch names the arrays of the header whose rows may lie further apart than they are long. With weights_file, the captured tensors go to NAME.weights.safetensors, which the library opens.
        """

def export_functions(functions: Mapping[str, Function], directory: str | os.PathLike, name: str, *, target: str = '', shared_library: bool = True, linker: str = '', row_pitch: Sequence[str] = (), weights_file: bool = False) -> None:
    """
    As Function.export_to, for one library with an entry point NAME_KEY for each item of a dict. Tensors that several of the functions capture are stored once. An array of row_pitch is named as 'KEY.ARRAY'.
    """

def load_onnx(path: str | os.PathLike, *, sizes: Mapping[str, int] | None = None, typical: Mapping[str, int] | None = None, device: Device | str | None = None) -> Function:
    """
    The Function of an ONNX model, with the model's names for its parameters, results and sizes. sizes fixes dimensions by name, and typical is as for trace. If plait lacks anything that the model needs, one error lists it all.
    """

def onnx_operators() -> list[str]:
    """
    The operators that load_onnx takes. Those of another domain are as 'com.microsoft.Attention'.
    """

def _trace(body: Callable, parameters: Sequence[Spec], typical: Mapping[str, int] | None) -> Function: ...

def min_extent(a: int | Extent, b: int | Extent) -> int | Extent:
    """The smaller of two integers or named extents."""

def max_extent(a: int | Extent, b: int | Extent) -> int | Extent:
    """The larger of two integers or named extents."""

def is_always_at_least(a: int | Extent, b: int | Extent) -> bool:
    """
    Whether a >= b for all sizes that the checks so far allow. It is False if that cannot be proved.
    """

def extent_if_all(extent: int | Extent, size: int) -> int:
    """
    The extent's value if every name stood for size. It suits a guess, which a requirement then checks.
    """

def require_at_least(a: int | Extent, b: int | Extent, message: str) -> None:
    """
    Raises ValueError with the message unless a >= b. If that depends on a name, each call of the Function checks it.
    """

def require_equal(a: int | Extent, b: int | Extent, message: str) -> None:
    """As require_at_least, for a == b."""

def as_extents(x: Tensor) -> tuple:
    """
    The elements of a small tensor of integers, in row-major order. Inside trace, arithmetic on extents and constants folds into formulas, and any other element becomes a measured size.
    """

def known_extents(x: Tensor) -> tuple:
    """As as_extents, but an element that would be measured is None."""

def _exchange_attribution(arg0: str, arg1: int, arg2: str, /) -> tuple: ...

def _fori_loop(arg0: object, arg1: object, arg2: Callable, arg3: Sequence[Tensor], /) -> list[Tensor]: ...

def _while_loop(arg0: Callable, arg1: Callable, arg2: Sequence[Tensor], /) -> list[Tensor]: ...

def _scan(body: Callable, state: Sequence[Tensor], xs: Sequence[Tensor], length: int | Extent | None, reverse: bool) -> tuple[list[Tensor], list[Tensor]]: ...

def _cond(arg0: Tensor, arg1: Callable, arg2: Callable, arg3: Sequence[Tensor], /) -> list[Tensor]: ...

def _value_and_grad(arg0: Callable, arg1: Sequence[Tensor], /) -> tuple[Tensor, list[Tensor]]: ...

def _vjp(arg0: Callable, arg1: Sequence[Tensor], /) -> tuple[list[Tensor], Callable]: ...

def _jvp(arg0: Callable, arg1: Sequence[Tensor], arg2: Sequence[Tensor | None], /) -> tuple[list[Tensor], list[Tensor]]: ...

def _jacobian(arg0: Callable, arg1: Sequence[Tensor], /) -> list[list[Tensor]]: ...

def _vmap(arg0: Callable, arg1: Sequence[Tensor], arg2: Sequence[int | None], arg3: Callable, /) -> list[Tensor]: ...

def _remat(arg0: Callable, arg1: Sequence[Tensor], /) -> list[Tensor]: ...

def _call_with_rule(arg0: Callable, arg1: Callable, arg2: Sequence[Tensor], /) -> list[Tensor]: ...

def _sgd_state(arg: Sequence[Tensor], /) -> list[Tensor]: ...

def _adamw_state(arg: Sequence[Tensor], /) -> list[Tensor]: ...

def _sgd_step(parameters: list, state: list, gradients: Sequence[Tensor], rate: Tensor | complex | Extent, momentum: float, nesterov: bool, weight_decay: float, decays: Sequence[bool]) -> None: ...

def _adamw_step(parameters: list, state: list, gradients: Sequence[Tensor], rate: Tensor | complex | Extent, beta1: float, beta2: float, eps: float, weight_decay: float, decays: Sequence[bool]) -> None: ...

def _clip_grad_norm(gradients: list, max_norm: float) -> Tensor: ...

def _save_checkpoint(path: str | os.PathLike, parameters: Sequence[Tensor], state: Sequence[Tensor], metadata: Mapping[str, str]) -> None: ...

def _load_checkpoint(path: str | os.PathLike, parameters: list, state: list | None) -> dict[str, str]: ...
