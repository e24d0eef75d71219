"""A view or a producer that feeds a consumer. plait fuses the two, so each pair has a kernel of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from op_sweep.movement import widths
from op_sweep.op import ALL, NUMBERS, ORDERED, REALS, Function, Op, each_axis
from op_sweep.operands import Operands
from op_sweep.ordering import numpy_sort

# Each with the dtypes that it takes.
PRODUCERS: dict[str, tuple[Function, Sequence[str]]] = {
    "transpose": (lambda xp, a: xp.transpose(a.x), ALL),
    "flip": (lambda xp, a: xp.flip(a.x, a.axis), ALL),
    "roll": (lambda xp, a: xp.roll(a.x, 1, a.axis), ALL),
    "x[::2]": (lambda xp, a: a.x[a.along(slice(None, None, 2))], ALL),
    "pad": (lambda xp, a: xp.pad(a.x, widths(a)), ALL),
    "pad(reflect)": (lambda xp, a: xp.pad(a.x, widths(a), mode="reflect"), ALL),
    "concat": (lambda xp, a: xp.concat([a.x, a.y], axis=a.axis), ALL),
    "stack": (lambda xp, a: xp.stack([a.x, a.y], axis=-1), ALL),
    "tile": (lambda xp, a: xp.tile(a.x, (2,)), ALL),
    "repeat": (lambda xp, a: xp.repeat(a.x, 2, a.axis), ALL),
    "reshape": (lambda xp, a: xp.transpose(a.x).reshape(a.shape), ALL),
    "take": (lambda xp, a: xp.take(a.x, a.indices, axis=a.axis), ALL),
    "where": (lambda xp, a: xp.where(a.mask, a.x, a.y), ALL),
    "diff": (lambda xp, a: xp.diff(a.x, axis=a.axis), NUMBERS),
    "multiply": (lambda xp, a: a.x * a.y, NUMBERS),
}

# These take the module, the producer's result and the axis. NumPy's max and argmax of booleans end at the
# first true one, which would leave nothing to time.
CONSUMERS: dict[str, tuple[Callable[[Any, Any, int], Any], Sequence[str], int]] = {
    "sum": (lambda xp, x, axis: xp.sum(x, axis=axis), ALL, 8),
    "max": (lambda xp, x, axis: xp.max(x, axis=axis), REALS, 6),
    "argmax": (lambda xp, x, axis: xp.argmax(x, axis=axis), REALS, 6),
    "total": (lambda xp, x, axis: xp.sum(x), ALL, 4),
    "cumsum": (lambda xp, x, axis: xp.cumsum(x, axis=axis), ALL, 4),
    "sort": (lambda xp, x, axis: numpy_sort(x, axis) if xp is np else xp.sort(x, axis), ORDERED, 1),
    "greater": (lambda xp, x, axis: x > 1, REALS, 4),
    "transpose": (lambda xp, x, axis: xp.transpose(x).copy(), ALL, 3),
    "flip": (lambda xp, x, axis: xp.flip(x, axis).copy(), ALL, 3),
    "roll": (lambda xp, x, axis: xp.roll(x, 1, axis), ALL, 3),
}


def pair(consumer: str, producer: str) -> Op:
    produce, produced_dtypes = PRODUCERS[producer]
    consume, consumed_dtypes, samples = CONSUMERS[consumer]

    def function(xp: Any, a: Operands) -> Any:
        return consume(xp, produce(xp, a), a.axis)

    dtypes = [each for each in produced_dtypes if each in consumed_dtypes]
    return Op(f"{consumer}({producer})", function, dtypes, each_axis, samples=samples)


OPS = [pair(consumer, producer) for consumer in CONSUMERS for producer in PRODUCERS]
